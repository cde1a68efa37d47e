"""Every way to get device memory. Each takes a size and returns the result and how to free it."""

from driver import MiB, ask, byref, c_size_t, c_uint64, cu, ok, words

PINNED = DEVICE = 1
HOST = 2
RELEASE_THRESHOLD = 4
BYTES = 1 | 1 << 32  # one channel of unsigned bytes


def location(kind=DEVICE, device=0):
    return kind | device << 32


def properties(kind=DEVICE, device=0):
    """Serves for a pool and for physical memory."""
    return words(PINNED, location(kind, device), *[0] * 10)


def attempt(allocate, arguments, free):
    handle = c_uint64()
    return allocate(byref(handle), *arguments), lambda: ok(free(handle))


def plain(size):
    return attempt(cu.cuMemAlloc_v2, [c_size_t(size)], cu.cuMemFree_v2)


def pitched(size):
    arguments = [words(0), c_size_t(MiB), c_size_t(size // MiB), 4]
    return attempt(cu.cuMemAllocPitch_v2, arguments, cu.cuMemFree_v2)


def ordered(size):
    return attempt(cu.cuMemAllocAsync, [c_size_t(size), None], lambda a: cu.cuMemFreeAsync(a, None))


def ordered_per_thread(size):
    return attempt(cu.cuMemAllocAsync_ptsz, [c_size_t(size), None], cu.cuMemFree_v2)


def from_pool(pool, size):
    arguments = [c_size_t(size), pool, None]
    return attempt(cu.cuMemAllocFromPoolAsync, arguments, lambda a: cu.cuMemFreeAsync(a, None))


def keep_idle_memory(pool=None):
    """Has a pool, or else the default one, keep all that it has had. Returns the pool."""
    pool = pool or ask(cu.cuDeviceGetDefaultMemPool, 0)
    ok(cu.cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, words(2**63)))
    return pool


def default_pool(size):
    return from_pool(ask(cu.cuDeviceGetDefaultMemPool, 0), size)


def own_pool(size):
    """The pool is destroyed at once, and lives on until the allocation is freed."""
    pool = ask(cu.cuMemPoolCreate, properties())
    outcome = from_pool(pool, size)
    ok(cu.cuMemPoolDestroy(pool))
    return outcome


def physical(size):
    return attempt(cu.cuMemCreate, [c_size_t(size), properties(), c_uint64(0)], cu.cuMemRelease)


def map_somewhere(handle, size):
    size, zero = c_size_t(size), c_uint64(0)
    address = ask(cu.cuMemAddressReserve, size, zero, zero, zero)
    ok(cu.cuMemMap(address, size, zero, handle, zero))
    return address


def mapped(size):
    """The handle is released at once, and the mapping keeps the memory."""
    handle = c_uint64()
    if result := cu.cuMemCreate(byref(handle), c_size_t(size), properties(), c_uint64(0)):
        return result, None
    address = map_somewhere(handle, size)
    ok(cu.cuMemRelease(handle))
    return 0, lambda: ok(cu.cuMemUnmap(address, c_size_t(size)))


def array(size):
    return attempt(cu.cuArrayCreate_v2, [words(8192, size // 8192, BYTES)], cu.cuArrayDestroy)


def volume(size):
    shape = words(1024, 1024, size // MiB, BYTES, 0)
    return attempt(cu.cuArray3DCreate_v2, [shape], cu.cuArrayDestroy)


def mipmap(size):
    shape = words(1024, 1024, size // MiB, BYTES, 0)
    return attempt(cu.cuMipmappedArrayCreate, [shape, 1], cu.cuMipmappedArrayDestroy)


def capture(work):
    """A graph of what `work(stream)` does, and a stream for it."""
    stream, graph = ask(cu.cuStreamCreate, 1), c_uint64()
    ok(cu.cuStreamBeginCapture_v2(stream, 2))
    work(stream)
    ok(cu.cuStreamEndCapture(stream, byref(graph)))
    return graph, stream


def captured(work):
    """The same, instantiated."""
    graph, stream = capture(work)
    return ask(cu.cuGraphInstantiateWithFlags, graph, c_uint64(0)), stream


def taking(size, frees=True):
    """Work to capture."""

    def work(stream):
        address = ask(cu.cuMemAllocAsync, c_size_t(size), stream)
        ok(cu.cuMemFreeAsync(address, stream) if frees else 0)

    return work


def graph_to_launch(size):
    address = c_uint64()
    instance, stream = captured(lambda s: ok(cu.cuMemAllocAsync(byref(address), c_size_t(size), s)))
    return lambda: (cu.cuGraphLaunch(instance, stream), lambda: ok(cu.cuMemFree_v2(address)))


def graph(size):
    return graph_to_launch(size)()


ALL = [plain, pitched, ordered, ordered_per_thread, default_pool, own_pool, physical, mapped]
ALL += [array, volume, mipmap, graph]
