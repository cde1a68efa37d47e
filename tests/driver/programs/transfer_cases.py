"""Runs the cases of transfer_table.py, and says what became of each."""

import contextlib
import io
import os
import pickle
import tempfile

import cudaguard
import numpy as np
from transfer_table import cases_of


def prepare_jax():
    import jax

    gpu1, h = jax.devices()[:2][-1], np.arange(4, dtype="f4")
    on_gpu1 = jax.sharding.SingleDeviceSharding(gpu1)
    jitted = jax.jit(lambda a: a)
    while True:
        # Anew each time, as JAX's own guard misses this copy once the function has been called.
        jitted_on_gpu1 = jax.jit(lambda a: a, in_shardings=on_gpu1)
        x = jax.device_put(h)
        yield locals(), lambda x=x: [jax.device_get(x).tolist(), h.tolist()]


def prepare_torch():
    import torch

    while True:
        h, file, saved = torch.arange(4.0), io.BytesIO(), io.BytesIO()
        x, y, model = h.cuda(), h.cuda(min(torch.cuda.device_count() - 1, 1)), torch.nn.PReLU()
        torch.save(x, saved)
        saved.seek(0)
        yield locals(), lambda x=x, h=h: [x.tolist(), h.tolist()]


def prepare_cupy():
    import cupy

    while True:
        h, gpu1 = np.arange(4, dtype="f4"), cupy.cuda.Device(cupy.cuda.runtime.getDeviceCount() - 1)
        with gpu1:
            y = cupy.asarray(h)
        x = cupy.asarray(h)
        yield locals(), lambda x=x, h=h: [x.tolist(), h.tolist()]


def prepare_numba():
    from numba import cuda

    while True:
        h = np.arange(4, dtype="f4")
        with cuda.gpus[len(cuda.gpus) - 1]:
            y = cuda.to_device(h)
        x = cuda.to_device(h)
        yield locals(), lambda x=x, h=h: [x.copy_to_host().tolist(), h.tolist()]


def outcome_of(case, names):
    """`refused`, `logged` or `allowed`, by cudaguard or by JAX's own guard."""
    before = {found.id: found.count for found in cudaguard.findings()}
    with tempfile.TemporaryFile() as said, contextlib.redirect_stdout(io.StringIO()):
        standard_error = os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            exec(compile(case, "case", "exec"), {"np": np, "pickle": pickle, **names})
            error = ""
        except Exception as raised:
            error = str(raised).lower().replace("_", " ")
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        said.seek(0)
        logged_by_jax = b"guard_lib" in said.read()
    new = [found for found in cudaguard.findings() if found.count != before.get(found.id)]
    assert all(found.site.file == "case" for found in new), (case, new)
    if any(words in error for words in ("not permitted", "disallowed", "cudaguard refused")):
        return "refused"
    return error or ("logged" if new or logged_by_jax else "allowed")


def run_cases(name, nests, scopes, has_peer):
    """For each nest of (direction or None, level), the outcome of every case inside it."""
    prepared, results = globals()[f"prepare_{name}"](), []
    for nest in nests:
        results.append({})
        for case, _, _ in cases_of(name, has_peer):
            with scopes.transfer_guard("allow"):
                names, read_both_sides = next(prepared)
            with contextlib.ExitStack() as stack:
                for direction, level in nest:
                    function = f"transfer_guard_{direction}" if direction else "transfer_guard"
                    stack.enter_context(getattr(scopes, function)(level))
                results[-1][case] = outcome_of(case, names)
            with scopes.transfer_guard("allow"):
                assert read_both_sides() == [[0, 1, 2, 3]] * 2, case
    return results
