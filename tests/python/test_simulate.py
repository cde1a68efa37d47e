"""--simulate, --timeout and pytest's --guard-simulate, with no framework."""

import json
import os
import sys
from pathlib import Path

import pytest
from harness import environments
from harness.cache import ROOT
from harness.hardware import gpu_count
from harness.sessions import Project

GIB = 1 << 30
NOTICE = "no kernel runs"
CARDS = """
import ctypes, json, sys
cu = ctypes.CDLL(sys.argv[1] if sys.argv[1:] else "libcuda.so.1")
count, size, name = ctypes.c_int(), ctypes.c_size_t(), ctypes.create_string_buffer(64)
error = cu.cuInit(0) or cu.cuDeviceGetCount(ctypes.byref(count))
error or cu.cuDeviceTotalMem_v2(ctypes.byref(size), 0) or cu.cuDeviceGetName(name, 64, 0)
print(json.dumps(error or [count.value, size.value, name.value.decode()]))
"""
# Isolated, so that it cannot import the package.
ASK = [sys.executable, "-I", "-c", CARDS]
ONE_CARD = [1, 80 * GIB, "Simulated H100"]


@pytest.fixture
def simulating(cudaguard):
    def run(*arguments, **options):
        return cudaguard("audit", "--simulate", *arguments, CUDASIM_DEVICES=None, **options)

    return run


def test_the_command_gets_the_cards_that_were_asked_for(simulating, cudaguard):
    run = simulating("--", *ASK, log=True, CUDA_VISIBLE_DEVICES="3")
    assert run.value == ONE_CARD
    assert [line for line in run.err.splitlines() if NOTICE in line] == [run.err.splitlines()[0]]
    assert run.events("start")[0]["simulated"] is True

    run = simulating("--simulate-devices=3", "--simulate-memory=1.5G", "--", *ASK)
    assert run.value[:2] == [3, 3 * GIB // 2]
    assert "simulating 3 GPUs" in run.err
    assert cudaguard("run", "--simulate", "--cpu-only", "--", *ASK).value == 100


def test_a_child_keeps_them_even_if_it_searches_elsewhere(simulating):
    assert simulating("--", "env", "LD_LIBRARY_PATH=/usr/lib", *ASK).value == ONE_CARD
    assert simulating("--", *ASK, "libcuda.so").value == ONE_CARD
    again = [sys.executable, "-m", "cudaguard", "run", "--simulate", "--simulate-devices=2"]
    assert simulating("--", *again, "--", *ASK).value[0] == 2


@pytest.mark.installs
def test_nvidias_driver_is_disabled_if_it_is_opened_by_its_path(simulating, cudaguard):
    driver = environments.nvidia_driver() / "libcuda.so.1"
    asks = f"import ctypes as c; print(c.CDLL('{driver}').cuDriverGetVersion(c.byref(c.c_int())))"
    assert cudaguard("audit", "--", sys.executable, "-c", asks).value == 0
    run = simulating("--", sys.executable, "-c", asks)
    assert run.value == 100
    assert f"{driver} was opened by its path, and is disabled" in run.err


def test_real_compiler_caches_and_the_users_flags_are_left_alone(simulating):
    given = {"TRITON_CACHE_DIR": "/cache", "XLA_FLAGS": "--xla_gpu_autotune_level=4"}
    script = 'echo "$TRITON_CACHE_DIR $TORCHINDUCTOR_CACHE_DIR $XLA_FLAGS"'
    words = simulating("sh", "-c", script, **given, TORCHINDUCTOR_CACHE_DIR=None).out.split()
    assert words[0] == "/cache/simulated"
    assert words[1].endswith("/cudaguard-simulated/inductor")
    assert words[-1] == given["XLA_FLAGS"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--simulate-devices=2", "--simulate-devices needs --simulate"),
        ("--simulate-memory=8G", "--simulate-memory needs --simulate"),
        ("--simulate --simulate-devices=0", "is not a whole number from 1 to 64"),
        ("--simulate --simulate-devices=two", "is not a whole number from 1 to 64"),
        ("--simulate --simulate-memory=80", "--simulate-memory=80"),
        ("--simulate --simulate-memory=2T", "is not from 1M to 1T"),
        ("--simulate --simulate-memory=lots", "it is not a size"),
        ("--timeout=soon", "it is not a time"),
        ("--timeout=-1", "it is not a time"),
        ("--timeout=0s", "it is zero"),
        ("--simluate", "did you mean --simulate?"),
    ],
)
def test_a_bad_flag_stops_it_before_anything_runs(cudaguard, flags, message):
    run = cudaguard("run", *flags.split(), "--", "echo", "ran", status=2)
    assert message in run.err
    assert run.out == ""


def test_a_failure_keeps_its_status_and_is_said_to_be_simulated(simulating):
    assert "no kernel computed" in simulating("sh", "-c", "exit 3", status=3).err
    assert "no kernel computed" in simulating("sh", "-c", "kill -SEGV $$", status=-11).err
    assert "no kernel computed" not in simulating("true").err
    assert "no kernel computed" not in simulating("no-such-command", status=127).err


