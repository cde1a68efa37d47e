"""The verdict on a block depends on that block alone."""

import random
import sys

import pytest
from conftest import PROGRAMS

POOL = """
        import cudaguard, paths
        start()
        pool = paths.keep_idle_memory(ask(cu.cuMemPoolCreate, paths.properties()))
        paths.from_pool(pool, GiB)[1]()
        ok(cu.cuCtxSynchronize())
        def verdict(limit, size):
            try:
                with cudaguard.budget(memory=limit) as used:
                    paths.from_pool(pool, size)[1]()
            except cudaguard.Violation:
                return ["failed", used.memory]
            return ["passed", used.memory]
"""


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    ("limit", "size", "verdict"), [("1MiB", 1 << 30, "failed"), ("64MiB", 4, "passed")]
)
def test_an_older_pools_size_is_not_the_blocks(script, log, limit, size, verdict):
    takes = script(POOL + f"        show(verdict({limit!r}, {size}))")
    assert takes.guarded(log=log).value == [verdict, size]


@pytest.mark.parametrize(
    "path", ["plain", "pitched", "ordered", "own_pool", "physical", "mapped", "array", "graph"]
)
def test_freeing_what_is_older_than_the_first_budget_makes_room(script, path):
    replaces = script(f"""
        import cudaguard, paths
        start()
        _, free = paths.{path}(64 * MiB)
        with cudaguard.budget() as used:
            free()
            allocate(66 * MiB)
        show(used.memory)
        """)
    assert replaces.guarded().value == replaces.guarded(log=True).value == 2 << 20


@pytest.mark.simulator
def test_keeping_sizes_for_a_later_budget_takes_no_call_of_the_driver(script):
    allocates = script("""
        from paths import *
        start()
        for path in plain, pitched, ordered, default_pool, own_pool, physical, mapped, array:
            path(2 * MiB)[1]()
        """)
    guarded, unguarded = allocates.guarded().calls, allocates.unguarded().calls
    assert [call["api"] for call in guarded] == [call["api"] for call in unguarded]


def test_a_graph_counts_at_every_launch(script):
    launches = script("""
        import cudaguard, paths
        start()
        instance, stream = paths.captured(paths.taking(64 * MiB))
        def measure():
            with cudaguard.budget() as used:
                ok(cu.cuGraphLaunch(instance, stream))
            return used.memory
        show([measure(), measure()])
        """)
    assert launches.guarded().value == [64 << 20] * 2


def test_a_budget_that_is_open_across_fork_counts_in_the_child(script):
    forks = script("""
        import cudaguard
        with cudaguard.budget() as used:
            def work():
                start()
                allocate(2 * MiB), launch(load_kernel())
                return [used.launches, used.memory]
            show([in_child(work), used.launches])
        """)
    assert forks.guarded().value == [[1, 2 << 20], 0]
    assert forks.guarded(GUARD_BUDGET="launches=1").value == [[1, 2 << 20], 0]


def test_a_cache_that_cannot_be_read_is_named(script):
    uses_cupy = script("""
        import cudaguard
        start()
        sys.modules["cupy"] = sys
        with cudaguard.budget(memory="1MiB"):
            pass
        """)
    assert "does not see what CuPy serves from its cache" in uses_cupy.guarded().err
    uses_cupy.guarded(GUARD_STRICT=1, status=1)


@pytest.mark.simulator
@pytest.mark.stress
def test_random_blocks_get_the_verdicts_that_they_get_alone(program):
    blocks = program(sys.executable, PROGRAMS / "random_blocks.py")
    seeds = list(range(120))
    alone = blocks.guarded("alone", *seeds).value
    flat = [entry for verdicts in alone.values() for entry in verdicts]
    assert {"passed", "failed"} <= {entry[0] for entry in flat if isinstance(entry, list)}
    assert {0, 800} <= {entry for entry in flat if isinstance(entry, int)}
    for order, log in enumerate([False, True, False, True]):
        random.Random(order).shuffle(seeds)
        assert blocks.guarded("together", *seeds, log=log).value == alone
