"""Whatever befalls the process or its log, the program finishes with its own results."""

import shutil
import subprocess

import pytest
from harness import environments

AUDIT = {"GUARD_MODE": "audit", "GUARD_MEMORY_LIMIT": "1G", "GUARD_LOG_INTERVAL": 0.01}


@pytest.fixture
def hard_times(program, compiled):
    return program(compiled("hard_times.c", "-lcuda"))


def downloads(run):
    found = {f["id"]: f for f in run.findings("transfer") if f["direction"] == "device_to_host"}
    return sum(map(run.count_of, found.values()))


@pytest.mark.parametrize(
    ("times", "trips"),
    [
        ("small stack", 2),
        ("exit handler", 2),
        ("thread destructor", 3),
        ("exec", 1),
        ("many threads", 10_001),
    ],
)
def test_calls_in_hard_places_are_made_and_counted(hard_times, times, trips):
    run = hard_times.guarded(times, **AUDIT, log=True, CUDASIM_RECORD=None)
    assert (
        run.value
        == hard_times.unguarded(times, CUDASIM_RECORD=None).value
        == downloads(run)
        == trips
    )


@pytest.mark.simulator
@pytest.mark.native  # qemu has a thread of its own
def test_the_logs_thread_does_not_keep_a_process_alive(hard_times):
    assert downloads(hard_times.guarded("main thread ends", **AUDIT, log=True)) == 1


@pytest.mark.simulator
@pytest.mark.native  # a child can inherit one of qemu's own locks
def test_a_fork_while_other_threads_are_in_hooks(hard_times):
    assert (
        hard_times.guarded("fork", **AUDIT, GUARD_LOG="/dev/null", CUDASIM_RECORD=None).value == 201
    )


# Each runs between two findings.
MISHAPS = {
    "removed": "shutil.rmtree('logs')",
    "rotated": "os.rename('logs/log', 'logs/old')",
    "read-only": "shutil.rmtree('logs'); os.mkdir('logs', 0o500); os.getuid() or os.setuid(65534)",
    "too large": "signal(SIGXFSZ, SIG_DFL); resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))",
    "pipe closed": "signal(SIGPIPE, SIG_DFL); os.close(reader)",
    "pipe full": "os.write(os.open('logs/log', os.O_WRONLY | os.O_NONBLOCK), bytes(MiB))",
    "no stderr": "os.close(2); own = open('own', 'w'); os.rename('logs', 'x'); open('logs', 'w')",
}


@pytest.mark.native  # it needs a second user
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_to_the_log_costs_at_most_one_warning(script, tmp_path, mishap):
    run = script(f"""
        import resource, shutil
        from signal import *
        os.mkdir("logs")
        if "pipe" in {mishap!r}:
            os.mkfifo("logs/log")
            reader = os.open("logs/log", os.O_RDONLY | os.O_NONBLOCK)
        start()
        address, memory = allocate(4), host(4)
        {MISHAPS[mishap]}
        ok(cu.cuMemcpyHtoD_v2(address, host(4, fill=7), 4))
        ok(cu.cuMemcpyDtoH_v2(memory, address, 4))
        show(memory[0])
    """).guarded(**AUDIT, GUARD_LOG="logs/log", CUDASIM_RECORD=None)
    assert run.value == 7
    if mishap in ("removed", "rotated"):
        assert (run.err, '"event":"end"' in (tmp_path / "logs/log").read_text()) == ("", True)
    elif mishap == "no stderr":
        assert (tmp_path / "own").read_text() == ""
    else:
        assert run.err.count("warning: cannot write GUARD_LOG") == 1


def test_a_library_on_a_recorded_stack_is_unloaded_and_another_takes_its_place(script, compiled):
    for name in ("first", "second"):
        compiled("fetching_library.c", "-shared", "-lcuda", f"-Dfetch={name}", output=f"{name}.so")
    run = script("""
        import _ctypes
        start()
        address = allocate(4)
        for name in ["first", "second"] * 2:
            library = ctypes.CDLL(f"./{name}.so")
            show(library[name](address))
            _ctypes.dlclose(library._handle)
    """)
    (run.folder / "rules").write_text("transfer:under first.so:first")
    assert (
        run.guarded(GUARD_TRANSFER="disallow", GUARD_SUPPRESSIONS="rules").out.split()
        == ["0", "800"] * 2
    )


def test_a_python_stack_of_5000_frames(script):
    deep = script("""
        sys.setrecursionlimit(6000)
        def descend(depth):
            return descend(depth - 1) if depth else cu.cuInit(0)
        show(descend(5000))
    """)
    run = deep.guarded(**AUDIT, log=True)
    assert (run.value, run.findings()[0]["site"]["line"]) == (0, deep.line("cu.cuInit"))


