"""Wraps the methods by which a JAX array is downloaded or waited for.

PJRT cannot do this: an array whose download fails there stays unreadable, and a wait is only a
callback there. libguard.so holds this file's text and runs it in the program's interpreter, which
need not have the Python package. It then calls `install` with the functions in jax_hooks.cpp.

Each wrapper describes what the call will copy and wait for. It then calls the library once, which
judges the downloads, calls JAX's own method, and judges the wait.
"""

from __future__ import annotations

import atexit
import functools
import itertools
import math
import operator
import sys
import threading
from collections.abc import Callable, Sequence
from types import FrameType, SimpleNamespace
from typing import Any

DIRECTIONS = ("host_to_device", "device_to_device", "device_to_host")
OURS = globals()

Method = Callable[[Any], Any]
Placement = tuple[int | None, bool, bool]  # see Hooks.placement_of
Download = tuple[int, int, Any]  # the device, the bytes, and the array's abstract value

explicit_flags = operator.attrgetter("state.explicit_device_get", "state.explicit_device_put")


def gpu_among(devices: Any) -> int | None:
    gpus = (device.local_hardware_id for device in devices if device.platform == "gpu")
    return min(gpus, default=None)


def entry_frame() -> FrameType:
    """Returns the outermost frame of the program's call into JAX."""
    frame = sys._getframe(1)
    while (caller := frame.f_back) is not None:
        names = caller.f_globals
        if names is not OURS and not str(names.get("__name__")).startswith(("jax.", "jaxlib.")):
            break
        frame = caller
    return frame


def downloads_of(array: Any, placement: Placement) -> tuple[Download, ...]:
    """Returns the download that the array's first read would make from a GPU, if there is one."""
    device, is_in_gpu_memory, is_split = placement
    if device is None or not is_in_gpu_memory or array.is_deleted():
        return ()
    for part in array._arrays if is_split else (array,):
        if not part._cudaguard_has_started:
            aval = array.aval
            return ((device, aval.dtype.itemsize * math.prod(aval.shape), aval),)
    return ()


def mark_started(array: Any) -> None:
    _, _, is_split = array._sharding._cudaguard_placement
    for part in array._arrays if is_split else (array,):
        part._cudaguard_has_started = True


class OwnState(threading.local):
    """Keeps each thread's reference to the state of JAX's own guard, which is slow to fetch."""

    def __init__(self) -> None:
        self.state = sys.modules["jax._src.lib"].guard_lib.thread_local_state()


