import time
from concurrent.futures import ThreadPoolExecutor

from simulator.simulated import (
    CONTEXT_IS_DESTROYED,
    INVALID_CONTEXT,
    INVALID_HANDLE,
    INVALID_VALUE,
    MIB,
    NOT_FOUND,
    simulated,
    words,
)

PTX = b".version 8.0\n.target sm_90\n.visible .entry step() { ret; }"


def launch(cuda, function, threads=32):
    return cuda.result("cuLaunchKernel", function, 1, 1, 1, threads, 1, 1, 0, None, None, None)


@simulated()
def test_a_context_is_current_on_one_thread_only(cuda):
    cuda.start()
    with ThreadPoolExecutor() as threads:
        assert threads.submit(cuda.result, "cuMemAlloc_v2", words(0), 8).result() == INVALID_CONTEXT


@simulated()
def test_contexts_form_a_stack(cuda):
    primary = cuda.start()
    created = cuda.get("cuCtxCreate_v2", 0, 0)
    cuda.cuCtxPushCurrent_v2(primary)
    assert [cuda.get("cuCtxPopCurrent_v2") for _ in range(3)] == [primary, created, primary]
    assert cuda.result("cuCtxPopCurrent_v2", words(0)) == INVALID_CONTEXT


@simulated()
def test_the_last_release_ends_the_primary_context_and_frees_its_memory(cuda):
    context = cuda.start()
    cuda.start()
    cuda.allocate(MIB)
    cuda.cuDevicePrimaryCtxRelease_v2(0)
    assert cuda.held() == 2 * MIB
    cuda.cuDevicePrimaryCtxRelease_v2(0)
    assert cuda.result("cuMemAlloc_v2", words(0), 8) == CONTEXT_IS_DESTROYED
    assert cuda.start() == context
    assert cuda.held() == 0


@simulated()
def test_destroying_a_context_takes_only_what_it_owns(cuda):
    cuda.start()
    kept = cuda.upload(b"kept")
    context = cuda.get("cuCtxCreate_v2", 0, 0)
    lost, stream = cuda.allocate(MIB), cuda.stream()
    cuda.cuCtxDestroy_v2(context)
    assert cuda.download(kept, 4) == b"kept"
    assert cuda.result("cuMemFree_v2", lost) == INVALID_VALUE
    assert cuda.result("cuStreamSynchronize", stream) == INVALID_HANDLE


@simulated()
def test_a_launch_needs_a_real_kernel_a_legal_shape_and_the_kernels_context(cuda):
    cuda.start()
    module = cuda.get("cuModuleLoadData", PTX)
    assert cuda.result("cuModuleGetFunction", words(0), module, b"other") == NOT_FOUND
    function = cuda.get("cuModuleGetFunction", module, b"step")
    assert launch(cuda, function) == 0
    assert launch(cuda, function, threads=1025) == INVALID_VALUE
    cuda.get("cuCtxCreate_v2", 0, 0)
    assert launch(cuda, function) == INVALID_HANDLE


@simulated(CUDASIM_KERNEL_TIME=20_000, CUDASIM_BLOCK_TIME=1_000_000_000)
def test_a_kernel_that_takes_time_holds_up_its_stream_and_those_that_wait_for_it(cuda):
    not_ready = 600
    cuda.start()
    function = cuda.get("cuModuleGetFunction", cuda.get("cuModuleLoadData", PTX), b"step")
    busy, waiting, free = (cuda.get("cuStreamCreate", 1) for _ in range(3))
    event = cuda.get("cuEventCreate", 0)
    cuda.cuLaunchKernel(function, 3600, 1, 1, 1, 1, 1, 0, busy, None, None)  # an hour
    cuda.cuEventRecord(event, busy)
    cuda.cuStreamWaitEvent(waiting, event, 0)
    answers = [cuda.result("cuStreamQuery", stream) for stream in (busy, waiting, free, None)]
    assert answers == [not_ready, not_ready, 0, 0]


@simulated(CUDASIM_KERNEL_TIME=20_000)
def test_a_wait_lasts_until_the_kernels_have_had_their_time(cuda):
    cuda.start()
    function = cuda.get("cuModuleGetFunction", cuda.get("cuModuleLoadData", PTX), b"step")
    began = time.monotonic()
    assert [launch(cuda, function) for _ in range(3)] == [0, 0, 0]
    cuda.cuCtxSynchronize()
    assert time.monotonic() - began >= 0.06
    assert cuda.result("cuStreamQuery", None) == 0