def test_calls_from_an_interpreter_that_is_shutting_down(script):
    run = script("""
        context, address = start(), allocate(4)
        class Late:
            def __del__(self, copy=cu.cuMemcpyDtoH_v2, ends=(host(), address), write=os.write):
                write(1, b"%d" % copy(*ends, 4))
        sys.late = Late()
        def forever(wait=cu.cuCtxSynchronize):
            cu.cuCtxSetCurrent(context)
            while True: wait()
        threading.Thread(target=forever, daemon=True).start()
    """).guarded(**AUDIT, log=True, CUDASIM_RECORD=None)
    assert (run.value, downloads(run)) == (0, 1)


def find_library(name):
    return subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()


@pytest.mark.parametrize("guard_is_first", [True, False])
@pytest.mark.parametrize(
    "other", [pytest.param("jemalloc", marks=pytest.mark.installs), "asan", "dlsym", "guard"]
)
def test_beside_another_preload_each_call_is_judged_once(
    script, compiled, tmp_path, other, guard_is_first
):
    asks = script("\nstart(); show([try_allocate(40 * MiB), try_allocate(40 * MiB)])")
    library = {
        "jemalloc": lambda: (
            environments.from_conda_forge("jemalloc", "libjemalloc") / "lib/libjemalloc.so.2"
        ),
        "asan": lambda: find_library("libasan.so"),
        "dlsym": lambda: compiled("other_dlsym.c", "-shared", "-DCHAINS"),
        "guard": lambda: shutil.copy(asks.library, tmp_path / "libguard.so"),
    }[other]()
    preloads = [asks.library, library][:: 1 if guard_is_first else -1]
    # ASan needs the C++ runtime from the start, and cannot see through Python's allocator.
    asks.preloads = [find_library("libstdc++.so.6")]
    settings = {
        "GUARD_MEMORY_LIMIT": "64M",
        "GUARD_INIT": "log",
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0:protect_shadow_gap=0",
    }
    asks.command[:0] = ["setarch", "-R"]
    run = asks.run(preloads=preloads, **settings, log=True)
    assert run.value == [0, 2]
    assert [(found["kind"], run.count_of(found)) for found in run.findings()] == [
        ("init", 1),
        ("memory", 1),
    ]
    assert (len(run.events("start")), "warning" in run.err) == (1, False)


@pytest.mark.installs
def test_a_program_whose_exceptions_go_through_libunwind_still_catches_them(program, compiled):
    catches = program(compiled("catches.cpp", "-lcuda"))
    catches.preloads = ["libunwind.so.8"]
    assert "logged CUDA initialisation" in catches.guarded(GUARD_INIT="log").err


def test_an_earlier_dlsym_that_leaves_us_out_is_warned_of(script, compiled):
    asks, other = script("\nshow(cu.cuInit(0))"), compiled("other_dlsym.c", "-shared")
    assert asks.run(preloads=[asks.library, other], GUARD_INIT="disallow").value == 800
    run = asks.run(preloads=[other, asks.library], GUARD_INIT="disallow")
    assert (run.value, "put libguard.so first in LD_PRELOAD" in run.err) == (0, True)


RUNTIMES = {
    "11.0": "nvidia-cuda-runtime-cu11==11.8.89",
    "12": "nvidia-cuda-runtime-cu12==12.9.79",
    "13": "nvidia-cuda-runtime==13.0.96",
}


@pytest.mark.installs
@pytest.mark.simulator
@pytest.mark.parametrize("version", RUNTIMES)
def test_each_runtime_is_guarded_and_runs_with_no_driver(program, compiled, tmp_path, version):
    folder = environments.from_pypi(f"runtime{version}", (RUNTIMES[version],), "--no-deps")
    runtime = next(folder.glob(f"lib/**/libcudart.so.{version}"))
    counts = program(compiled("count_devices.c", runtime, f"-Wl,-rpath,{runtime.parent}"))
    assert counts.guarded(**AUDIT).value == counts.unguarded().value
    assert counts.guarded(GUARD_INIT="disallow").value[0] == 800
    assert counts.guarded(GUARD_CPU_ONLY=1).value[0] == 100
    assert counts.guarded(GUARD_INIT="defer").value == [0, 1]

    (tmp_path / "libcuda.so.1").write_text("no driver")
    for settings in (AUDIT, {"GUARD_INIT": "defer"}):
        run = counts.guarded(**settings, LD_LIBRARY_PATH=tmp_path)
        assert run.value == counts.unguarded(LD_LIBRARY_PATH=tmp_path).value


@pytest.mark.simulator
def test_a_driver_with_few_functions_serves_an_audit(script, build):
    run = script("""
        address = allocate(4) if cu.cuInit(0) == 0 else None
        copied = cu.cuMemcpyDtoHAsync_v2(host(), address, 4, None)
        show([copied, launch(None), cu.cuMemFree_v2(address)])
    """)
    driver = build / "tests/bench"
    assert (
        run.guarded(**AUDIT, LD_LIBRARY_PATH=driver).value
        == run.unguarded(LD_LIBRARY_PATH=driver).value
    )
