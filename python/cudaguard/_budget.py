"""`budget()`, which limits a block's launches, allocations, waits, transfers and memory."""

import ctypes
import gc
import operator
from collections.abc import Iterator
from contextlib import contextmanager

from cudaguard._caches import CacheUsage, warn_of_unread_caches
from cudaguard._library import active, ask, process, require
from cudaguard._recording import Sites, Violation, listing, recording
from cudaguard._scope import Scope
from cudaguard._torch_compile import runs_while_tracing

# The order must match guard_measure in guard.h.
MEASURES = ("launches", "allocations", "syncs", "transfers", "memory")


class Usage:
    """What a block has used so far, and after its end what it used in all."""

    def __init__(self, limits: dict[str, int] | None = None) -> None:
        process.guard_begin_python_budget.restype = ctypes.c_void_p
        process.guard_budget_used.restype = ctypes.c_ulong
        self._caches = CacheUsage()
        self._handle = ctypes.c_void_p(process.guard_begin_python_budget())
        self._final: dict[str, int] = {}
        for measure, most in (limits or {}).items():
            limit = ctypes.c_ulong(min(most, 2**64 - 1))
            process.guard_budget_limit(self._handle, MEASURES.index(measure), limit)

    def _used(self, measure: str) -> int:
        if self._final:
            return self._final[measure]
        if measure == "memory":
            cached, is_all = self._caches.read()
            process.guard_add_cached_memory(self._handle, ctypes.c_uint64(cached), is_all)
        return int(process.guard_budget_used(self._handle, MEASURES.index(measure)))

    def _end(self) -> list[str]:
        """Returns the measures that the library judges to be exceeded."""
        self._final = {measure: self._used(measure) for measure in MEASURES}
        self._caches.close()
        exceeded = process.guard_end_python_budget(self._handle)
        return [measure for bit, measure in enumerate(MEASURES) if exceeded >> bit & 1]

    @property
    def launches(self) -> int:
        return self._used("launches")

    @property
    def allocations(self) -> int:
        return self._used("allocations")

    @property
    def syncs(self) -> int:
        return self._used("syncs")

    @property
    def transfers(self) -> int:
        return self._used("transfers")

    @property
    def memory(self) -> int:
        """The peak of the bytes in use, above what was in use when the block began."""
        return self._used("memory")

    def __repr__(self) -> str:
        return f"Usage({', '.join(f'{name}={self._used(name)}' for name in MEASURES)})"


@runs_while_tracing
def _bytes_in(size: str) -> int:
    from cudaguard.commands.installation import library

    text = size.encode(errors="replace").replace(b"\0", b"?")
    read = ask(process if active() else library(), "guard_read_memory_budget", text)
    if read["error"]:
        raise ValueError(f"memory={size!r} cannot be used: {read['error']}")
    return int(read["bytes"])


def _limit(measure: str, given: int | str) -> int:
    if measure == "memory" and isinstance(given, str):
        return _bytes_in(given)
    if isinstance(given, (bool, str)) or not hasattr(given, "__index__"):
        raise TypeError(f"{measure}={given!r} is not a whole number")
    if given < 0:
        raise ValueError(f"{measure}={given!r} is negative; write 0 to allow none")
    return operator.index(given)


def _excess(measure: str, used: int, most: int, sites: Sites) -> str:
    kind, unit = ("allocations", "bytes") if measure == "memory" else (measure, measure)
    if used == 1:
        unit = unit.removesuffix("es" if measure == "launches" else "s")
    lines = [f"{count}x at {site}" for (its, site), count in sites.most_common() if its == kind]
    if measure == "memory" and not lines:
        lines = ["a framework's cache served all of it, so no line reached the driver"]
    return listing(f"a block used {used} {unit}, past its budget of {measure}={most}:", lines)


@contextmanager
def _opening(*given: tuple[str, int]) -> Iterator[Usage]:
    require("budget()")
    limits = dict(given)
    if "memory" in limits:
        gc.collect()  # Earlier garbage, if freed inside the block, would hide some of its use.
    with recording("spending") as sites:
        usage = Usage(limits)
        try:
            yield usage
        finally:
            exceeded = usage._end()
    if "memory" in limits:
        warn_of_unread_caches()
    if exceeded:
        raise Violation("\n".join(_excess(n, usage._used(n), limits[n], sites) for n in exceeded))


def budget(
    *,
    launches: int | None = None,
    allocations: int | None = None,
    syncs: int | None = None,
    transfers: int | None = None,
    memory: int | str | None = None,
) -> Scope[Usage]:
    """Raise `Violation` at the end if all threads together used more than this.

    Nothing is refused. `memory` is in bytes, or a size such as "1GiB". With no limit, it counts.
    """
    given = zip(MEASURES, (launches, allocations, syncs, transfers, memory), strict=True)
    limits = tuple((measure, _limit(measure, most)) for measure, most in given if most is not None)
    return Scope(_opening, by_step=False, arguments=limits, counts_work=True)
