"""GUARD_MEMORY_LIMIT while frees and graphs are still queued, and while a graph is captured."""

import pytest

MiB = 1 << 20
LIMIT = {"GUARD_MEMORY_LIMIT": "256M"}
PRELUDE = (
    "from driver import *; import paths; from cudaguard.probe.driver import busy; start(); "
    "stream, other = ask(cu.cuStreamCreate, 1), ask(cu.cuStreamCreate, 1)"
)


@pytest.fixture
def memory(script):
    return lambda source: script(source, prelude=PRELUDE)


@pytest.mark.parametrize("path", ["plain", "ordered", "own_pool", "mapped", "graph"])
@pytest.mark.parametrize("is_destroyed", [False, True])
def test_a_request_waits_for_the_queued_free_that_makes_room_for_it(memory, path, is_destroyed):
    takes = memory(f"""
        pool = ask(cu.cuMemPoolCreate, paths.properties())
        first = ask(cu.cuMemAllocFromPoolAsync, 192 * MiB, pool, stream)
        ok(cu.cuMemPoolDestroy(pool) if {is_destroyed} else 0)
        with busy(stream.value, 0.2) as ran_out:
            ok(cu.cuMemFreeAsync(first, stream))
            show([paths.{path}(192 * MiB)[0], ran_out(), sizes()[0] // MiB])
    """)
    run = takes.guarded(**LIMIT)
    assert (run.value, run.err) == ([0, True, 64], "")
    assert run.most_held <= 256 * MiB
    assert takes.guarded(**LIMIT, GUARD_MODE="audit", log=True).findings("memory") == []


def test_a_destroyed_pool_stays_charged_while_another_context_has_its_free_queued(memory):
    run = memory("""
        pool = ask(cu.cuMemPoolCreate, paths.properties())
        first = ask(cu.cuMemAllocFromPoolAsync, 192 * MiB, pool, stream)
        ok(cu.cuMemPoolDestroy(pool))
        ask(cu.cuCtxCreate_v2, 0, 0)
        second = ask(cu.cuCtxPopCurrent_v2)
        def elsewhere():
            return in_thread(lambda: cu.cuCtxSetCurrent(second) or try_allocate(192 * MiB))
        with busy(stream.value, 60):
            ok(cu.cuMemFreeAsync(first, stream))
            queued = elsewhere()
        ok(cu.cuStreamSynchronize(stream))
        show([queued, elsewhere()])
    """).guarded(**LIMIT)
    assert run.value == [2, 0]


def test_a_request_that_fits_waits_for_nothing(memory):
    run = memory("""
        first = ask(cu.cuMemAllocAsync, 192 * MiB, stream)
        with busy(stream.value, 60) as ran_out:
            ok(cu.cuMemFreeAsync(first, stream))
            again = cu.cuMemAllocAsync(byref(first), 192 * MiB, stream)
            show([again, try_allocate(64 * MiB), try_allocate(257 * MiB), ran_out()])
    """).guarded(**LIMIT)
    assert run.value == [0, 0, 2, False]


def test_the_wait_for_a_stream_that_is_stuck_ends_in_a_refusal(memory):
    stuck = memory("""
        first = ask(cu.cuMemAllocAsync, 192 * MiB, stream)
        with busy(stream.value, 150) as ran_out:
            ok(cu.cuMemFreeAsync(first, stream))
            results = [try_allocate(192 * MiB), ran_out()]
        show([*results, try_allocate(192 * MiB)])
    """)
    assert stuck.unguarded().value == [0, False, 0]
    assert stuck.guarded(**LIMIT).value == [2, False, 0]


@pytest.mark.parametrize(("size", "on"), [(160, "other"), (192, "stream")])
def test_a_pool_that_cannot_reuse_a_queued_free_is_back_within_the_limit(memory, size, on):
    grows = memory(f"""
        first = ask(cu.cuMemAllocAsync, 160 * MiB, stream)
        pool, reserved = ask(cu.cuDeviceGetMemPool, 0), c_uint64()
        with busy(stream.value, float(sys.argv[1])):
            ok(cu.cuMemFreeAsync(first, stream))
            result = cu.cuMemAllocAsync(byref(first), {size} * MiB, {on})
            ok(cu.cuMemPoolGetAttribute(pool, 5, byref(reserved)))
            show([result, reserved.value // MiB])
    """)
    assert grows.unguarded(60).value == [0, 160 + size]
    assert grows.guarded(0.2, **LIMIT).value == [0, size]


