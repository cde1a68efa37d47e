"""Measures what a block takes from PyTorch's and JAX's memory caches, unseen by the driver.

Each framework keeps one peak for each device. A block needs its own, so every reading resets that
peak, and the program's own readings get the earlier peaks added back.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

from cudaguard import _library
from cudaguard._library import process

# A reading holds, for each device, the bytes in use and their peak since the last reading. It is
# None if the framework's cache is turned off, so that the driver sees each of its allocations.
Reading = list[tuple[int, int]] | None
Statistics = dict[str, Any]

_open: list["CacheUsage"] = []


def _with_peaks(statistics: Statistics, earlier: Statistics) -> Statistics:
    for name, value in statistics.items():
        if isinstance(value, dict):
            _with_peaks(value, earlier.get(name, {}))
        elif name == "peak":
            statistics[name] = max(value, earlier.get(name, 0))
    return statistics


class _PyTorch:
    READERS = ("_cuda_memoryStats", "_accelerator_getDeviceStats")
    RESETTERS = ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats")

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._read = torch._C._cuda_memoryStats
        self._reset = torch._C._cuda_resetPeakMemoryStats
        self._earlier: dict[int, Statistics] = {}
        for names, wrap in ((self.READERS, self._reader), (self.RESETTERS, self._resetter)):
            for name in filter(vars(torch._C).__contains__, names):
                setattr(torch._C, name, wrap(getattr(torch._C, name)))

    def _reader(self, read: Callable[[int], Statistics]) -> Callable[[int], Statistics]:
        def read_with_earlier_peaks(device: int) -> Statistics:
            with _library.lock:
                return _with_peaks(read(device), self._earlier.get(device, {}))

        return read_with_earlier_peaks

    def _resetter(self, reset: Callable[[int], None]) -> Callable[[int], None]:
        def reset_once_read(device: int) -> None:
            with _library.lock:
                if _open:
                    _update()
                reset(device)
                self._earlier.pop(device, None)

        return reset_once_read

    def read(self) -> Reading:
        cuda = self._torch.cuda
        if not cuda.is_initialized():
            return []
        is_off = os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") != "0"
        if is_off or cuda.get_allocator_backend() != "native":
            return None
        reading = []
        for device in range(self._torch._C._cuda_getDeviceCount()):
            statistics = self._read(device)
            # Unlike the allocated bytes, these do not depend on which blocks the cache had spare.
            requested = statistics["requested_bytes"]["all"]
            reading.append((requested["current"], requested["peak"]))
            self._earlier[device] = _with_peaks(statistics, self._earlier.get(device, {}))
            self._reset(device)
        return reading


_pytorch: _PyTorch | None = None


def _read_pytorch() -> Reading:
    global _pytorch
    torch: Any = sys.modules.get("torch")
    if _pytorch is None and hasattr(torch, "cuda") and hasattr(torch._C, "_cuda_memoryStats"):
        _pytorch = _PyTorch(torch)
    return _pytorch.read() if _pytorch else []


def _read_jax() -> Reading:
    """JAX has no function that resets its peaks, so the library resets them as they are read."""
    backend = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {}).get("cuda")
    if backend is None:
        return []
    process.guard_take_pjrt_peaks(1)
    try:
        devices = [device.memory_stats() or {} for device in backend.local_devices()]
    finally:
        process.guard_take_pjrt_peaks(0)
    if not all("peak_bytes_in_use" in device for device in devices):
        return None
    return [(device["bytes_in_use"], device["peak_bytes_in_use"]) for device in devices]


def _update() -> dict[str, Reading]:
    readings = {"PyTorch": _read_pytorch(), "JAX": _read_jax()}
    for usage in _open:
        usage.add(readings)
    return readings


class CacheUsage:
    """Tracks the peak use of the caches, above their use when this object was created."""

    def __init__(self) -> None:
        self._peaks: dict[tuple[str, int], int] = {}
        with _library.lock:
            self._at_first = {
                (name, device): in_use
                for name, reading in _update().items()
                for device, (in_use, _) in enumerate(reading or [])
            }
            _open.append(self)

    def add(self, readings: dict[str, Reading]) -> None:
        for name, reading in readings.items():
            for device, (_, peak) in enumerate(reading or []):
                above = peak - self._at_first.get((name, device), 0)
                self._peaks[name, device] = max(self._peaks.get((name, device), 0), above)

    def read(self) -> tuple[int, bool]:
        """Returns the peak, and whether all of these frameworks' memory went through a cache."""
        with _library.lock:
            readings = _update().values()
            return sum(self._peaks.values()), any(readings) and None not in readings

    def close(self) -> None:
        with _library.lock:
            _open.remove(self)


def warn_of_unread_caches() -> None:
    for name, module in (("CuPy", "cupy"), ("TensorFlow", "tensorflow"), ("RMM", "rmm")):
        if module in sys.modules:
            message = f"a memory budget does not see what {name} serves from its cache"
            process.guard_cannot_enforce(message.encode())
