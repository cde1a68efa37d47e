"""Drives the simulator's libraries through ctypes, in a fresh process for each test."""

import ctypes
import functools
import inspect
import json
import os
import tempfile
import traceback
from pathlib import Path

import pytest

MIB = 1 << 20
GIB = 1 << 30

INVALID_VALUE = 1
OUT_OF_MEMORY = 2
NOT_INITIALIZED = 3
NO_DEVICE = 100
INVALID_DEVICE = 101
INVALID_CONTEXT = 201
INVALID_HANDLE = 400
NOT_FOUND = 500
CONTEXT_IS_DESTROYED = 709
NOT_SUPPORTED = 801
CAPTURE_UNSUPPORTED = 900
CAPTURE_INVALIDATED = 901

HOST, DEVICE, ARRAY, UNIFIED = 1, 2, 3, 4


def words(*values):
    """A C structure or array, written as 64-bit words. Two ints share one: see `pair`."""
    return (ctypes.c_uint64 * len(values))(*values)


def pair(first, second):
    return first | second << 32


def on_device(ordinal):
    """A CUmemLocation."""
    return pair(1, ordinal)


def copy_3d(target, source, width, height=1, depth=1):
    """A CUDA_MEMCPY3D between packed volumes, whose kinds of memory the driver infers."""

    def end(address):
        return (0, 0, 0, 0, UNIFIED, 0, address, 0, 0, width, height)

    return words(*end(source), *end(target), width, height, depth)


class Library:
    """`library.name(...)` must succeed; `library.result("name", ...)` gives the code."""

    def __init__(self, path):
        self.dll = ctypes.CDLL(str(Path(os.environ["CUDAGUARD_BUILD"], path).resolve()))

    def result(self, name, *arguments):
        wide = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        return self.dll[name](*wide)

    def call(self, name, *arguments):
        result = self.result(name, *arguments)
        assert result == 0, f"{name} gave {result}"

    def __getattr__(self, name):
        return functools.partial(self.call, name)

    def get(self, name, *arguments, at=0):
        """Calls a function whose parameter number `at` is an output, and returns that."""
        output = words(0)
        self.call(name, *arguments[:at], output, *arguments[at:])
        return output[0]


class Driver(Library):
    def __init__(self):
        super().__init__("simulator/libcuda.so.1")

    def start(self, device=0):
        self.cuInit(0)
        context = self.get("cuDevicePrimaryCtxRetain", device)
        self.cuCtxSetCurrent(context)
        return context

    def allocate(self, size):
        return self.get("cuMemAlloc_v2", size)

    def upload(self, data):
        pointer = self.allocate(len(data))
        self.cuMemcpyHtoD_v2(pointer, data, len(data))
        return pointer

    def download(self, pointer, size):
        data = ctypes.create_string_buffer(size)
        self.cuMemcpyDtoH_v2(data, pointer, size)
        return data.raw

    def stream(self):
        return self.get("cuStreamCreate", 1)

    def held(self):
        free, total = words(0), words(0)
        self.cuMemGetInfo_v2(free, total)
        return total[0] - free[0]


def record():
    lines = Path(os.environ["CUDASIM_RECORD"]).read_text().splitlines()
    return [json.loads(line) for line in lines]


def in_child(function):
    """Runs the function in a forked child, and fails if it does."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            function()
        except BaseException:
            os.write(writer, traceback.format_exc().encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        failure = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if failure or status != 0:
        pytest.fail(failure or f"the child ended with status {status}", pytrace=False)


def simulated(**variables):
    """Gives the test a driver of its own, loaded under these variables, as its first argument."""

    def decorate(test):
        def body(folder, parameters):
            for name in list(os.environ):
                if name.startswith(("CUDASIM_", "CUDA_VISIBLE_DEVICES")):
                    del os.environ[name]
            os.environ["CUDASIM_RECORD"] = f"{folder}/record.jsonl"
            os.environ.update({name: str(value) for name, value in variables.items()})
            test(Driver(), **parameters)

        @functools.wraps(test)
        def run(**parameters):
            with tempfile.TemporaryDirectory() as folder:
                in_child(lambda: body(folder, parameters))

        run.__signature__ = inspect.Signature([*inspect.signature(test).parameters.values()][1:])
        return run

    return decorate
