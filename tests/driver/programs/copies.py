"""One 64-byte copy in every form that the driver has, by the name of its function."""

from driver import ask, c_uint64, cu, number, words

HOST, DEVICE, ARRAY, UNIFIED = 1, 2, 3, 4
SIZE = 64


def make_array():
    unsigned_bytes, channels = 1, 1
    return ask(cu.cuArrayCreate_v2, words(SIZE, 0, unsigned_bytes | channels << 32))


def end(kind, place):
    """The host, device and array members of one end of a shaped copy."""
    return [place if kind in kinds else 0 for kinds in ([HOST], [DEVICE, UNIFIED], [ARRAY])]


def plane(to_kind, to, from_kind, source):
    half = lambda kind, place: [0, 0, kind, *end(kind, place), SIZE]  # noqa: E731
    return words(*half(from_kind, source), *half(to_kind, to), SIZE, 1)


def box(to_kind, to, from_kind, source, to_context=0, from_context=0):
    def half(kind, place, context):
        return [0, 0, 0, 0, kind, *end(kind, place), context, SIZE, 1]

    return words(*half(from_kind, source, from_context), *half(to_kind, to, to_context), SIZE, 1, 1)


def batch_box(to, source):
    pointer, in_stream_order = 1, 1
    return words(pointer, source, 0, 0, 0, pointer, to, 0, 0, 0, SIZE, 1, 1, in_stream_order)


def inferring(to, source, stream):
    """The forms that work the direction out from the pointers."""
    to, source = c_uint64(number(to)), c_uint64(number(source))
    attributes = words(1, 0, 0)
    batch = (words(to), words(source), words(SIZE), 1, attributes, words(0), c_uint64(1))
    return {
        "cuMemcpy": (to, source, SIZE),
        "cuMemcpyAsync": (to, source, SIZE, stream),
        "cuMemcpy2D_v2": (plane(UNIFIED, to, UNIFIED, source),),
        "cuMemcpy3D_v2": (box(UNIFIED, to, UNIFIED, source),),
        "cuMemcpyBatchAsync": (*batch, words(0), stream),
        "cuMemcpyBatchAsync_v2": (*batch, stream),
        "cuMemcpy3DBatchAsync": (1, batch_box(to, source), words(0), 0, stream),
        "cuMemcpy3DBatchAsync_v2": (1, batch_box(to, source), 0, stream),
        "cuMemcpyWithAttributesAsync": (to, source, SIZE, attributes, stream),
        "cuMemcpy3DWithAttributesAsync": (batch_box(to, source), 0, stream),
    }


def shaped(ends, stream):
    return {
        "cuMemcpy2DUnaligned_v2": (plane(*ends),),
        "cuMemcpy2DAsync_v2": (plane(*ends), stream),
        "cuMemcpy3DAsync_v2": (box(*ends), stream),
    }


def uploads(to, source, stream):
    array = make_array()
    return {
        "cuMemcpyHtoD_v2": (to, source, SIZE),
        "cuMemcpyHtoDAsync_v2": (to, source, SIZE, stream),
        "cuMemcpyHtoA_v2": (array, 0, source, SIZE),
        "cuMemcpyHtoAAsync_v2": (array, 0, source, SIZE, stream),
        **shaped((DEVICE, to, HOST, source), stream),
        **inferring(to, source, stream),
    }


def downloads(to, source, stream):
    array = make_array()
    return {
        "cuMemcpyDtoH_v2": (to, source, SIZE),
        "cuMemcpyDtoHAsync_v2": (to, source, SIZE, stream),
        "cuMemcpyAtoH_v2": (to, array, 0, SIZE),
        "cuMemcpyAtoHAsync_v2": (to, array, 0, SIZE, stream),
        **shaped((HOST, to, DEVICE, source), stream),
        **inferring(to, source, stream),
    }


def on_devices(to, to_context, source, from_context, stream):
    peer = (to, to_context, source, from_context, SIZE)
    peer_box = box(DEVICE, to, DEVICE, source, to_context, from_context)
    return {
        "cuMemcpyDtoD_v2": (to, source, SIZE),
        "cuMemcpyDtoDAsync_v2": (to, source, SIZE, stream),
        "cuMemcpyPeer": peer,
        "cuMemcpyPeerAsync": (*peer, stream),
        "cuMemcpy3DPeer": (peer_box,),
        "cuMemcpy3DPeerAsync": (peer_box, stream),
        **shaped((DEVICE, to, DEVICE, source), stream),
        **inferring(to, source, stream),
    }


def with_per_thread_forms(forms):
    """Yields each form that this driver has, as its name, its function and its arguments."""
    for name, arguments in forms.items():
        for symbol in (name, name + ("_ptsz" if "Async" in name else "_ptds")):
            if hasattr(cu, symbol):
                yield symbol, getattr(cu, symbol), arguments
