"""Wraps the methods by which a JAX array is downloaded or waited for.

PJRT cannot do this: an array whose download fails there stays unreadable, and a wait is only a
callback there. libguard.so holds this file's text and runs it in the program's interpreter, which
need not have the Python package. It then calls `install` with the functions in jax_hooks.cpp.
"""

from __future__ import annotations

import atexit
import sys
import time
from collections.abc import Callable, Sequence
from types import FrameType, SimpleNamespace
from typing import Any

DOWNLOADS, WAITS = 1, 2  # the bits of `guard.watched()`
DIRECTIONS = ("host_to_device", "device_to_device", "device_to_host")


def gpu_among(devices: Any) -> int | None:
    return min((d.local_hardware_id for d in devices if d.platform == "gpu"), default=None)


def gpu_of(array: Any) -> int | None:
    return gpu_among(array._sharding.addressable_devices)


def entry_frame() -> FrameType:
    """The outermost frame of this call into JAX."""
    frame = sys._getframe()
    while frame.f_back is not None and is_jax(frame.f_back.f_globals):
        frame = frame.f_back
    return frame


def continues_call() -> bool:
    """Whether the program's call into JAX has waited before, as for each leaf of a tree."""
    # The mark ends with the frame. A reference to the frame would keep its arrays alive.
    names = entry_frame().f_locals
    is_marked = "__cudaguard_waited__" in names
    names["__cudaguard_waited__"] = True
    return is_marked


def is_jax(names: dict[str, Any]) -> bool:
    return names is globals() or str(names.get("__name__")).startswith(("jax.", "jaxlib."))


class Hooks:
    """Each of `replacements` calls the original at once unless something is watched."""

    def __init__(self, guard: SimpleNamespace) -> None:
        """Raises if this version of JAX lacks a part, and then nothing has been changed."""
        self.guard = guard
        lib = sys.modules["jax._src.lib"]
        self.own_state = lib.guard_lib.thread_local_state
        self.refuse_all = lib.guard_lib.TransferGuardLevel.DISALLOW_EXPLICIT
        self.error = sys.modules["jax"].errors.JaxRuntimeError
        self.is_explicit()

        array = sys.modules["jax._src.array"].ArrayImpl
        tokens = sys.modules["jax._src.dispatch"].RuntimeTokenSet
        for needed in "_npy_value", "_sharding", "nbytes":
            getattr(array, needed)
        self.start_download = array.copy_to_host_async
        self.replacements: list[tuple[object, str, object]] = [
            (array, "_value", property(self.wrap_value(array._value.fget)))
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

    def is_explicit(self) -> bool:
        state = self.own_state()
        return bool(state.explicit_device_get or state.explicit_device_put)

    def needs_download(self, array: Any) -> bool:
        """JAX's own guard knows, and it raises before the array has changed."""
        state = self.own_state()
        before, state.device_to_host = state.device_to_host, self.refuse_all
        try:
            self.guard.call(self.start_download, array, False, None)
        except Exception as error:  # any other comes again from the program's own call
            return "Disallowed device-to-host" in str(error)
        finally:
            state.device_to_host = before
        return False

    def judge_download(self, array: Any) -> bool:
        """Raises if it is refused. False if nothing has to be copied from a GPU."""
        device = gpu_of(array)
        if device is None or str(array._sharding.memory_kind).endswith("host"):
            return False
        if not self.needs_download(array):
            return False
        what = f"{array.dtype}[{','.join(map(str, array.shape))}]"
        if refusal := self.guard.check_download(device, array.nbytes, self.is_explicit(), what):
            raise self.error(refusal)
        return True

    def wait(
        self,
        api: str,
        device: int,
        original: Callable[[Any], Any],
        subject: Any,
        is_judged: bool = False,
    ) -> Any:
        began = time.monotonic_ns()
        try:
            result = self.guard.call(original, subject, is_judged, api)
        except self.error as error:  # a compiled function's error waits in its results
            self.guard.check_error(api, device, ascii(str(error)))
            raise
        length = time.monotonic_ns() - began
        is_download = api == "jax.Array._value"
        facts = is_download, self.is_explicit(), continues_call()
        if refusal := self.guard.check_wait(api, device, began, length, *facts):
            raise self.error(refusal)
        return result

    def wrap_value(self, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def _value(array: Any) -> Any:
            watched = self.guard.watched()
            if not watched or array._npy_value is not None or (device := gpu_of(array)) is None:
                return original(array)
            is_judged = bool(watched & DOWNLOADS) and self.judge_download(array)
            if watched & WAITS:
                return self.wait("jax.Array._value", device, original, array, is_judged)
            return self.guard.call(original, array, is_judged, None)

        return _value

    def wrap_start(self, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def copy_to_host_async(subject: Any) -> Any:
            if not self.guard.watched() & DOWNLOADS:
                return original(subject)
            judged = [self.judge_download(array) for array in arrays_in(subject)]
            return self.guard.call(original, subject, any(judged), None)

        return copy_to_host_async

    def wrap_block(self, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def block_until_ready(subject: Any) -> Any:
            if self.guard.watched() & WAITS:
                for array in arrays_in(subject):
                    if (device := gpu_of(array)) is not None:
                        return self.wait("jax.block_until_ready", device, original, subject)
            return original(subject)

        return block_until_ready

    def wrap_barrier(self, original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def block_until_ready(tokens: Any) -> Any:
            if not self.guard.watched() & WAITS:
                return original(tokens)
            device = gpu_among(getattr(tokens, "output_runtime_tokens", ()))
            is_at_exit = entry_frame().f_back is None
            if device is None or is_at_exit:
                return self.guard.call(original, tokens, False, None)
            return self.wait("jax.effects_barrier", device, original, tokens)

        return block_until_ready

    def wrap_scope(self, original: Callable[[Any], None], number: int) -> Callable[[Any], None]:
        def update(level: str | None) -> None:
            original(level)
            self.guard.note_own_scope(number, level == "allow")

        return update


def arrays_in(subject: Any) -> Sequence[Any]:
    """A method's own array, or the list that a batched function takes."""
    return subject if isinstance(subject, (list, tuple)) else (subject,)


def install(*functions: Callable[..., Any]) -> None:
    guard = SimpleNamespace(**{function.__name__: function for function in functions})
    hooks = Hooks(guard)
    state = hooks.own_state()
    for number, direction in enumerate(DIRECTIONS):
        level = getattr(state, direction)
        guard.note_own_scope(number, level == type(hooks.refuse_all).ALLOW)
    for owner, name, replacement in hooks.replacements:
        setattr(owner, name, replacement)
    # This runs before JAX's own handler, which drops its devices.
    atexit.register(guard.read_pools)
