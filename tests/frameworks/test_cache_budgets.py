"""A memory budget counts what a block takes from PyTorch's and JAX's caches."""

import pytest

MIB = 1 << 20
MEASURE = """
        import cudaguard
        def measure(size, limit="1MiB"):
            try:
                with cudaguard.budget(memory=limit) as used:
                    take(size)
            except cudaguard.Violation:
                return ["failed", used.memory]
            return ["passed", used.memory]
"""
TORCH = """
        import torch
        def take(size):
            torch.empty(size, dtype=torch.uint8, device="cuda")
"""


def test_pytorchs_cache_hides_nothing_and_keeps_its_own_peak(framework, stack):
    source = """
        seen = [measure(4), measure(256 * MiB), measure(256 * MiB), measure(4)]
        peaks = [torch.cuda.max_memory_allocated(), torch.accelerator.max_memory_allocated()]
        with cudaguard.budget() as outer:
            take(8 * MiB)
            torch.cuda.reset_peak_memory_stats()
            with cudaguard.budget() as inner:
                take(2 * MiB)
                torch.cuda.empty_cache()
        peaks.append(torch.cuda.max_memory_allocated())
        show([seen, peaks, [outer.memory, inner.memory], outer.allocations])
    """
    seen, peaks, nested, allocations = (
        framework("torch", TORCH + MEASURE + source, stack).guarded().value
    )
    assert seen == [["passed", 4], *[["failed", 256 * MIB]] * 2, ["passed", 4]]
    assert peaks == [256 * MIB, 256 * MIB, 2 * MIB]
    assert nested == [8 * MIB, 2 * MIB]
    assert allocations == 0  # the driver saw none of it


@pytest.mark.parametrize(
    "variables",
    [
        {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
        {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1},
    ],
    ids=["expandable", "async", "uncached"],
)
def test_pytorchs_other_allocators_count_once(framework, variables):
    twice = framework("torch", TORCH + MEASURE + "        show([measure(64 * MiB) for _ in 'ab'])")
    assert twice.guarded(**variables).value == [["failed", 64 * MIB]] * 2


def test_jaxs_pool_hides_nothing_and_keeps_its_own_peak(framework, stack):
    source = """
        import jax, numpy
        def take(size):
            jax.device_put(numpy.zeros(size, "uint8")).block_until_ready().delete()
        seen = [measure(256), measure(64 * MiB), measure(32 * MiB), measure(256)]
        statistics = jax.devices()[0].memory_stats()
        show([seen, statistics["peak_bytes_in_use"], statistics["num_allocs"]])
    """
    seen, peak, allocations = framework("jax", MEASURE + source, stack).guarded().value
    assert [verdict for verdict, _ in seen] == ["passed", "failed", "failed", "passed"]
    assert [used // MIB for _, used in seen] == [0, 64, 32, 0]
    assert (peak // MIB, allocations) == (64, 4)
