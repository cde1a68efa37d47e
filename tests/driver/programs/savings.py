"""Loops with one wait each: the saving that the guard predicts, and what deleting the wait gains.

Run it under GUARD_SYNC=log, with the number of rounds and the names of the loops. A kernel takes
100 microseconds for each block: on a GPU by spinning, and on the simulator with
CUDASIM_BLOCK_TIME=100000. Times are in milliseconds, and are medians of rounds that alternate.
"""

import ctypes
import json
import statistics
import sys
import time

from driver import allocate, ask, cu, ok, process, show, start

STEPS = 20
SPIN = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry spin() {
  .reg .u32 blocks;
  .reg .u64 now, end;
  .reg .pred is_early;
  mov.u32 blocks, %nctaid.x;
  mov.u64 now, %globaltimer;
  mad.wide.u32 end, blocks, 100000, now;
again:
  mov.u64 now, %globaltimer;
  setp.lt.u64 is_early, now, end;
  @is_early bra again;
  ret;
}
"""

start()
spin = ask(cu.cuModuleGetFunction, ask(cu.cuModuleLoadData, SPIN), b"spin")
main, side = ask(cu.cuStreamCreate, 1), ask(cu.cuStreamCreate, 1)
address, pinned = allocate(4096), ask(cu.cuMemAllocHost_v2, 4096)


def kernel(length, stream=main):
    ok(cu.cuLaunchKernel(spin, round(length * 10), 1, 1, 1, 1, 1, 0, stream, None, None))


def compute(length):
    end = time.perf_counter() + length / 1000
    while time.perf_counter() < end:
        pass


def sleep_until_next(period):
    time.sleep((period - time.perf_counter() * 1000 % period) / 1000)


def item():
    ok(cu.cuMemcpyDtoHAsync_v2(pinned, address, 4, main))
    ok(cu.cuStreamSynchronize(main))


def gpu_bound(wait):
    for _ in range(10):
        kernel(1)
    wait()
    compute(0.5)


def host_bound(wait):
    kernel(1)
    wait()
    compute(9)


def balanced(wait):
    kernel(5)
    wait()
    compute(5)


def two_streams_one_idle(wait):
    kernel(1, side)
    kernel(4)
    wait()
    compute(3)
    ok(cu.cuStreamSynchronize(side))


def two_streams_one_busy(wait):
    kernel(9, side)
    kernel(2)
    wait()
    compute(3)
    kernel(1)
    ok(cu.cuStreamSynchronize(side))


def slow_loader(wait):
    time.sleep(0.015)
    ok(cu.cuMemcpyHtoDAsync_v2(address, pinned, 4096, main))
    kernel(5)
    wait()


def idle_server(wait):
    sleep_until_next(40)
    kernel(0.5)
    wait()


def paced_server(wait):
    sleep_until_next(20)
    kernel(4)
    wait()


def slow_launches(wait):
    for _ in range(20):
        compute(0.25)
        kernel(0.1)
    kernel(5)
    wait()


def predicted_so_far():
    process.guard_findings.restype = ctypes.c_char_p
    records = json.loads(process.guard_findings())
    return sum(r["saving_ns"] for r in records if r["first"]["site"]["function"] == "item") / 1e6


def time_of(step, wait):
    """It starts and ends just after a step, so that a paced loop is timed over whole periods."""
    step(wait)
    ok(cu.cuCtxSynchronize())
    kernel(0.1)
    before, began = predicted_so_far(), time.perf_counter()
    for _ in range(STEPS):
        step(wait)
    ok(cu.cuCtxSynchronize())
    return (time.perf_counter() - began) * 1000, predicted_so_far() - before


def compare(step, rounds):
    rows = []
    for _ in range(rounds):
        (run, predicted), (shorter, _) = time_of(step, item), time_of(step, lambda: None)
        rows.append((run, predicted, run - shorter))
    medians = map(statistics.median, zip(*rows, strict=True))
    return dict(zip(("run", "predicted", "real"), medians, strict=True))


show({name: compare(globals()[name], int(sys.argv[1])) for name in sys.argv[2:]})
