"""GUARD_BUDGET, and the budgets of guard.hpp and the Python package."""

import pytest

WORK = """
        import cudaguard
        context, kernel, kept = start(), load_kernel(), allocate(MiB)
        def work():
            ok(cu.cuCtxSetCurrent(context))
            ok(cu.cuMemAlloc_v2(byref(address := c_uint64()), 2 * MiB))  # allocations memory
            for _ in range(2): ok(cu.cuLaunchKernel(kernel, *[1] * 6, 0, *[None] * 3))  # launches
            ok(cu.cuMemcpyHtoD_v2(address, host(), 4))  # transfers
            ok(cu.cuMemFree_v2(address))  # syncs
"""
USED = {"launches": 2, "allocations": 2, "transfers": 1, "syncs": 2, "memory": 3 << 20}


@pytest.mark.parametrize("measure", USED)
def test_passing_a_budget_fails_at_the_call_that_passes_it(script, measure):
    works = script(WORK + "        show(in_thread(work) or 'done')")
    assert works.guarded(GUARD_BUDGET=f"{measure}={USED[measure]}").err == ""
    run = works.guarded(GUARD_BUDGET=f"{measure}={USED[measure] - 1}", status=1, log=True)
    assert run.value == works.unguarded().value == "done"
    assert [(found["kind"], found["site"]["line"]) for found in run.findings()] == [
        ("budget", works.line(f" {measure}"))
    ]


def test_a_cpp_budget_counts_its_block_and_never_passes_unguarded(program, compiled):
    allocates = program(compiled("budget.cpp", "-std=c++11", "-lcuda"))
    assert allocates.guarded(3).value == [3, 300, 6]
    assert " in allocate_thrice\n" in allocates.guarded(2, status=1).err
    assert "counted nothing" in allocates.unguarded(3, status=1).err


def test_a_python_budget_counts_every_thread_and_names_the_sites(script):
    works = script(
        WORK
        + """
        with cudaguard.budget(launches=2, memory="2MiB") as used:
            in_thread(work)
        work()
        try:
            cudaguard.budget(launches=1, syncs=2, transfers=0, memory="1M")(work)()
        except cudaguard.Violation as error:
            show([repr(used), str(error)])
        """
    )
    used, error = works.guarded().value
    assert used == "Usage(launches=2, allocations=1, syncs=2, transfers=1, memory=2097152)"
    assert error.replace(f"{works.folder}/", "").splitlines() == [
        "a block used 2 launches, past its budget of launches=1:",
        f"  2x at main.py:{works.line('# launches')} in work",
        "a block used 1 transfer, past its budget of transfers=0:",
        f"  1x at main.py:{works.line('# transfers')} in work",
        "a block used 2097152 bytes, past its budget of memory=1048576:",
        f"  1x at main.py:{works.line('# allocations')} in work",
    ]
    assert "NotActiveError" in works.unguarded(status=1).err


def test_a_budget_on_a_generator_covers_all_of_its_steps(script):
    steps = "        list(cudaguard.budget(launches=3)(lambda: (yield (yield work()) or work()))())"
    assert "used 4 launches" in script(WORK + steps).guarded(status=1).err


@pytest.mark.parametrize(
    ("argument", "error"),
    [
        ("syncs=-1", "ValueError: syncs=-1 is"),
        ("memory='8'", "write 8G"),
        ("launches='3'", "TypeError: launches"),
    ],
)
def test_a_bad_limit_is_refused_at_once(script, argument, error):
    assert (
        error in script(f"\nimport cudaguard; cudaguard.budget({argument})").unguarded(status=1).err
    )
