"""Gives JAX's programs their values.

Each program that is lowered for a GPU is also lowered for the CPU. A call runs the CPU's version
first, then the GPU's as one sealed operation, and fills in its results.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from jax._src import array, callback, compiler, config, core, pjit, sharding_impls
from jax._src.interpreters import mlir, pxla
from jax._src.lib import _jax, xla_client

from . import driver
from .wrapping import Hooked, as_function, as_method

# The guard wraps this function later, and would take our wait for the program's.
_wait_for = xla_client.batched_block_until_ready

_for_cpu: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()  # by the GPU's module
_thread = threading.local()


@cache
def _cpu() -> Any:
    """A client of our own, because JAX_PLATFORMS may leave the program without one."""
    return xla_client.make_cpu_client(asynchronous=False, num_devices=1)


def _extents(value: Any, waits: bool = True) -> list[driver.Extent]:
    """Where an array's shards are. Without `waits`, another thread may still be writing them."""
    try:
        if all(device.platform == "cpu" for device in value.sharding.addressable_devices):
            return []
        if waits:
            _wait_for([value])
        return [(each.unsafe_buffer_pointer(), _size_of(each)) for each in value._arrays]
    except Exception:  # it is deleted, or holds an error that the program's own call will raise
        return []


def _size_of(shard: Any) -> int:
    return int(shard.on_device_size_in_bytes())


def _on_cpu(value: Any, extents: list[driver.Extent]) -> Any:
    host = np.empty(value.shape, value.dtype)
    if host.nbytes:
        ((address, size),) = extents
        if size != host.nbytes:  # a GPU packs integers of less than a byte
            raise ValueError
        driver.load(host.ctypes.data, address, size)
    (device,) = _cpu().local_devices()
    sharding = sharding_impls.make_single_device_sharding(device)
    aval = core.ShapedArray(host.shape, host.dtype)
    return xla_client.batched_device_put(aval, sharding, [host], [device], enable_x64=True)


class Results:
    """Stands for XLA's results, which were taken apart to be filled in."""

    def __init__(self, whole: Any, shards: list[list[Any]]) -> None:
        self.consume_token = whole.consume_token
        self.shards = shards

    def consume_with_handlers(self, handlers: Sequence[Any], strict: bool = True) -> list[Any]:
        taken, self.shards = self.shards[: len(handlers)], self.shards[len(handlers) :]
        return [handler(shards) for handler, shards in zip(handlers, taken, strict=True)]


class Program:
    """Stands for a GPU's executable."""

    def __init__(self, name: str, gpu: Any, lowered: Any, has_callbacks: bool) -> None:
        self._name = name.encode()
        self._gpu = gpu
        self._lowered = lowered
        self._has_callbacks = has_callbacks
        self._spans_devices = len(gpu.local_devices()) > 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._gpu, name)

    @cached_property
    def _cost(self) -> tuple[float, int]:
        """Its work, and the bytes of its temporary arrays and results."""
        memory = self._gpu.get_compiled_memory_stats()
        cost = self._gpu.cost_analysis()
        work = cost.get("flops", 0) + driver.WORK_PER_BYTE * cost.get("bytes accessed", 0)
        return max(work, 0), memory.temp_size_in_bytes + memory.output_size_in_bytes

    @cached_property
    def _on_cpu(self) -> Any:
        devices = xla_client.DeviceList(tuple(_cpu().local_devices()))
        options = compiler.get_compile_options(1, 1)
        with contextlib.suppress(Exception):
            return compiler.backend_compile_and_load(
                _cpu(), self._lowered.module, devices, options, self._lowered.host_callbacks
            )

    def _compute(self, inputs: Any, extents: Any, cause: bytes | None, options: Any) -> Any:
        """Returns NumPy arrays, or None if it is not computed."""
        try:
            work, added = self._cost
            largest = max([added, *(size for each in extents for _, size in each)])
            if not (self._lowered and driver.afford(work, largest, added) and self._on_cpu):
                return None
            arguments = list(map(_on_cpu, inputs, extents))
        except Exception:
            return None
        try:
            results = self._on_cpu.execute_sharded(arguments, **options)
            outputs = [shard for (shard,) in results.disassemble_into_single_device_arrays()]
            _wait_for(outputs)
            # A token, which orders effects, is empty and cannot be converted.
            return [np.asarray(each, order="C") if each.size else np.empty(0) for each in outputs]
        except Exception:
            if self._has_callbacks and not cause:
                raise  # the program's own callback has raised it
            return None

    def _execute(self, inputs: Any, **options: Any) -> Hooked:
        extents = list(map(_extents, inputs))
        cause = driver.first_cause(extent for each in extents for extent in each)
        if cause and self._has_callbacks:
            driver.report(cause, False)
        with config.transfer_guard("allow"):
            values = self._compute(inputs, extents, cause, options)
        if values is None and not cause:
            cause = self._name
            if self._has_callbacks:
                driver.report(cause, False)

        has_entered = driver.enter(driver.SEALED | driver.ALL_THREADS, 0)
        _thread.is_muted = values is not None
        try:
            results = yield self._gpu.execute_sharded, (inputs,), options
            shards = results.disassemble_into_single_device_arrays()
            places = [
                [_extents(shard, self._spans_devices) for shard in output] for output in shards
            ]
        finally:
            _thread.is_muted = False
            if has_entered:
                driver.leave(False)
        for at, output in enumerate(places):
            for address, size in (extent for shard in output for extent in shard):
                if values is not None and values[at].nbytes == size:
                    driver.store(address, size, values[at].ctypes.data, cause)
                else:
                    driver.store(address, size, None, cause or self._name)
        return Results(results, shards)

    execute_sharded = as_method(_execute)


