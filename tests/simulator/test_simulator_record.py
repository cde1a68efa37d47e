import os

from simulator.simulated import MIB, OUT_OF_MEMORY, in_child, record, simulated, words


@simulated(CUDASIM_MEMORY=2 * MIB)
def test_each_call_leaves_one_line_with_the_fields_that_apply(cuda):
    cuda.start()
    pointer = cuda.allocate(1000)
    cuda.result("cuMemAlloc_v2", words(0), 2 * MIB)
    cuda.cuMemcpyHtoD_v2_ptds(pointer, b"abc", 3)
    cuda.cuMemFree_v2(pointer)

    lines = record()
    assert {line.pop("pid") for line in lines} == {os.getpid()}
    assert lines == [
        {"api": "cuInit", "result": 0},
        {"api": "cuDevicePrimaryCtxRetain", "result": 0, "device": 0, "created": True},
        {"api": "cuCtxSetCurrent", "result": 0, "device": 0},
        {"api": "cuMemAlloc_v2", "result": 0, "device": 0, "bytes": 1000, "held": 2 * MIB},
        {"api": "cuMemAlloc_v2", "result": 2, "device": 0, "bytes": 2 * MIB, "held": 2 * MIB},
        {"api": "cuMemcpyHtoD_v2_ptds", "result": 0, "device": 0, "bytes": 3},
        {"api": "cuMemFree_v2", "result": 0, "device": 0, "bytes": 1000, "held": 0},
    ]


@simulated()
def test_only_the_retain_that_makes_the_context_says_so(cuda):
    cuda.start()
    cuda.start()
    retains = [line for line in record() if line["api"] == "cuDevicePrimaryCtxRetain"]
    assert [line.get("created") for line in retains] == [True, None]


@simulated()
def test_processes_share_one_record(cuda):
    in_child(cuda.start)
    cuda.start()
    assert len({line["pid"] for line in record() if line["api"] == "cuInit"}) == 2


@simulated(CUDASIM_FAIL="cuMemAlloc=2,cuCtxSynchronize_v2=719")
def test_a_forced_failure_names_one_symbol_or_all_forms_of_a_function(cuda):
    cuda.start()
    assert cuda.result("cuMemAlloc_v2", words(0), 8) == OUT_OF_MEMORY
    assert record()[-1]["result"] == OUT_OF_MEMORY
    assert cuda.result("cuCtxSynchronize_v2", None) == 719
    assert cuda.held() == 0
