import ctypes

import pytest
from simulator.simulated import INVALID_VALUE, UNIFIED, copy_3d, pair, record, simulated, words

DATA = bytes(range(24))
IN_STREAM_ORDER = (1, 0, 0)  # a CUmemcpyAttributes


def plane(target, source):
    def end(address):
        return (0, 0, UNIFIED, 0, address, 0, 6)

    return words(*end(source), *end(target), 6, 4)


def operation(target, source):
    return words(1, source, 0, 0, 0, 1, target, 0, 0, 0, 4, 3, 2, pair(1, 0))


def batch(target, source):
    halves = words(target, target + 12), words(source, source + 12), words(12, 12)
    return (*halves, 2, words(*IN_STREAM_ORDER), words(0), 1)


# The arguments of each form, up to its stream, that copy DATA within the device.
FORMS = {
    "cuMemcpy": lambda to, source: (to, source, 24),
    "cuMemcpyAsync": lambda to, source: (to, source, 24),
    "cuMemcpyDtoD_v2": lambda to, source: (to, source, 24),
    "cuMemcpyDtoDAsync_v2": lambda to, source: (to, source, 24),
    "cuMemcpyPeer": lambda to, source: (to, None, source, None, 24),
    "cuMemcpyPeerAsync": lambda to, source: (to, None, source, None, 24),
    "cuMemcpy2D_v2": lambda to, source: (plane(to, source),),
    "cuMemcpy2DUnaligned_v2": lambda to, source: (plane(to, source),),
    "cuMemcpy2DAsync_v2": lambda to, source: (plane(to, source),),
    "cuMemcpy3D_v2": lambda to, source: (copy_3d(to, source, 4, 3, 2),),
    "cuMemcpy3DAsync_v2": lambda to, source: (copy_3d(to, source, 4, 3, 2),),
    "cuMemcpy3DPeer": lambda to, source: (copy_3d(to, source, 4, 3, 2),),
    "cuMemcpy3DPeerAsync": lambda to, source: (copy_3d(to, source, 4, 3, 2),),
    "cuMemcpyBatchAsync": lambda to, source: (*batch(to, source), None),
    "cuMemcpyBatchAsync_v2": batch,
    "cuMemcpy3DBatchAsync": lambda to, source: (1, operation(to, source), None, 0),
    "cuMemcpy3DBatchAsync_v2": lambda to, source: (1, operation(to, source), 0),
    "cuMemcpyWithAttributesAsync": lambda to, source: (to, source, 24, words(*IN_STREAM_ORDER)),
    "cuMemcpy3DWithAttributesAsync": lambda to, source: (operation(to, source), 0),
}


@pytest.mark.parametrize("form", FORMS)
@simulated()
def test_every_form_moves_the_bytes_or_none_of_them(cuda, form):
    cuda.start()
    source = cuda.upload(DATA)
    stream, suffix = ([cuda.stream()], "_ptsz") if "Async" in form else ([], "_ptds")
    for symbol in (form, form + suffix):
        target, short = cuda.allocate(24), cuda.allocate(23)
        cuda.call(symbol, *FORMS[form](target, source), *stream)
        assert (record()[-1]["api"], record()[-1]["bytes"]) == (symbol, 24)
        assert cuda.download(target, 24) == DATA
        assert cuda.result(symbol, *FORMS[form](short, source), *stream) == INVALID_VALUE
        assert cuda.download(short, 23) == bytes(23)


@simulated()
def test_a_copy_must_name_the_right_kinds_of_live_memory(cuda):
    cuda.start()
    pointer, host = cuda.allocate(8), ctypes.create_string_buffer(8)
    assert cuda.result("cuMemcpyHtoD_v2", host, host, 8) == INVALID_VALUE
    assert cuda.result("cuMemcpyDtoH_v2", pointer, pointer, 8) == INVALID_VALUE
    assert cuda.result("cuMemcpyHtoD_v2", pointer, None, 8) == INVALID_VALUE
    cuda.cuMemFree_v2(pointer)
    assert cuda.result("cuMemcpyDtoH_v2", host, pointer, 8) == INVALID_VALUE


@simulated()
def test_bytes_pass_through_arrays(cuda):
    cuda.start()
    first, second = (cuda.get("cuArrayCreate_v2", words(24, 0, pair(1, 1))) for _ in range(2))
    host = ctypes.create_string_buffer(8)
    cuda.cuMemcpyHtoA_v2(first, 0, DATA, 24)
    cuda.cuMemcpyAtoA_v2(second, 2, first, 10, 8)
    cuda.cuMemcpyAtoH_v2(host, second, 2, 8)
    assert host.raw == DATA[10:18]
    assert cuda.result("cuMemcpyHtoA_v2", first, 1, DATA, 24) == INVALID_VALUE


@simulated()
def test_a_fill_leaves_the_padding_of_its_rows(cuda):
    cuda.start()
    pointer = cuda.upload(b"........")
    cuda.cuMemsetD2D16_v2(pointer, 4, 0x6261, 1, 2)
    assert cuda.download(pointer, 8) == b"ab..ab.."
