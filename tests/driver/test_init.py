"""GUARD_INIT, GUARD_CPU_ONLY, and GUARD_CONTEXT short of deferral."""

import pytest

CREATIONS = {
    "cuDevicePrimaryCtxRetain": "0",
    "cuCtxCreate_v2": "0, 0",
    "cuCtxCreate_v3": "None, 0, 0, 0",
    "cuCtxCreate_v4": "None, 0, 0",
}


def test_init_and_context_are_two_findings(script):  # DeepSpeed#7252
    both = script("""
        ok(cu.cuInit(0))  # now
        ok(cu.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0))  # later
        ok(cu.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0))  # creates nothing
    """)
    run = both.guarded(GUARD_INIT="log", GUARD_CONTEXT="log", log=True)
    assert [
        (found["kind"], found["action"], found["site"]["line"]) for found in run.findings()
    ] == [
        ("init", "logged", both.line("# now")),
        ("context", "logged", both.line("# later")),
    ]
    run.assert_contexts(0)


@pytest.mark.parametrize(("name", "lines"), [("libcublas.so.13", [3]), ("libmine.so", [3, 4])])
def test_only_the_first_start_by_nvidias_libraries_is_a_finding(script, compiled, name, lines):
    library = compiled("fetching_library.c", "-shared", "-lcuda", output=name)
    calls = script(f"\nlibrary = ctypes.CDLL('{library}')" + "\nok(library.begin())" * 2)
    run = calls.guarded(GUARD_INIT="log", log=True)
    assert [found["user_site"]["line"] for found in run.findings("init")] == lines


@pytest.mark.parametrize("function", CREATIONS)
def test_a_refused_context_never_reaches_the_driver(script, function):
    create = script(f"""
        ok(cu.cuInit(0))
        context = c_uint64()
        show([cu.{function}(byref(context), {CREATIONS[function]}), context.value != 0])
    """)
    unguarded = create.unguarded()
    assert unguarded.value == [0, True]
    unguarded.assert_contexts(0)

    run = create.guarded(GUARD_CONTEXT="disallow")
    assert run.value == [800, False]
    run.assert_reached(**{function: 0})
    assert "refused a context on GPU 0\n" in run.err


@pytest.fixture
def insists(script):
    return script("""
        seen = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        show([seen == "", cu.cuInit(0), cu.cuDeviceGetCount(byref(c_int())) == 0])
    """)


def test_cpu_only_holds_whatever_the_program_sets(insists):
    assert insists.unguarded().value == [False, 0, True]
    run = insists.guarded(GUARD_CPU_ONLY=1, GUARD_EXIT_CODE=9, CUDA_VISIBLE_DEVICES=0)
    assert (run.value, run.err) == ([True, 100, False], "")
    run.assert_reached(cuInit=0)


def test_cpu_only_names_the_line_if_asked(insists):
    run = insists.guarded(GUARD_CPU_ONLY=1, GUARD_INIT="log")
    assert run.value[1] == 100
    assert f"at main.py:{insists.line('cuInit')} in <module>" in run.err


def test_no_suppression_lifts_cpu_only(insists, tmp_path):
    (tmp_path / "rules").write_text("*:*")
    assert insists.guarded(GUARD_CPU_ONLY=1, GUARD_SUPPRESSIONS="rules").value[1] == 100


@pytest.mark.native  # it starts the machine's own programs
def test_a_child_that_leaves_cpu_only_gets_the_users_devices_back(program):
    show = 'echo "[$CUDA_VISIBLE_DEVICES] [${JAX_PLATFORMS-unset}]"'
    nested = program("sh", "-c", f"{show}; GUARD_CPU_ONLY=0 sh -c '{show}'")
    run = nested.guarded(GUARD_CPU_ONLY=1, CUDA_VISIBLE_DEVICES="1,0")
    assert run.out == "[] [cpu]\n[1,0] [unset]\n"
