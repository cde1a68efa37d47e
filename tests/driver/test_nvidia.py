"""NVIDIA's own runtime and driver, which run up to cuInit without a GPU."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import environments

SOURCE = Path(__file__).parent / "programs/count_devices.cu"
LINKINGS = ["shared", "static"]


@pytest.mark.parametrize("linking", LINKINGS)
def test_a_program_on_the_real_runtime_is_named_and_can_be_kept_off(with_runtime, linking):
    asks = with_runtime(SOURCE, linking)
    unguarded = asks.unguarded()
    unguarded.assert_reached(cuInit=1)
    assert unguarded.value != "cudaErrorNoDevice"

    logged = asks.guarded(GUARD_INIT="log", log=True)
    assert logged.value == unguarded.value
    assert [found["site"]["function"] for found in logged.findings()] == ["asks_for_devices"]

    hidden = asks.guarded(GUARD_CPU_ONLY=1)
    assert (hidden.value, hidden.err) == ("cudaErrorNoDevice", "")
    hidden.assert_reached(cuInit=0)

    assert asks.guarded(GUARD_INIT="disallow").value == "cudaErrorNotPermitted"
    assert asks.guarded(GUARD_CONTEXT="defer").value == unguarded.value


def test_a_static_runtime_gets_a_real_start_and_a_finding_says_why(with_runtime):
    asks = with_runtime(SOURCE, "static")
    run = asks.guarded(GUARD_INIT="defer", log=True)
    assert run.value == asks.unguarded().value
    run.assert_reached(cuInit=1)
    (finding,) = run.findings()
    assert (finding["action"], "the CUDA runtime" in finding["reason"]) == ("logged", True)


@pytest.mark.simulator
@pytest.mark.devices(4)
def test_a_shared_runtime_is_deferred_at_its_own_functions(with_runtime, simulate):
    visits = with_runtime(SOURCE.with_name("choose_device.cu"), "shared")
    both = {"GUARD_INIT": "defer", "GUARD_CONTEXT": "defer"}
    visits.unguarded().assert_reached(cuInit=1)
    run = visits.guarded(**both)
    assert run.value == [0, 4, 3]
    run.assert_reached(cu=0)
    assert "deferred a context on GPU 0\n" in run.err
    assert "experimental" in run.err

    # From here on the runtime has work to do, which on the simulator only the stand-in can.
    simulate(visits)
    visits.unguarded("and use").assert_contexts(0, 1, 2, 3)
    for settings in (both, {"GUARD_CONTEXT": "defer"}):
        run = visits.guarded("and use", **settings)
        assert run.value == [0, 4, 3]
        run.assert_contexts(3)
    assert visits.guarded("and use", "in a child", **both).value == [0, 4, 3]
    assert visits.guarded(**both, GUARD_DEVICES=3).value == [46, 4, 3]


def test_the_runtimes_names_are_not_advertised(script):
    assert script("\nshow(hasattr(process, 'cudaSetDevice'))").guarded().value is False


@pytest.fixture
def on_nvidias_driver():
    """Moves a compiled Program onto NVIDIA's libcuda, with no device and no privilege."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "mps").mkdir()
        shutil.copy(environments.nvidia_driver() / "libcuda.so.1", folder)

        def move(program):
            runtime = next(environments.toolkit().glob("lib*/libcudart.so.13"))
            shutil.copy(runtime, folder)
            nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            executable = shutil.copy(program.command[0], folder)
            program.command = [*(nobody if os.geteuid() == 0 else []), executable]
            program.library = shutil.copy(program.library, folder)
            program.folder = folder
            program.variables = {
                "LD_LIBRARY_PATH": folder,
                "CUDA_MPS_PIPE_DIRECTORY": folder / "mps",
                "CUDA_VISIBLE_DEVICES": "",
            }
            return program

        yield move


@pytest.mark.installs
@pytest.mark.parametrize("linking", LINKINGS)
def test_the_real_runtime_on_the_real_driver(with_runtime, on_nvidias_driver, linking):
    asks = on_nvidias_driver(with_runtime(SOURCE, linking))
    unguarded = asks.unguarded().value
    run = asks.guarded(GUARD_MODE="audit")
    assert run.value == unguarded != "cudaErrorNotPermitted"
    assert " in asks_for_devices\n" in run.err
    assert "warning" not in run.err
    assert asks.guarded(GUARD_CONTEXT="defer").value == unguarded
    assert asks.guarded(GUARD_INIT="disallow").value == "cudaErrorNotPermitted"


@pytest.mark.installs
def test_the_real_driver_answers_as_without_the_library(program, compiled, on_nvidias_driver):
    calls = on_nvidias_driver(program(compiled("transparency.c", "-lcuda")))
    assert calls.guarded(GUARD_MODE="audit").out == calls.unguarded().out