def test_the_report_says_what_was_simulated(simulating, cudaguard, tmp_path):
    holds = "from driver import *; start(); allocate(6 * MiB)"
    simulating("--log=a.jsonl", "--", sys.executable, "-c", holds)
    report = json.loads(cudaguard("report", "a.jsonl", "--format=json").out)
    assert (report["simulated"], report["peak_bytes"]) == (True, 6 << 20)
    lines = cudaguard("report", "a.jsonl").out.splitlines()
    assert lines[1].startswith("Simulated: no kernel ran")
    assert lines[2].startswith("Peak GPU memory: 6 MiB")
    assert "Simulated: no kernel ran" in cudaguard("report", "a.jsonl", "--format=html").out

    records = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    real = (json.dumps(record | {"host": "other", "simulated": False}) for record in records)
    (tmp_path / "b.jsonl").write_text("\n".join(real) + "\n")
    assert "imulated" not in cudaguard("report", "b.jsonl").out
    assert "1 of 2 processes were simulated" in cudaguard("report", "a.jsonl", "b.jsonl").out


ENDLESS = """
import os, signal, subprocess, sys, time
from driver import *
start()
address = allocate(4)
for _ in range(50): cu.cuMemcpyDtoH_v2(host(), address, 4)
stubborn = "trap '' TERM; echo $$; exec sleep 600"
child = subprocess.Popen(["sh", "-c", stubborn], stdout=subprocess.PIPE, start_new_session=True)
print(int(child.stdout.readline()), flush=True)
while '"count":50' not in open("a.jsonl").read(): time.sleep(0.01)
print("counted", flush=True)
time.sleep(600)
"""


def test_a_timeout_ends_every_descendant_and_leaves_a_report(simulating, cudaguard, tmp_path):
    # On a busy machine the program may need longer to get to its endless wait.
    for seconds in (2, 10, 60):
        (tmp_path / "a.jsonl").unlink(missing_ok=True)
        flags = [f"--timeout={seconds}s", "--log=a.jsonl"]
        run = simulating(*flags, "--", sys.executable, "-c", ENDLESS, status=124)
        if "counted" in run.out:
            break
    child, _ = run.out.split()
    state = Path(f"/proc/{child}/stat")
    assert not state.exists() or ") Z " in state.read_text()
    assert f"after {seconds} s, because of --timeout" in run.err
    assert "a loop that waits for a value from the GPU may never end" in run.err
    assert "50 calls" in cudaguard("report", "a.jsonl").out


def test_a_command_that_ends_in_time_keeps_its_status(cudaguard):
    run = cudaguard("run", "--timeout=1h", "--", "sh", "-c", "exit 7", status=7)
    assert run.err == ""


@pytest.mark.installs
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_a_program_from_nvcc_runs(with_runtime, simulating, linking):
    built = with_runtime(ROOT / "tests/driver/programs/simulated_runtime.cu", linking)
    run = simulating("--", *built.command, log=True)
    assert run.value == {"launch": 0, "symbol": 7, "own": 5, "lacking": [801, 801]}
    assert run.err.count("cudasim: cudaGraphicsUnregisterResource is not simulated") == 1
    assert run.events("end")[0]["launches"] == 1


@pytest.fixture
def project(program):
    made = Project(program(sys.executable))
    made.program.variables.pop("LD_LIBRARY_PATH", None)
    made.write(
        "test_a.py",
        """
        import ctypes
        def test_it(guard_device):
            assert ctypes.CDLL("libcuda.so.1").cudasim_held(0) == 0
        """,
    )
    return made


def test_pytest_simulates_and_says_so(project):
    session = project.run("--guard-simulate", "test_a.py", "--guard-device=gpu", "-n1")
    assert session.outcomes == {"test_it": "passed"}
    assert "cudaguard: device=gpu, simulated (no kernel runs)" in session.out

    project.configure("guard_simulate = true", 'guard_device = "gpu"')
    assert NOTICE in project.run("-q").out
    assert NOTICE not in project.run("--guard-simulate=false", status=None).out


def test_auto_simulates_only_where_there_is_no_gpu(project, build):
    project.write("test_a.py", "def test_it(): pass")
    project.configure('guard_simulate = "auto"')
    assert (NOTICE in project.run().out) == (gpu_count() == 0)
    assert NOTICE not in project.run("--guard-device=cpu").out
    project.configure()
    # To the plugin, a driver that it finds on the search path is the machine's own.
    search = f"{build / 'simulator'}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    session = project.run("--guard-simulate=auto", LD_LIBRARY_PATH=search)
    assert "cudaguard: on\n" in session.out


def test_pytest_refuses_a_bad_value(project):
    assert "--guard-simulate" in project.refusal("--guard-simulate=sometimes")
    project.configure('guard_simulate = "sometimes"')
    assert "guard_simulate = 'sometimes' in the configuration is not known" in project.refusal()
