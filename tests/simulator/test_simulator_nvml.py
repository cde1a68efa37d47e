import ctypes
import uuid

from simulator.simulated import GIB, MIB, Library, record, simulated, words

UNINITIALIZED, INVALID_ARGUMENT, VERSION_MISMATCH = 1, 2, 25
NVML = "simulator/libnvidia-ml.so.1"


@simulated()
def test_it_works_between_init_and_shutdown_and_never_starts_the_driver(cuda):
    nvml = Library(NVML)
    assert nvml.result("nvmlDeviceGetCount_v2", words(0)) == UNINITIALIZED
    nvml.nvmlInit_v2()
    card = nvml.get("nvmlDeviceGetHandleByIndex_v2", 0, at=1)
    nvml.nvmlDeviceGetMemoryInfo(card, words(0, 0, 0))
    assert nvml.result("nvmlDeviceGetHandleByIndex_v2", 1, words(0)) == INVALID_ARGUMENT
    nvml.nvmlShutdown()
    assert nvml.result("nvmlDeviceGetCount_v2", words(0)) == UNINITIALIZED
    assert [line["api"][:4] for line in record()] == ["nvml"] * 7


@simulated(CUDASIM_DEVICES=2, CUDA_VISIBLE_DEVICES=1, CUDASIM_MEMORY=GIB)
def test_it_shows_hidden_cards_too_and_agrees_with_the_driver(cuda):
    nvml = Library(NVML)
    nvml.nvmlInit_v2()
    cuda.start()
    cuda.allocate(MIB)
    raw = ctypes.create_string_buffer(16)
    cuda.cuDeviceGetUuid_v2(raw, 0)
    card = nvml.get("nvmlDeviceGetHandleByUUID", f"GPU-{uuid.UUID(bytes=raw.raw)}".encode(), at=1)
    assert nvml.get("nvmlDeviceGetCount_v2") == 2
    assert nvml.get("nvmlDeviceGetIndex", card, at=1) == 1

    first, second = words(0, 0, 0), words(0, 0, 0, 0, 0)
    nvml.nvmlDeviceGetMemoryInfo(card, first)
    assert list(first) == [GIB, GIB - 2 * MIB, 2 * MIB]
    assert nvml.result("nvmlDeviceGetMemoryInfo_v2", card, second) == VERSION_MISMATCH
    second[0] = ctypes.sizeof(second) | 2 << 24
    nvml.nvmlDeviceGetMemoryInfo_v2(card, second)
    assert second[1:] == [GIB, 0, GIB - 2 * MIB, 2 * MIB]
