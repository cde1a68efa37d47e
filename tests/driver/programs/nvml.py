"""NVML through ctypes, for test scripts."""

import ctypes

from driver import ask, ok, words

nvml = ctypes.CDLL("libnvidia-ml.so.1")
ok(nvml.nvmlInit_v2())


def card_sizes(index=0):
    """Total, free and used, as both versions of the query give them."""
    card = ctypes.c_uint64()
    ok(nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(card)))
    first, second = words(0, 0, 0), words(40 | 2 << 24, 0, 0, 0, 0)
    for _ in range(100):  # on a real card, other processes change the free size meanwhile
        ok(nvml.nvmlDeviceGetMemoryInfo(card, first))
        ok(nvml.nvmlDeviceGetMemoryInfo_v2(card, second))
        if first[0] == second[1] and first[1] == second[3]:
            return list(first)
    raise AssertionError(f"the versions disagree: {list(first)}, {list(second)}")


def card_count():
    return ask(nvml.nvmlDeviceGetCount_v2).value
