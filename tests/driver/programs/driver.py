"""The driver through ctypes, for test scripts. `cu.name(...)` has no Python frame of its own."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from outcomes import *  # noqa: F403

cu = ctypes.CDLL("libcuda.so.1", use_errno=True)
process = ctypes.CDLL(None)

KERNEL = b".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }\n"
UP, ACROSS, DOWN, ALL = 1, 2, 4, 7
ALLOW, LOG, DISALLOW, LOG_EXPLICIT, DISALLOW_EXPLICIT = range(5)


def ok(result):
    assert result == 0, f"the driver returned {result}"


def ask(function, *arguments, type=c_uint64):
    """Calls a function whose first parameter is its answer."""
    answer = type()
    ok(function(byref(answer), *arguments))
    return answer


def start(device=0):
    """Makes the device's primary context current."""
    ok(cu.cuInit(0))
    context = ask(cu.cuDevicePrimaryCtxRetain, device)
    ok(cu.cuCtxSetCurrent(context))
    return context


def allocate(size):
    return ask(cu.cuMemAlloc_v2, c_size_t(size))


def try_allocate(size):
    return cu.cuMemAlloc_v2(byref(c_uint64()), c_size_t(size))


def sizes():
    free, total = c_size_t(), c_size_t()
    ok(cu.cuMemGetInfo_v2(byref(free), byref(total)))
    return [free.value, total.value]


def host(size=64, fill=0):
    return (ctypes.c_ubyte * size)(*[fill] * size) if fill else (ctypes.c_ubyte * size)()


def current():
    return ask(cu.cuCtxGetCurrent).value


def is_active(device=0):
    active = c_int()
    ok(cu.cuDevicePrimaryCtxGetState(device, byref(c_uint()), byref(active)))
    return bool(active.value)


def load_kernel():
    return ask(cu.cuModuleGetFunction, ask(cu.cuModuleLoadData, KERNEL), b"nothing")


def launch(kernel, stream=None):
    return cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, None, None)


def look_up(name, version=12000, flags=0):
    """The address that cuGetProcAddress gives, or None."""
    address = c_void_p()
    ok(cu.cuGetProcAddress_v2(name.encode(), byref(address), version, c_uint64(flags), None))
    return address.value


def callable_at(address):
    return ctypes.CFUNCTYPE(c_int)(address)


def address_of(function):
    return ctypes.cast(function, c_void_p).value


def words(*values):
    """A struct or array whose members each take eight bytes."""
    return (c_uint64 * len(values))(*map(number, values))


def number(value):
    if isinstance(value, ctypes.Array):
        return ctypes.addressof(value)
    return getattr(value, "value", value) or 0


class Scope:
    """A scope of guard.h: explicit if it has no level. Without the library it does nothing."""

    def __init__(self, level=None, directions=ALL):
        self.level, self.directions = level, directions
        self.guarded = hasattr(process, "guard_pop")

    def __enter__(self):
        if self.guarded and self.level is None:
            process.guard_push_explicit()
        elif self.guarded:
            process.guard_push_transfer(self.directions, self.level)

    def __exit__(self, *error):
        if self.guarded:
            process.guard_pop()
