"""Real TensorFlow and ONNX Runtime: the start, CPU-only mode, limits, sites and transfers."""

import subprocess

import pytest
from harness import environments
from harness.cache import ROOT

pytestmark = pytest.mark.installs
MiB, GiB = 1 << 20, 1 << 30

# Each defines has_gpu, doubled(), take(bytes) and the error that running out of memory raises.
FRAMEWORKS = {
    "tensorflow": """
        import tensorflow as tf
        has_gpu = bool(tf.config.list_physical_devices("GPU"))  # starts CUDA
        x = tf.constant([1.0, 2.0])  # makes the context
        doubled = lambda: (x + x).numpy().tolist()  # the transfers
        take = lambda size: tf.zeros([size // 4])
        OutOfMemory = tf.errors.ResourceExhaustedError
    """,
    "onnxruntime": """
        import numpy as np, onnxruntime as ort
        from onnxruntime.datasets import get_example
        ort.preload_dlls()
        providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
        model = get_example("mul_1.onnx")  # multiplies by 1 to 6
        session = ort.InferenceSession(model, providers=providers)  # starts CUDA, makes the context
        has_gpu, h = session.get_providers() == providers, np.full((3, 2), 2, "f")
        doubled = lambda: session.run(None, {"X": h})[0][0].tolist()  # the transfers
        take = lambda size: ort.OrtValue.ortvalue_from_shape_and_type([size], np.uint8, "cuda")
        OutOfMemory = RuntimeError
    """,
}
FILLS = """
        def fits(size):
            try:
                return take(size) is not None
            except OutOfMemory:
                return False
        values = doubled()
        show([has_gpu, values, has_gpu and [fits(size * MiB) for size in (400, 1500, 400)]])
"""


@pytest.fixture
def real(script, simulate):
    def make(source):
        python = environments.frameworks("tensorflow_onnx")
        made = simulate(script(source, python, prelude="from outcomes import *"))
        made.variables["ORT_DISABLE_TELEMETRY"] = 1
        return made

    return make


def users_line(finding):
    return next(frame["line"] for frame in finding["python"] if frame["file"].endswith("/main.py"))


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_start_is_named_and_the_limit_and_cpu_only_mode_hold(real, name):
    fills = real(FRAMEWORKS[name] + FILLS)
    free = fills.unguarded()
    assert (free.value[0], free.value[2], free.most_held > GiB) == (True, [True] * 3, True)

    run = fills.guarded(GUARD_MEMORY_LIMIT="1G", GUARD_INIT="log", GUARD_CONTEXT="log", log=True)
    assert (run.value[0], run.value[2]) == (True, [True, False, True])
    assert 400 * MiB <= run.most_held <= GiB
    assert users_line(run.findings("init")[0]) == fills.line("starts CUDA")
    assert users_line(run.findings("context")[0]) == fills.line("makes the context")

    run = fills.guarded(GUARD_CPU_ONLY=1)
    assert run.value == [False, [2, 4], False]
    run.assert_reached(cuInit=0)


def test_tensorflow_does_not_preallocate_and_its_transfers_fail_it_at_its_exit(real):
    computes = real(FRAMEWORKS["tensorflow"] + "    doubled()")
    assert computes.unguarded().most_held > 8 * GiB
    # As on a real machine, where TensorFlow loads the driver itself. The other tests preload it.
    computes.preloads = [path for path in computes.preloads if "redirect" in path]
    run = computes.guarded(
        GUARD_PREALLOC_LIMIT="1G", GUARD_TRANSFER="disallow", GUARD_EXIT_CODE=1, status=1, log=True
    )
    assert 0 < run.most_held < GiB
    assert "Traceback" not in run.err
    assert all(found["fails"] for found in run.findings("transfer"))
    assert {
        (found["action"], found["direction"], found["site"]["line"])
        for found in run.findings("transfer")
    } == {
        ("logged", "host_to_device", computes.line("# makes the context")),
        ("logged", "device_to_host", computes.line("# the transfers")),
    }


def test_tensorflows_pool_has_run_out_only_once_it_gives_up(real):
    source = """
        import driver
        driver.start(), driver.allocate(6 * GiB + 100 * MiB)
        kept = [take(400 * MiB) for _ in range(4)]
        try: take(600 * MiB)  # too much
        except OutOfMemory: show(len(take(MiB)))
    """
    takes = real(FRAMEWORKS["tensorflow"] + source)
    # The pool doubles its regions, so it asks for 1 GiB for the third tensor, and gets less.
    run = takes.guarded(CUDASIM_MEMORY=8 * GiB, TF_FORCE_GPU_ALLOW_GROWTH="true", log=True)
    assert run.value == MiB // 4
    assert next(call["bytes"] for call in run.calls if call.get("result") == 2) == GiB
    (found,) = run.findings("out_of_memory")
    assert found["user_site"]["line"] == takes.line("take = lambda")
    assert 600 * MiB <= found["bytes"] < 670 * MiB