class Hooks:
    def __init__(self, guard: SimpleNamespace) -> None:
        """Raises if this version of JAX lacks a part, and then nothing has been changed."""
        self.guard = guard
        self.call = guard.call  # This raises if a download or the wait is refused.
        lib = sys.modules["jax._src.lib"]
        self.own = OwnState()
        self.own_allow = lib.guard_lib.TransferGuardLevel.ALLOW
        self.error = sys.modules["jax"].errors.JaxRuntimeError
        explicit_flags(self.own)

        array = sys.modules["jax._src.array"].ArrayImpl
        tokens = sys.modules["jax._src.dispatch"].RuntimeTokenSet
        for needed in "_npy_value", "_sharding", "_arrays", "aval", "is_deleted", "__dict__":
            vars(array)[needed]
        sharding = sys.modules["jax._src.sharding"].Sharding
        if not all(kind.__dictoffset__ for kind in sharding.__subclasses__()):
            raise TypeError("a sharding cannot hold attributes")
        # Before 0.12, JAX downloads a sharded array shard by shard, and this function lists them.
        self.downloads_by_shard = hasattr(sys.modules["jax._src.array"], "_cached_index_calc")
        # Asking JAX where an array lies is slow, so each sharding keeps the answer.
        placement = functools.cached_property(self.placement_of)
        placement.__set_name__(sharding, "_cudaguard_placement")
        self.replacements: list[tuple[object, str, object]] = [
            (sharding, "_cudaguard_placement", placement),
            (array, "_value", property(self.wrap_value(array._value.fget))),
            # JAX does not say whether it has begun to download an array, so we mark those.
            (array, "_cudaguard_has_started", False),
        ]
        self.replace(array, "copy_to_host_async", self.wrap_start)
        self.replace(array, "block_until_ready", self.wrap_block)
        self.replace(lib.xla_client, "batched_block_until_ready", self.wrap_block)
        self.replace(tokens, "block_until_ready", self.wrap_barrier)
        if hasattr(getattr(lib, "_jax", None), "batched_copy_to_host_async"):
            self.replace(lib._jax, "batched_copy_to_host_async", self.wrap_start)
        own_scopes = [
            getattr(sys.modules["jax._src.config"], f"transfer_guard_{direction}")
            for direction in DIRECTIONS
        ]
        for number, scope in enumerate(own_scopes):
            self.replace(scope, "_update_thread_local_hook", self.wrap_scope, number)

    def replace(self, owner: object, name: str, wrap: Callable[..., Any], *more: object) -> None:
        original = getattr(owner, name)
        replacement = wrap(original, *more)
        replacement.__doc__ = original.__doc__
        self.replacements.append((owner, name, replacement))

    def placement_of(self, sharding: Any) -> Placement:
        """Returns the GPU, whether its memory holds the data, and whether shards come singly."""
        device = gpu_among(sharding.addressable_devices)
        if device is None:
            return None, False, False
        is_split = self.downloads_by_shard and not sharding.is_fully_replicated
        return device, not str(sharding.memory_kind).endswith("host"), is_split

    def has_waited(self) -> bool:
        """Tells the library whether this call into JAX has already waited, for another leaf."""
        # The mark ends with the frame. A reference to the frame would keep its arrays alive.
        names = entry_frame().f_locals
        is_marked = "__cudaguard_waited__" in names
        names["__cudaguard_waited__"] = True
        return is_marked

    def describe(self, aval: Any) -> str:
        """Tells the library the type and shape of an array that it refuses, as `float32[2,3]`."""
        return f"{aval.dtype}[{','.join(map(str, aval.shape))}]"

    def wait(self, original: Method, subject: Any, api: str | None, device: int) -> Any:
        return self.call(self, original, subject, explicit_flags(self.own), (), api, device)

    def wrap_value(self, original: Method) -> Method:
        def _value(array: Any) -> Any:
            device, _, is_split = placement = array._sharding._cudaguard_placement
            if device is None or array._npy_value is not None:
                return original(array)
            downloads = downloads_of(array, placement)
            flags = explicit_flags(self.own)
            value = self.call(self, original, array, flags, downloads, "jax.Array._value", device)
            if downloads and (is_split or array._npy_value is None):
                mark_started(array)
            return value

        return _value

    def wrap_start(self, original: Method) -> Method:
        def copy_to_host_async(subject: Any) -> Any:
            arrays = [array for array in arrays_in(subject) if array._npy_value is None]
            downloads = [downloads_of(one, one._sharding._cudaguard_placement) for one in arrays]
            flags = explicit_flags(self.own)
            result = self.call(self, original, subject, flags, tuple(itertools.chain(*downloads)))
            for array, download in zip(arrays, downloads, strict=True):
                if download:
                    mark_started(array)
            return result

        return copy_to_host_async

    def wrap_block(self, original: Method) -> Method:
        def block_until_ready(subject: Any) -> Any:
            for array in arrays_in(subject):
                device, _, _ = array._sharding._cudaguard_placement
                if device is not None:
                    return self.wait(original, subject, "jax.block_until_ready", device)
            return original(subject)

        return block_until_ready

    def wrap_barrier(self, original: Method) -> Method:
        def block_until_ready(tokens: Any) -> Any:
            device = gpu_among(getattr(tokens, "output_runtime_tokens", ()))
            is_at_exit = entry_frame().f_back is None
            api = None if device is None or is_at_exit else "jax.effects_barrier"
            return self.wait(original, tokens, api, device or 0)

        return block_until_ready

    def wrap_scope(self, original: Callable[[Any], None], number: int) -> Callable[[Any], None]:
        def update(level: str | None) -> None:
            original(level)
            self.guard.note_own_scope(number, level == "allow")

        return update


def arrays_in(subject: Any) -> Sequence[Any]:
    """Returns a method's own array, or the list that a batched function takes."""
    return subject if isinstance(subject, (list, tuple)) else (subject,)


def install(*functions: Callable[..., Any]) -> None:
    guard = SimpleNamespace(**{function.__name__: function for function in functions})
    hooks = Hooks(guard)
    for number, direction in enumerate(DIRECTIONS):
        level = getattr(hooks.own.state, direction)
        guard.note_own_scope(number, level == hooks.own_allow)
    for owner, name, replacement in hooks.replacements:
        setattr(owner, name, replacement)
    # This runs before JAX's own handler, which drops its devices.
    atexit.register(guard.read_pools)
