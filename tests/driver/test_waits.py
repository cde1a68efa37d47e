"""GUARD_SYNC."""

import pytest

PREPARE = """
        start()
        address, other, memory = allocate(4 * MiB), allocate(64), host(4 * MiB)
        stream = ask(cu.cuStreamCreate, 1)
        pinned, event = ask(cu.cuMemAllocHost_v2, 64), ask(cu.cuEventCreate, 0)
"""
CALLS = {
    "cuCtxSynchronize()": False,
    "cuStreamSynchronize(stream)": False,
    "cuEventSynchronize(event)": False,
    "cuMemcpyDtoH_v2(pinned, address, 4)": True,
    "cuMemcpyHtoDAsync_v2(address, memory, 3 * MiB, stream)": True,  # vllm#53491
    "cuMemcpyHtoDAsync_v2(address, memory, 2 * MiB, stream)": None,
    "cuMemcpyAsync(memory, address, 4, stream)": True,
    "cuMemcpyHtoDAsync_v2(address, pinned, 4, stream)": None,
    "cuMemcpyAsync(pinned, address, 4, stream)": None,
    "cuMemcpyDtoD_v2(other, address, 4)": None,
    "cuStreamQuery(None)": None,
    "cuMemFree_v2(other)": True,
    "cuMemFreeHost(pinned)": True,
    "cuMemFreeAsync(ask(cu.cuMemAllocAsync, 4, stream), stream)": None,
    "cuMemFree_v2(ask(cu.cuMemAllocAsync, 8, stream))": None,
}


@pytest.fixture
def waits(script):
    return script(
        PREPARE + "".join(f"        cu.{call}\n" for call in CALLS) + "        show('done')"
    )


def test_explicit_and_hidden_waits_are_told_from_calls_that_return_at_once(waits):
    run = waits.guarded(GUARD_SYNC="log", log=True)
    expected = {waits.line(call): hidden for call, hidden in CALLS.items() if hidden is not None}
    assert {found["site"]["line"]: found["hidden"] for found in run.findings()} == expected
    assert run.events("end")[0]["syncs"] == len(expected)


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({}, 1),
        ({"GUARD_EXIT_CODE": 7}, 7),
        ({"GUARD_MODE": "audit"}, 0),
        ({"GUARD_MODE": "audit", "GUARD_EXIT_CODE": 7}, 7),
    ],
)
def test_to_fail_refuses_nothing_and_changes_the_status(waits, settings, status):
    assert waits.unguarded().value == "done"
    run = waits.guarded(GUARD_SYNC="fail", **settings, status=status, log=True)
    assert (run.value, run.events("end")[0]["violations"]) == ("done", 8)
    assert ("failed on a hidden wait in cuMemFree_v2\n" in run.err) == (
        "GUARD_MODE" not in settings
    )


@pytest.mark.simulator
def test_the_time_waited_is_that_of_the_drivers_call(script, compiled):
    slow = script("\nstart()\nfor _ in range(3): process.cuCtxSynchronize()")
    slow.preloads = [compiled("slow_wait.c", "-shared")]
    (count,) = slow.guarded(GUARD_SYNC="log", log=True).events("count")
    assert (count["count"], count["wait_seconds"] >= 0.06) == (3, True)


def test_a_report_marks_a_wait_that_fails(waits, cudaguard):
    waits.guarded(GUARD_SYNC="fail", GUARD_LOG="log", status=1)
    assert cudaguard("report", "log").out.count("(fails)") == 8


@pytest.mark.parametrize(("name", "waits"), [("libcublas.so.13", 0), ("libmine.so", 1)])
def test_a_wait_inside_nvidias_libraries_is_their_own(script, compiled, name, waits):
    library = compiled("fetching_library.c", "-shared", "-lcuda", output=name)
    calls = script(f"\nstart(); ok(ctypes.CDLL('{library}').fetch(allocate(4)))")
    run = calls.guarded(GUARD_SYNC="fail", GUARD_BUDGET="syncs=0", log=True, status=waits)
    assert (len(run.findings("sync")), len(run.findings("budget"))) == (waits, waits)
