"""Runs seeded sequences of context calls on three threads, each in a fresh process, and prints
every result. The argument is the number of sequences."""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

from driver import byref, c_int, c_uint, c_uint64, cu, is_active, ok, show, try_allocate

DEVICES = 3


class Sequence:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.handles = [0]  # they differ from run to run, so results name them by position

    def device(self):
        return self.random.randrange(DEVICES)

    def handle(self):
        return c_uint64(self.random.choice(self.handles))

    def named(self, function, *arguments):
        handle = c_uint64()
        result = function(byref(handle), *arguments)
        if handle.value not in self.handles:
            self.handles.append(handle.value)
        return [result, self.handles.index(handle.value)]

    def answer(self, function, *arguments):
        value = c_int(-1)
        return [function(byref(value), *arguments), value.value]

    def step(self):
        steps = {
            "retain": (4, lambda: self.named(cu.cuDevicePrimaryCtxRetain, self.device())),
            "release": (2, lambda: cu.cuDevicePrimaryCtxRelease_v2(self.device())),
            "reset": (1, lambda: cu.cuDevicePrimaryCtxReset_v2(self.device())),
            "flags": (1, lambda: cu.cuDevicePrimaryCtxSetFlags_v2(self.device(), 4)),
            "state": (3, lambda: is_active(self.device())),
            "set": (4, lambda: cu.cuCtxSetCurrent(self.handle())),
            "push": (4, lambda: cu.cuCtxPushCurrent_v2(self.handle())),
            "pop": (3, lambda: self.named(cu.cuCtxPopCurrent_v2)),
            "current": (4, lambda: self.named(cu.cuCtxGetCurrent)),
            "device": (3, lambda: self.answer(cu.cuCtxGetDevice)),
            "own": (1, lambda: self.named(cu.cuCtxCreate_v2, 0, self.device())),
            "destroy": (1, lambda: cu.cuCtxDestroy_v2(self.handle())),
            "context flags": (1, lambda: self.answer(cu.cuCtxGetFlags)),
            "version": (1, lambda: cu.cuCtxGetApiVersion(self.handle(), byref(c_uint()))),
            "work": (1, lambda: try_allocate(64)),
        }
        (name,) = self.random.choices(list(steps), [weight for weight, _ in steps.values()])
        return [name, steps[name][1]()]

    def run(self):
        ok(cu.cuInit(0))
        threads = [ThreadPoolExecutor(1) for _ in range(3)]
        return [self.random.choice(threads).submit(self.step).result() for _ in range(60)]


for seed in range(int(sys.argv[1])):
    if os.fork() == 0:
        show(Sequence(seed).run())
        os._exit(0)
    assert os.wait()[1] == 0