# The arena asks for 1 GiB for the third input, and settles for nine tenths of that.
FILLS_ARENA = """
        import driver, glob, os, threading, time
        driver.start(), driver.allocate(6 * GiB + 100 * MiB)
        def bind(size):
            binding = session.io_binding()
            binding.bind_cpu_input("X", np.empty(size // 4, "f"))
            return binding
        def overfill():
            try: bind(600 * MiB)
            except RuntimeError: print(len(kept), flush=True)
        def overfill_on_a_thread():
            thread = threading.Thread(target=overfill)
            thread.start(), thread.join()
        def wait_for_finding():
            for _ in range(600):
                if '"out_of_memory"' in open(glob.glob("log-*")[0]).read(): break
                time.sleep(0.1)
        kept = [bind(400 * MiB) for _ in range(4)]
        {}
"""


@pytest.mark.parametrize("ending", ["overfill()", "overfill_on_a_thread(), wait_for_finding()"])
def test_onnx_runtimes_arena_has_run_out_once_it_gives_up_though_it_is_then_killed(real, ending):
    binds = real(
        FRAMEWORKS["onnxruntime"] + FILLS_ARENA.format(f"{ending}, os.kill(os.getpid(), 9)")
    )
    run = binds.guarded(CUDASIM_MEMORY=8 * GiB, log=True, status=-9)
    assert run.value == 4
    assert next(call["bytes"] for call in run.calls if call.get("result") == 2) == GiB
    (found,) = run.findings("out_of_memory")
    assert 600 * MiB <= found["bytes"] < 670 * MiB


def test_a_pool_that_gives_up_at_the_limit_fails_a_process_that_skips_its_exit_handlers(real):
    ending = "overfill_on_a_thread(), os._exit(0)"
    binds = real(FRAMEWORKS["onnxruntime"] + FILLS_ARENA.format(ending))
    assert binds.unguarded().most_held > 8 * GiB
    run = binds.guarded(GUARD_MEMORY_LIMIT="8G", GUARD_EXIT_CODE=7, status=7)
    assert run.value == 4
    assert run.err.count("refused an allocation") == 1 and "of 604.7 MiB" in run.err


def test_onnx_runtimes_run_is_refused_with_advice_that_can_be_followed(real, tmp_path):
    ways = """
        import cudaguard
        def bound():
            binding = session.io_binding()
            binding.bind_ortvalue_input("X", ort.OrtValue.ortvalue_from_numpy(h, "cuda"))
            binding.bind_output("Y", "cuda")
            session.run_with_iobinding(binding)
            return binding.get_outputs()[0].numpy()
        def outcome(way):
            try:
                return len(way()) > 0 and session.get_providers()[0]
            except Exception as error:
                return "refused" if "not permitted" in str(error) else str(error)
        show([outcome(way) for way in (doubled, bound, cudaguard.explicit()(doubled))])
    """
    serves, on_gpu = real(FRAMEWORKS["onnxruntime"] + ways), "CUDAExecutionProvider"
    assert serves.unguarded().value == [on_gpu] * 3
    run = serves.guarded(GUARD_TRANSFER="disallow")
    assert run.value == ["refused", on_gpu, on_gpu]
    assert "fix: pass inputs from OrtValue.ortvalue_from_numpy(" in run.err

    # The rule that the first release wrote for it.
    (tmp_path / "rules").write_text(
        "transfer:onnxruntime/capi/onnxruntime_inference_collection.py:run"
    )
    run = serves.guarded(GUARD_TRANSFER="disallow", GUARD_SUPPRESSIONS="rules")
    assert run.value == [on_gpu] * 3


def test_the_stand_in_fills_in_cuda_12s_device_properties(program, simulate, tmp_path):
    environment = environments.frameworks("tensorflow_onnx").parents[1]
    (nvidia,) = environment.glob("lib/*/site-packages/nvidia")
    runtime, source = nvidia / "cuda_runtime", ROOT / "tests/driver/programs/cuda12_properties.c"
    headers = [f"-I{runtime}/include", f"-I{nvidia}/cuda_nvcc/include"]
    library = [runtime / "lib/libcudart.so.12", f"-Wl,-rpath={runtime}/lib"]
    subprocess.run(["cc", source, "-o", tmp_path / "asks", *headers, *library], check=True)
    assert simulate(program(tmp_path / "asks")).unguarded().value == [1032, *[1] * 7]
