"""GUARD_PREALLOC_LIMIT, for allocators that are not recognised, and its hints."""

import pytest

CAP = {"GUARD_PREALLOC_LIMIT": "64M"}
SWITCHES = ["sh", "-c", "echo $XLA_PYTHON_CLIENT_PREALLOCATE $TF_FORCE_GPU_ALLOW_GROWTH"]


@pytest.mark.parametrize(
    ("before", "size", "suspected"),
    [
        ("sizes()", 65, True),
        ("__import__('nvml').card_sizes()", 65, True),
        ("sizes(), allocate(4)", 65, True),
        ("sizes()", 64, False),
        ("None", 65, False),
        ("sizes(), launch(kernel)", 65, False),
        ("sizes(), cu.cuMemsetD8_v2(address, 0, 4)", 65, False),
        ("sizes(), cu.cuMemcpyHtoD_v2(address, host(), 4)", 65, False),
    ],
)
def test_a_large_allocation_after_a_size_query_is_logged_and_allowed(
    script, before, size, suspected
):
    run = script(f"""
        start()
        kernel, address = load_kernel(), allocate(4)
        {before}
        show(try_allocate({size} * MiB))
    """).guarded(**CAP, GUARD_EXIT_CODE=9)
    assert run.value == 0
    assert ("logged a suspected preallocation of 65 MiB" in run.err) == suspected == bool(run.err)


@pytest.mark.simulator
def test_an_audit_reports_a_quarter_of_the_device(script):
    grabs = script("\nstart(); allocate(sizes()[1] // 4 - int(sys.argv[1]))")
    for less, reported in [(0, 1), (1024, 0)]:
        assert (
            len(grabs.guarded(less, GUARD_MODE="audit", log=True).findings("prealloc")) == reported
        )


def test_tensorflows_pool_is_refused_only_while_it_is_set_to_preallocate(script, compiled):
    library = compiled("fetching_library.c", "-shared", "-lcuda", output="libtensorflow_cc.so.2")
    grabs = script(f"\nstart(); sizes(); show(ctypes.CDLL('{library}').grab(65 * MiB))")
    assert grabs.unguarded(TF_FORCE_GPU_ALLOW_GROWTH="false").value == 0
    hinted = grabs.guarded(**CAP)
    assert (hinted.value, hinted.err) == (0, "")
    run = grabs.guarded(**CAP, TF_FORCE_GPU_ALLOW_GROWTH="false")
    assert run.value == 2
    assert "warning: TF_FORCE_GPU_ALLOW_GROWTH=false is left as it is" in run.err


def test_rmms_initial_pool_is_refused_but_its_growth_is_not(script, compiled):
    library = compiled("pool_library.cpp", "-std=c++17", "-shared", "-lcuda", output="librmm.so")
    pools = script(f"""
        start()
        rmm = ctypes.CDLL("{library}")
        show([rmm.create(65 * MiB), rmm.create(64 * MiB), rmm.grow(65 * MiB)])
    """)
    assert pools.unguarded().value == [0, 0, 0]
    run = pools.guarded(**CAP)
    assert run.value == [2, 0, 0]
    assert f"at main.py:{pools.line('rmm.create')} in <module>" in run.err
    assert "initial_pool_size" in run.err


@pytest.mark.native  # it starts the machine's own programs
def test_hints_are_set_only_where_the_user_has_not_chosen(program):
    switches = program(*SWITCHES)
    assert switches.guarded(**CAP).out == "false true\n"
    assert switches.guarded(**CAP, XLA_PYTHON_CLIENT_PREALLOCATE="true").out == "true true\n"
    assert switches.guarded(**CAP, GUARD_MODE="audit").out == "\n"


def test_a_child_without_the_cap_drops_the_hints(program):
    assert program("env", "GUARD_PREALLOC_LIMIT=none", *SWITCHES).guarded(**CAP).out == "\n"
