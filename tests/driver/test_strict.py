"""What cannot be enforced gets a warning, and under GUARD_STRICT it fails the process."""

import signal

import pytest

FAILED = "failed because of GUARD_STRICT"

# The settings, what the program does, and part of the warning.
CASES = {
    "misspelt": ({"GUARD_MEM_LIMIT": "1G"}, "cu.cuInit(0)", "did you mean GUARD_MEMORY_LIMIT?"),
    "wrong prefix": ({"CUDAGUARD_CPU_ONLY": 1}, "cu.cuInit(0)", "did you mean GUARD_CPU_ONLY?"),
    "too late": ({}, "os.environ['GUARD_INIT'] = 'disallow'; cu.cuInit(0)", "which is too late"),
    "bad scope": ({}, "Scope(9).__enter__()", "changes nothing"),
    "no CUDA call": (
        {"GUARD_INIT": "disallow"},
        "process.dlmopen(ctypes.c_long(-1), b'absent.so', os.RTLD_NOW)",
        "is opened with dlmopen",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_warning_fails_the_process_only_if_it_is_strict(script, case):
    settings, source, warning = CASES[case]
    job = script(f"\n{source}\nshow('the end')")
    run = job.guarded(**settings)
    assert (run.err.count(warning), FAILED in run.err) == (1, False)
    run = job.guarded(**settings, GUARD_STRICT=1, status=1)
    assert (run.value, run.err.count(warning), run.err.count(FAILED)) == ("the end", 1, 1)
    job.guarded(**settings, GUARD_STRICT=1, GUARD_EXIT_CODE=9, status=9)
    run = job.guarded(**settings, GUARD_STRICT=1, GUARD_MODE="audit")
    assert (run.err.count(warning), FAILED in run.err) == (1, False)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GUARD_GPU_MEMORY_LIMIT", "GUARD_MEMORY_LIMIT"),
        ("GUARD_MAX_MEM", "GUARD_MEMORY_LIMIT"),
        ("GUARD_MEM_GROUP", "GUARD_MEMORY_GROUP"),
        ("GUARD_ONLY_CPU", "GUARD_CPU_ONLY"),
        ("GUARD_LOGFILE", "GUARD_LOG"),
        ("GUARD_SUPPRESS", "GUARD_SUPPRESSIONS"),
        ("CUDA_GUARD_SYNC", "GUARD_SYNC"),
        ("GUARD_DB_HOST", None),
        ("GUARD_", None),
    ],
)
def test_only_a_name_that_resembles_a_setting_is_taken_for_one(script, typed, meant):
    run = script("\ncu.cuInit(0)").guarded(**{typed: 1})
    assert run.err.partition("did you mean ")[2] == (f"{meant}?\n" if meant else "")


def test_strict_leaves_alone_a_run_that_was_enforced_and_a_child_of_one_that_was_not(script):
    job = script("""
        start()
        if os.fork() == 0:
            sys.exit(0)
        show([try_allocate(2 * GiB), os.wait()[1]])
    """)
    assert job.guarded(GUARD_STRICT=1, GUARD_MEMORY_LIMIT="1G").value == [2, 0]
    assert job.guarded(GUARD_STRICT=1, GUARD_MEM_LIMIT="1G", status=1).value == [0, 0]


def test_strict_can_abort_with_the_log_complete(script):
    run = script("\ncu.cuInit(0); Scope(9).__enter__()").guarded(
        GUARD_STRICT=1, GUARD_ON_VIOLATION="abort", log=True, status=-signal.SIGABRT
    )
    assert run.events("end")[0]["violations"] == 1


@pytest.mark.simulator
def test_a_share_of_a_device_whose_size_is_unknown_is_warned_of(script, build, tmp_path):
    (tmp_path / "sizeless").mkdir()
    driver = (build / "simulator/libcuda.so.1").read_bytes()
    (tmp_path / "sizeless/libcuda.so.1").write_bytes(
        driver.replace(b"cuDeviceTotalMem_v2\0", b"cuDeviceTotalMem_v0\0")
    )
    job = script("\nstart(); show(try_allocate(4 * GiB))")
    assert job.guarded(GUARD_MEMORY_LIMIT="1%").value == 2
    run = job.guarded(GUARD_MEMORY_LIMIT="1%", GUARD_STRICT=1, LD_LIBRARY_PATH="sizeless", status=1)
    assert (run.value, run.err.count("does not give the size of GPU 0")) == (0, 1)
