"""A framework's worker obeys the scope of the thread that waits for it. The worker is a mock."""

import pytest

PRELUDE = """from driver import *; import cudaguard
context, address = start(), allocate(4)
engine = ctypes.CDLL("./site-packages/torch/lib/libtorch_cpu.so")
Hook = ctypes.CFUNCTYPE(c_int, c_int)
def backward(*depths, hook=None):
    results = (c_int * len(depths))(*depths)
    engine.run_pass(context, address, hook and Hook(hook), results, len(depths))
    return list(results)
down = lambda _: cu.cuMemcpyDtoH_v2(host(), address, 4)"""


@pytest.fixture
def with_worker(script, compiled, tmp_path):
    (tmp_path / "site-packages/torch/lib").mkdir(parents=True)
    output = "site-packages/torch/lib/libtorch_cpu.so"
    compiled("autograd_worker.cpp", "-shared", "-lcuda", output=output)
    return lambda source: script(source, prelude=PRELUDE)


def test_a_scope_holds_at_and_after_a_deep_copy(with_worker):
    run = with_worker("""
        import asyncio
        async def in_a_task():
            with cudaguard.sync_guard("disallow"):
                return backward(0)
        with cudaguard.sync_guard("disallow"):
            results = [backward(200, 0, 5000, 0), backward(200, 0, hook=down)]
        show([*results, backward(200, 0), asyncio.run(in_a_task())])
    """).guarded()
    assert run.value == [[800] * 4, [800] * 2, [0, 0], [800]]


def test_two_threads_that_wait_at_once_are_warned_of(with_worker):
    run = with_worker("""
        both = threading.Barrier(2)
        def hook(_):
            both.wait(), (result := down(0)), both.wait()
            return result
        other = threading.Thread(target=lambda: backward(0, hook=hook))
        other.start()
        with cudaguard.sync_guard("disallow"):
            show(backward(0, hook=hook))
        other.join()
    """).guarded()
    assert (run.value, run.err.count("several threads wait for PyTorch's worker")) == ([0], 1)


@pytest.mark.simulator
@pytest.mark.native  # qemu has no process_vm_readv
def test_frames_that_go_while_a_worker_reads_them_do_no_harm(with_worker):
    # The thread that seems to wait does not: its deep stack and its code are freed again and again.
    run = with_worker("""
        source = "def descend(depth):\\n    return descend(depth - 1) if depth else backward()\\n"
        source += "def backward():\\n    for _ in range(3000): pass\\n"
        results = (c_int * 1500)()
        worker = threading.Thread(
            target=engine.run_pass, args=(context, address, None, results, len(results))
        )
        worker.start()
        while worker.is_alive():
            names = {}
            exec(compile(source, "x" * 200_000, "exec"), names)
            names["descend"](300)
            names.clear()
        show(list(set(results)))
    """).guarded(GUARD_MODE="audit", GUARD_LOG="/dev/null", CUDASIM_RECORD=None)
    assert run.value == [0]