def test_an_allocation_that_the_holes_push_past_the_limit_is_undone_at_once(memory):
    fragments = memory("""
        frees = [paths.ordered(16 * MiB)[1] for _ in range(14)]
        [free() for free in frees[::2]], ok(cu.cuCtxSynchronize())
        show([paths.ordered(64 * MiB)[0], sizes()[0] // MiB, paths.ordered(16 * MiB)[0]])
    """)
    assert fragments.unguarded().value[::2] == [0, 0]
    assert fragments.guarded(**LIMIT).value == [2, 32, 0]
    audit = fragments.guarded(**LIMIT, GUARD_MODE="audit", log=True)
    assert [found["bytes"] for found in audit.findings("memory")] == [64 * MiB]


def test_an_audit_does_not_count_on_trimming_holes(memory):
    fragments = memory("""
        frees = [paths.ordered(16 * MiB)[1] for _ in range(14)]
        [free() for free in frees[::2]], ok(cu.cuCtxSynchronize())
        show(try_allocate(64 * MiB))
    """)
    assert fragments.guarded(**LIMIT).value == 2
    assert len(fragments.guarded(**LIMIT, GUARD_MODE="audit", log=True).findings("memory")) == 1


def test_graphs_that_take_turns_share_their_memory_without_waiting(memory):
    turns = memory("""
        graphs = [paths.captured(paths.taking(160 * MiB))[0] for _ in range(2)]
        with busy(stream.value, 60) as ran_out:
            results = [cu.cuGraphLaunch(graph, stream) for graph in graphs * 3]
            results.append(ran_out())
        ok(cu.cuStreamSynchronize(stream))
        show([*results, cu.cuGraphLaunch(graphs[0], other)])
    """)
    run = turns.guarded(**LIMIT)
    assert (run.value, run.err) == ([0] * 6 + [False, 0], "")
    run.assert_reached(cuDeviceGraphMemTrim=0)
    assert turns.guarded(**LIMIT, GUARD_MODE="audit", log=True).findings("memory") == []


def test_graphs_on_two_streams_are_made_to_take_turns_if_only_one_fits(memory):
    overlaps = memory("""
        graphs = [paths.captured(paths.taking(160 * MiB))[0] for _ in range(2)]
        reserved = c_uint64()
        with busy(stream.value, float(sys.argv[1])):
            results = [cu.cuGraphLaunch(*pair) for pair in zip(graphs, (stream, other))]
            ok(cu.cuDeviceGetGraphMemAttribute(0, 2, byref(reserved)))
        show([*results, reserved.value // MiB])
    """)
    assert overlaps.unguarded(60).value == [0, 0, 320]
    run = overlaps.guarded(0.2, **LIMIT)
    assert (run.value, run.err) == ([0, 0, 160], "")


def test_what_one_graph_frees_for_another_can_be_used_again(memory):
    run = memory("""
        address = c_uint64()
        allocates, _ = paths.captured(lambda s: cu.cuMemAllocAsync(byref(address), 160 * MiB, s))
        frees, _ = paths.captured(lambda s: ok(cu.cuMemFreeAsync(address, s)))
        third, _ = paths.captured(paths.taking(160 * MiB))
        show([cu.cuGraphLaunch(graph, stream) for graph in (allocates, third, frees, third)])
    """).guarded(**LIMIT)
    assert run.value == [0, 2, 0, 0]


def test_a_graph_is_charged_whole_steps_for_each_large_allocation(memory):
    takes = memory("""
        work = lambda s: [ask(cu.cuMemAllocAsync, 33 * MiB, s) for _ in range(5)]
        instance, _ = paths.captured(work)
        show(cu.cuGraphLaunch(instance, stream))
    """)
    assert takes.unguarded().value == 0
    assert takes.guarded(**LIMIT).value == 2


QUERIES = {
    "a size query": "sizes()",
    "an NVML monitor": "nvml.card_sizes()",
    "a refusal": "paths.physical(256 * MiB)",
}


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_the_guards_own_calls_leave_a_capture_whole(memory, query, mode):  # cccl#11360
    captures = memory(f"""
        import nvml
        paths.ordered(MiB), paths.ordered(64 * MiB)[1]()
        results, pool = [], ask(cu.cuDeviceGetMemPool, 0)
        for action in (
            lambda: {QUERIES[query]},
            lambda: in_thread(lambda: (start(), {QUERIES[query]})),
            lambda: cu.cuMemPoolGetAttribute(pool, 5, words(0)),  # the program's own does not
        ):
            ok(cu.cuStreamBeginCapture_v2(stream, 0)), action()
            results.append(cu.cuStreamEndCapture(stream, words(0)))
        show(results)
    """)
    assert captures.unguarded().value == [0, 0, 901]
    assert captures.guarded(**LIMIT, GUARD_MODE=mode).value == [0, 0, 901]