def _lowering(original: Any, /, *args: Any, **options: Any) -> Hooked:
    lowered = yield original, args, options
    layouts = (*(options.get("in_layouts") or ()), *(options.get("out_layouts") or ()))
    is_plain = options.get("num_partitions", 1) == 1 and not any(layouts)
    if is_plain and tuple(options["platforms"]) == ("cuda",):
        # A program has no CPU version if it calls a kernel, as Pallas and cuDNN's attention do.
        with contextlib.suppress(Exception):
            plain = dict.fromkeys(("arg_shardings", "result_shardings", "input_output_aliases"))
            plain |= {"backend": _cpu(), "platforms": ("cpu",), "all_default_mem_kind": True}
            plain["donated_args"] = [False] * len(options["donated_args"])
            plain["propagated_out_mem_kinds"] = None
            _for_cpu[lowered.module] = original(*args, **options | plain)
    return lowered


def _compiling(original: Any, /, name: str, module: Any, *args: Any, **options: Any) -> Hooked:
    compiled = yield original, (name, module, *args), options
    if options["backend"].platform != "cpu":
        call = compiled.unsafe_call
        lowered = _for_cpu.get(module)
        call.xla_executable = Program(name, call.xla_executable, lowered, call.has_host_callbacks)
    return compiled


def _emitting_callback(
    original: Any, /, context: Any, function: Any, *args: Any, **options: Any
) -> Hooked:
    """The CPU's version calls the program's function with real values, so the GPU's must not."""
    results = options["result_avals"] if len(args) < 4 else args[3]

    def unless_muted(*values: Any) -> Any:
        if getattr(_thread, "is_muted", False):
            return [np.zeros(result.shape, result.dtype) for result in results]
        return function(*values)

    is_gpus = "cuda" in context.module_context.platforms
    return (yield original, (context, unless_muted if is_gpus else function, *args), options)


def _reading(original: Any, subject: Any) -> Hooked:
    """XLA downloads on a thread of its own, where the driver cannot find the user's line."""
    arrays = subject if isinstance(subject, (list, tuple)) else [subject]
    causes = [driver.claim(*extent) for each in arrays for extent in _extents(each)]
    result = yield original, (subject,), {}
    if cause := next(filter(None, causes), None):
        driver.report(cause, False)
    return result


def _without_fast_path(original: Callable[..., Any]) -> Callable[..., Any]:
    """JAX's fast paths call the GPU's executable from C++, and would pass over `Program`."""

    def unless_simulated(executable: Any, *args: Any, **options: Any) -> Any:
        call = getattr(executable, "unsafe_call", None)
        is_ours = isinstance(getattr(call, "xla_executable", None), Program)
        return None if is_ours else original(executable, *args, **options)

    return unless_simulated


def install() -> None:
    """Raises if this version of JAX lacks a part, and then nothing has been changed."""
    arrays, unloaded = array.ArrayImpl, pxla.UnloadedMeshExecutable
    hooks = [
        (mlir, "lower_jaxpr_to_module", lambda old: as_function(partial(_lowering, old))),
        (unloaded, "from_hlo", lambda old: as_function(partial(_compiling, old))),
        (
            callback,
            "emit_python_callback",
            lambda old: as_function(partial(_emitting_callback, old)),
        ),
        (pjit, "_get_fastpath_data", _without_fast_path),
        (pxla.MeshExecutable, "create_cpp_call", _without_fast_path),
        (arrays, "_value", lambda old: property(as_function(partial(_reading, old.fget)))),
        (arrays, "copy_to_host_async", lambda old: as_method(partial(_reading, old))),
    ]
    if hasattr(_jax, "batched_copy_to_host_async"):
        hooks.append(
            (_jax, "batched_copy_to_host_async", lambda old: as_function(partial(_reading, old)))
        )
    for owner, name, new in [
        (owner, name, wrap(getattr(owner, name))) for owner, name, wrap in hooks
    ]:
        setattr(owner, name, new)
