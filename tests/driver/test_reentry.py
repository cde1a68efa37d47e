"""The driver calls back from inside a real call: through a profiler, or through WSL2's loader."""

import pytest

pytestmark = pytest.mark.simulator

DEFERRALS = [
    {"GUARD_INIT": "defer"},
    {"GUARD_CONTEXT": "defer"},
    {"GUARD_INIT": "defer", "GUARD_CONTEXT": "defer", "GUARD_MEMORY_LIMIT": "1G"},
]

# Like CUPTI, it runs at both edges of every driver call but its own. A hang ends by the alarm.
PROFILER = """
    import signal, sys
    signal.alarm(120)
    is_inside, callbacks = False, 0

    def profile():
        cu.cuDeviceGetName(host(), 64, 0)
        cu.cuCtxGetLimit(byref(c_size_t()), 0)
        cu.cuDevicePrimaryCtxGetState(0, byref(c_uint()), byref(c_int()))

    @ctypes.CFUNCTYPE(None)
    def callback():
        global is_inside, callbacks
        if not is_inside:
            is_inside, callbacks = True, callbacks + 1
            in_thread(profile) if sys.argv[1] == "its own thread" else profile()
            is_inside = False

    cu.cudasim_pause_with(callback)
    context = start()
    ask(cu.cuStreamCreate, 0)
    seen = [try_allocate(64), current() == context.value]
    ok(cu.cuDevicePrimaryCtxRelease_v2(0))
    show([*seen, is_active(), callbacks > 0])
"""


@pytest.mark.parametrize("settings", DEFERRALS, ids=["init", "context", "both"])
@pytest.mark.parametrize("thread", ["the same thread", "its own thread"])
def test_a_profiler_can_call_the_driver_from_inside_any_call(script, settings, thread):
    profiled = script(PROFILER)
    run = profiled.guarded(thread, log=True, **settings)
    assert run.value == profiled.unguarded(thread).value == [0, True, False, True]
    run.assert_contexts(0)
    deferred = [name[6:].lower() for name, value in settings.items() if value == "defer"]
    assert sorted((found["kind"], found["action"]) for found in run.findings()) == sorted(
        (kind, action) for kind in deferred for action in ("deferred", "logged")
    )


@pytest.mark.parametrize("thread", ["the same thread", "its own thread"])
def test_a_profiler_can_call_the_driver_during_the_guards_first_call(script, thread):
    assert script(PROFILER).guarded(thread, GUARD_VERBOSE=1).value[0] == 0


@pytest.fixture
def behind_thin_loader(script, compiled, build, tmp_path):
    (tmp_path / "wsl").mkdir()
    real = f'-DREAL_DRIVER="{build}/simulator/libcuda.so.1"'
    compiled(
        "thin_loader.c", "-shared", "-Wl,-soname,libcuda.so.1", real, output="wsl/libcuda.so.1"
    )
    program = script("""
        import signal
        signal.alarm(120)
        start()
        address = allocate(48 * MiB)
        copies = [cu.cuMemcpyDtoH_v2(host(), address, 4) for _ in range(3)]
        show([copies, cu.cuCtxSynchronize(), try_allocate(48 * MiB)])
    """)
    program.variables["LD_LIBRARY_PATH"] = f"{tmp_path}/wsl:{build}/simulator"
    return program


@pytest.mark.parametrize("settings", [{}, *DEFERRALS[:2]], ids=["plain", "init", "context"])
def test_behind_a_thin_loader_each_call_is_judged_once(behind_thin_loader, settings):
    assert behind_thin_loader.unguarded().value == [[0, 0, 0], 0, 0]
    run = behind_thin_loader.guarded(
        GUARD_MEMORY_LIMIT="64M", GUARD_TRANSFER="log", log=True, **settings
    )
    assert run.value == [[0, 0, 0], 0, 2]
    assert [run.count_of(found) for found in run.findings("transfer")] == [3]
    (end,) = run.events("end")
    assert (end["transfers"], end["syncs"], end["peak_bytes"]) == (3, 1, 48 << 20)
