"""PyTorch's default device, and the allocations that its cache hides from the driver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cudaguard import Frame
from cudaguard._recording import Sites


@contextmanager
def default_device(torch: Any, device: str) -> Iterator[None]:
    def choose(choice: Any) -> None:
        # Any default but None slows every call, and turns some fast paths off.
        torch.set_default_device(None if str(choice) == "cpu" else choice)

    # Before PyTorch 2.3, the default device can only be read from a new tensor.
    before = getattr(torch, "get_default_device", lambda: torch.empty(0).device)()
    choose("cuda" if device == "gpu" else "cpu")
    try:
        yield
    finally:
        choose(before)


def _allocations(torch: Any) -> int:
    if not torch.cuda.is_initialized():
        return 0
    statistics = map(torch.cuda.memory_stats, range(torch.cuda.device_count()))
    return sum(device.get("allocation.all.allocated", 0) for device in statistics)


def witness(torch: Any) -> Callable[[Sites], Sites]:
    # Empty the cache, so that allocations reach the driver and are recorded with their line. One
    # that fits in a block that is still in use does not, and only PyTorch's own count shows it.
    torch.cuda.empty_cache()
    counted = _allocations(torch)

    def add_cached_allocations(work: Sites) -> Sites:
        nonlocal counted
        before, counted = counted, _allocations(torch)
        if counted <= before or any(kind != "context" for kind, _ in work):
            return work
        return work + Sites({("allocation", Frame("PyTorch's cache")): counted - before})

    return add_cached_allocations
