import resource

from simulator.simulated import (
    DEVICE,
    GIB,
    HOST,
    INVALID_VALUE,
    MIB,
    OUT_OF_MEMORY,
    pair,
    simulated,
    words,
)

FLOAT = 0x20
MEMORY_TYPE, IS_MANAGED, ORDINAL, RANGE_START = 2, 8, 9, 11


@simulated(CUDASIM_MEMORY=2 * MIB, CUDASIM_DEVICES=2)
def test_each_device_runs_out_at_its_own_size(cuda):
    cuda.start()
    pointer = cuda.allocate(2 * MIB)
    assert cuda.result("cuMemAlloc_v2", words(0), 1) == OUT_OF_MEMORY
    cuda.start(1)
    cuda.allocate(MIB)
    cuda.start(0)
    cuda.cuMemFree_v2(pointer)
    assert cuda.held() == 0


@simulated()
def test_sizes_that_overflow_are_refused(cuda):
    cuda.start()
    assert cuda.result("cuMemAlloc_v2", words(0), 2**64 - 1) == OUT_OF_MEMORY
    assert cuda.result("cuMemAllocPitch_v2", words(0), words(0), 2**40, 2**24, 4) == OUT_OF_MEMORY
    assert cuda.held() == 0


@simulated()
def test_only_the_start_of_a_live_allocation_can_be_freed(cuda):
    cuda.start()
    pointer = cuda.allocate(64)
    assert cuda.result("cuMemFree_v2", pointer + 8) == INVALID_VALUE
    cuda.cuMemFree_v2(pointer)
    assert cuda.result("cuMemFree_v2", pointer) == INVALID_VALUE


@simulated()
def test_allocating_and_zeroing_commit_no_host_memory(cuda):
    cuda.start()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pointer = cuda.allocate(4 * GIB)
    cuda.cuMemsetD8_v2(pointer, 7, 20000)
    cuda.cuMemsetD8_v2(pointer + 2, 0, 4 * GIB - 2)
    assert cuda.download(pointer, 20000) == b"\7\7" + bytes(19998)
    assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 < 64 * MIB


@simulated(CUDASIM_DEVICES=2)
def test_pointers_say_what_and_where_they_are(cuda):
    cuda.start(1)
    pointer = cuda.allocate(64)
    pinned, managed = cuda.get("cuMemAllocHost_v2", 64), cuda.get("cuMemAllocManaged", 64, 1)
    assert cuda.get("cuPointerGetAttribute", MEMORY_TYPE, pointer + 8) == DEVICE
    assert cuda.get("cuPointerGetAttribute", ORDINAL, pointer + 8) == 1
    assert cuda.get("cuPointerGetAttribute", RANGE_START, pointer + 8) == pointer
    assert cuda.get("cuPointerGetAttribute", MEMORY_TYPE, pinned) == HOST
    assert cuda.get("cuPointerGetAttribute", IS_MANAGED, managed) == 1
    assert cuda.result("cuPointerGetAttribute", words(0), MEMORY_TYPE, b"plain") == INVALID_VALUE
    assert cuda.held() == 2 * MIB


@simulated()
def test_pitches_arrays_and_mipmaps_hold_their_whole_size(cuda):
    cuda.start()
    pitch = cuda.get("cuMemAllocPitch_v2", words(0), 100, 3 * 4096, 4, at=1)
    assert (pitch, cuda.held()) == (512, 6 * MIB)
    cuda.cuDevicePrimaryCtxReset_v2(0)
    cuda.start()

    array = cuda.get("cuArrayCreate_v2", words(1024, 1024, pair(FLOAT, 2)))
    assert cuda.held() == 8 * MIB
    cuda.cuArrayDestroy(array)
    mipmap = cuda.get("cuMipmappedArrayCreate", words(4096, 4096, 0, pair(FLOAT, 1), 0), 3)
    assert cuda.held() == (64 + 16 + 4) * MIB
    cuda.cuMipmappedArrayDestroy(mipmap)
    assert cuda.held() == 0
