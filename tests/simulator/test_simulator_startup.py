import ctypes
import os
import re
from pathlib import Path

import pytest
from simulator.simulated import (
    GIB,
    INVALID_DEVICE,
    INVALID_VALUE,
    NO_DEVICE,
    NOT_FOUND,
    NOT_INITIALIZED,
    NOT_SUPPORTED,
    in_child,
    simulated,
    words,
)

ENTRY_POINTS = "simulator/entry_points.inc"


@simulated()
def test_only_a_few_calls_work_before_init(cuda):
    assert cuda.result("cuDeviceGetCount", words(0)) == NOT_INITIALIZED
    assert cuda.result("cuMemAlloc_v2", words(0), 8) == NOT_INITIALIZED
    assert cuda.get("cuDriverGetVersion") >= 13000
    assert ctypes.string_at(cuda.get("cuGetErrorName", 2, at=1)) == b"CUDA_ERROR_OUT_OF_MEMORY"


@simulated()
def test_the_default_machine_has_one_device_of_16_gib(cuda):
    cuda.cuInit(0)
    assert cuda.get("cuDeviceGetCount") == 1
    assert cuda.get("cuDeviceTotalMem_v2", 0) == 16 * GIB
    assert cuda.result("cuDeviceGet", words(0), 1) == INVALID_DEVICE


@simulated(CUDASIM_DEVICES=0)
def test_with_no_device_init_fails_and_nothing_else_starts_working(cuda):
    assert cuda.result("cuInit", 0) == NO_DEVICE
    assert cuda.result("cuDeviceGetCount", words(0)) == NOT_INITIALIZED


@simulated(CUDASIM_MEMORY="lots")
def test_a_bad_setting_fails_init(cuda):
    assert cuda.result("cuInit", 0) == INVALID_VALUE


@pytest.mark.parametrize(
    ("visible", "cards"),
    [("2,0", [2, 0]), ("0,2,-1,1", [0, 2]), ("1,7,0", [1]), ("GPU-a1", [1])],
)
@simulated(CUDASIM_DEVICES=3)
def test_visible_devices_are_those_before_the_first_invalid_item(cuda, visible, cards):
    os.environ["CUDA_VISIBLE_DEVICES"] = visible
    cuda.cuInit(0)
    pci_bus = 33
    count = cuda.get("cuDeviceGetCount")
    assert [cuda.get("cuDeviceGetAttribute", pci_bus, n) - 0x10 for n in range(count)] == cards


@pytest.mark.parametrize("visible", ["", "-1", "none"])
@simulated()
def test_hiding_every_device_fails_init(cuda, visible):
    os.environ["CUDA_VISIBLE_DEVICES"] = visible
    assert cuda.result("cuInit", 0) == NO_DEVICE


@simulated()
def test_a_child_can_start_the_driver_only_if_its_parent_had_not(cuda):
    def finds_it_unusable():
        assert cuda.result("cuInit", 0) == NOT_INITIALIZED
        assert cuda.result("cuMemAlloc_v2", words(0), 8) == NOT_INITIALIZED

    in_child(cuda.start)
    cuda.start()
    in_child(finds_it_unusable)
    assert cuda.allocate(8) != 0


@simulated()
def test_every_export_is_what_a_lookup_at_its_version_gives(cuda):
    table = Path(os.environ["CUDAGUARD_BUILD"], ENTRY_POINTS).read_text()
    entries = re.findall(r"^[A-Z_]+\((\w+), \d+, (\d+)", table, re.MULTILINE)
    entries += [("cuGetProcAddress", 11030), ("cuGetProcAddress_v2", 12000)]
    assert {("cuMemAlloc_v2", "3020"), ("cuMemcpyHtoD_v2_ptds", "7000")} < set(entries)
    assert len(entries) > 400
    for symbol, since in entries:
        flags = 2 if symbol.endswith(("_ptds", "_ptsz")) else 0
        query = (symbol.partition("_")[0].encode(), int(since), flags)
        exported = ctypes.cast(cuda.dll[symbol], ctypes.c_void_p).value
        assert cuda.get("cuGetProcAddress", *query, at=1) == exported, symbol
        assert cuda.get("cuGetProcAddress_v2", *query, None, at=1) == exported, symbol


@simulated()
def test_the_two_lookups_answer_an_unknown_name_differently(cuda):
    assert cuda.get("cuGetProcAddress_v2", b"cuNothing", 13000, 0, None, at=1) == 0
    assert cuda.result("cuGetProcAddress", b"cuNothing", words(0), 13000, 0) == NOT_FOUND


@simulated()
def test_private_tables_are_not_imitated(cuda):
    cuda.start()
    assert cuda.result("cuGetExportTable", words(0), words(1, 2)) == NOT_SUPPORTED
