"""Each framework's transfers. `x` is an array on GPU 0, `y` one on GPU 1, `h` one on the host."""

UP, ACROSS, DOWN = "host_to_device", "device_to_device", "device_to_host"

# By direction: the explicit cases, then the implicit ones.
CASES = {
    "jax": {
        UP: (["jax.device_put(h)"], ["jitted(h)", "jax.numpy.ones(4)"]),
        ACROSS: (["jax.device_put(x, gpu1)"], ["jitted_on_gpu1(x)"]),
        DOWN: (
            ["jax.device_get(x)"],
            [
                "np.asarray(x)",
                "x.copy_to_host_async()",
                "np.add(x, 1)",
                "str(x)",
                "pickle.dumps(x)",
            ],
        ),
    },
    "torch": {
        UP: (
            ["h.to('cuda')", "h.cuda()", "x.copy_(h)", "model.to('cuda')", "torch.load(saved)"],
            ["torch.tensor([1.0], device='cuda')", "x[[0, 1]]", "x[:] = h"],
        ),
        ACROSS: (["x.to('cuda:1')", "y.copy_(x)"], ["y[:] = x"]),
        DOWN: (
            ["x.cpu()", "h.copy_(x)", "torch.save(x, file)"],
            [
                *("x[0].item()", "bool(x[0])", "float(x[0])", "x.tolist()", "print(x)"),
                *("pickle.dumps(x)", "x.nonzero()"),
            ],
        ),
    },
    "cupy": {
        UP: (["cupy.asarray(h)", "x.set(h)"], ["cupy.array(h)", "x[[0, 1]]"]),
        ACROSS: (["with gpu1: cupy.asarray(x)"], ["with gpu1: cupy.copyto(y, x)"]),
        DOWN: (
            ["cupy.asnumpy(x)", "x.get()"],
            [
                "x[0].item()",
                "bool(x[0])",
                "float(x[0])",
                "x.tolist()",
                "print(x)",
                "pickle.dumps(x)",
            ],
        ),
    },
    "numba": {
        UP: (["cuda.to_device(h)", "x.copy_to_device(h)"], ["x[:] = h"]),
        ACROSS: (["y.copy_to_device(x)"], []),
        DOWN: (["x.copy_to_host()"], ["x[0]", "np.asarray(x)", "np.add(x, 1)"]),
    },
}


def cases_of(name, has_peer=True):
    """Yields each case with its direction and whether it is explicit."""
    for direction, lists in CASES[name].items():
        if direction == ACROSS and not has_peer:
            continue
        for cases, is_explicit in zip(lists, (True, False), strict=True):
            yield from ((case, direction, is_explicit) for case in cases)
