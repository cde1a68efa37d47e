import os
import socket

from simulator.simulated import (
    GIB,
    INVALID_VALUE,
    MIB,
    OUT_OF_MEMORY,
    in_child,
    on_device,
    pair,
    simulated,
    words,
)

PAGE = 2 * MIB
DESCRIPTOR = 1
ON_HOST = pair(3, 0)


def properties(location=None, handle_types=0):
    return words(pair(1, handle_types), location or on_device(0), 0, 0)


def create(cuda, **how):
    return cuda.get("cuMemCreate", PAGE, properties(**how), 0)


def map_all(cuda, *handles):
    start = cuda.get("cuMemAddressReserve", PAGE * len(handles), 0, 0, 0)
    for index, handle in enumerate(handles):
        cuda.cuMemMap(start + index * PAGE, PAGE, 0, handle, 0)
    cuda.cuMemSetAccess(start, PAGE * len(handles), words(on_device(0), 3), 1)
    return start


@simulated()
def test_only_device_handles_hold_memory(cuda):
    cuda.start()
    cuda.get("cuMemAddressReserve", 1024 * GIB, 0, 0, 0)
    create(cuda, location=ON_HOST)
    create(cuda)
    assert cuda.held() == PAGE
    assert cuda.result("cuMemCreate", words(0), MIB, properties(), 0) == INVALID_VALUE
    assert cuda.result("cuMemCreate", words(0), 16 * GIB, properties(), 0) == OUT_OF_MEMORY


@simulated()
def test_memory_lives_while_a_mapping_or_a_handle_does(cuda):
    cuda.start()
    handle = create(cuda)
    start = map_all(cuda, handle)
    cuda.cuMemRelease(handle)
    assert cuda.result("cuMemRelease", handle) == INVALID_VALUE
    assert cuda.get("cuMemRetainAllocationHandle", start + 5) == handle
    cuda.cuMemUnmap(start, PAGE)
    assert cuda.held() == PAGE
    cuda.cuMemRelease(handle)
    assert cuda.held() == 0


@simulated()
def test_a_copy_crosses_mappings_and_aliases_share_bytes(cuda):
    cuda.start()
    first, second = create(cuda), create(cuda)
    cuda.cuMemcpyHtoD_v2(map_all(cuda, first, second) + PAGE - 2, b"abcd", 4)
    assert cuda.download(map_all(cuda, second), 2) == b"cd"


@simulated()
def test_a_mapping_needs_a_free_reservation_and_then_access(cuda):
    cuda.start()
    handle = create(cuda)
    start = cuda.get("cuMemAddressReserve", PAGE, 0, 0, 0)
    assert cuda.result("cuMemMap", start + PAGE, PAGE, 0, handle, 0) == INVALID_VALUE
    cuda.cuMemMap(start, PAGE, 0, handle, 0)
    assert cuda.result("cuMemMap", start, PAGE, 0, handle, 0) == INVALID_VALUE
    assert cuda.result("cuMemcpyHtoD_v2", start, b"x", 1) == INVALID_VALUE
    assert cuda.result("cuMemUnmap", start, MIB) == INVALID_VALUE
    assert cuda.result("cuMemAddressFree", start, PAGE) == INVALID_VALUE


@simulated()
def test_an_import_of_our_own_export_is_the_same_memory(cuda):
    cuda.start()
    handle = create(cuda, handle_types=DESCRIPTOR)
    cuda.cuMemcpyHtoD_v2(map_all(cuda, handle), b"same", 4)
    file = cuda.get("cuMemExportToShareableHandle", handle, DESCRIPTOR, 0)
    imported = cuda.get("cuMemImportFromShareableHandle", file, DESCRIPTOR)
    assert cuda.download(map_all(cuda, imported), 4) == b"same"
    assert cuda.held() == PAGE


@simulated()
def test_another_process_imports_the_bytes_and_is_not_charged(cuda):
    ours, theirs = socket.socketpair()

    def export():
        cuda.start()
        handle = create(cuda, handle_types=DESCRIPTOR)
        file = cuda.get("cuMemExportToShareableHandle", handle, DESCRIPTOR, 0)
        cuda.cuMemcpyHtoD_v2(map_all(cuda, handle), b"sent", 4)
        socket.send_fds(theirs, [b"."], [file])

    in_child(export)
    (file,) = socket.recv_fds(ours, 1, 1)[1]
    cuda.start()
    imported = cuda.get("cuMemImportFromShareableHandle", file, DESCRIPTOR)
    os.close(file)
    assert cuda.download(map_all(cuda, imported), 4) == b"sent"
    assert cuda.held() == 0
