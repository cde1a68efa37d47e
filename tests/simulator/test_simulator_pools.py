from simulator.simulated import GIB, INVALID_VALUE, MIB, OUT_OF_MEMORY, on_device, simulated, words

THRESHOLD, RESERVED, RESERVED_HIGH, USED = 4, 5, 6, 7


def attribute(cuda, pool, name):
    return cuda.get("cuMemPoolGetAttribute", pool, name, at=2)


def new_pool(cuda, most=0):
    return cuda.get("cuMemPoolCreate", words(1, on_device(0), 0, most, *[0] * 7))


@simulated()
def test_a_pool_grows_in_steps_and_shrinks_at_a_synchronisation(cuda):
    cuda.start()
    pool = cuda.get("cuDeviceGetDefaultMemPool", 0)
    cuda.get("cuMemAllocAsync", 1024, None)
    assert cuda.held() == 32 * MIB
    large = cuda.get("cuMemAllocAsync_ptsz", 32 * MIB, None)
    assert attribute(cuda, pool, USED) == 32 * MIB + 1024
    cuda.cuMemFreeAsync(large, None)
    assert cuda.held() == attribute(cuda, pool, RESERVED) == 64 * MIB
    cuda.cuStreamSynchronize(None)
    assert (cuda.held(), attribute(cuda, pool, RESERVED_HIGH)) == (32 * MIB, 64 * MIB)


@simulated()
def test_memory_under_the_threshold_is_kept_until_a_trim(cuda):
    cuda.start()
    pool = new_pool(cuda)
    cuda.cuMemPoolSetAttribute(pool, THRESHOLD, words(64 * MIB))
    cuda.cuMemFreeAsync(cuda.get("cuMemAllocFromPoolAsync", GIB, pool, None), None)
    cuda.cuCtxSynchronize()
    assert cuda.held() == 64 * MIB
    cuda.cuMemPoolTrimTo(pool, 0)
    assert cuda.held() == 0


@simulated(CUDASIM_MEMORY=GIB)
def test_a_pool_is_bounded_by_its_maximum_and_by_the_device(cuda):
    cuda.start()
    assert cuda.result("cuMemAllocAsync", words(0), GIB + 1, None) == OUT_OF_MEMORY
    cuda.cuDeviceSetMemPool(0, new_pool(cuda, most=64 * MIB))
    cuda.get("cuMemAllocAsync", 64 * MIB, None)
    assert cuda.result("cuMemAllocAsync", words(0), 1, None) == OUT_OF_MEMORY


@simulated()
def test_an_allocation_outlives_its_pool_and_its_context(cuda):
    cuda.start()
    pool = new_pool(cuda)
    pointer = cuda.get("cuMemAllocFromPoolAsync", MIB, pool, None)
    larger = cuda.get("cuMemAllocFromPoolAsync", 32 * MIB, pool, None)
    cuda.cuMemPoolDestroy(pool)
    cuda.cuDevicePrimaryCtxReset_v2(0)
    cuda.start()
    cuda.cuMemFree_v2(larger)
    assert cuda.held() == 32 * MIB
    cuda.cuMemFree_v2(pointer)
    assert cuda.held() == 0


@simulated()
def test_the_default_pool_cannot_be_destroyed(cuda):
    cuda.start()
    pool = cuda.get("cuDeviceGetDefaultMemPool", 0)
    assert cuda.result("cuMemPoolDestroy", pool) == INVALID_VALUE
