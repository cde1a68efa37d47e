"""Runs PyTorch's own operator samples under its check for waits and under ours."""

import contextlib
import itertools
import sys
import types
import unittest
import warnings

import cudaguard
import torch
from outcomes import show
from torch.utils._pytree import tree_leaves

# The samples' module imports this for a base class that we do not use, and GPU machines lack it.
sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

SAMPLES = int(sys.argv[1])


@contextlib.contextmanager
def pytorchs_check():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def as_the_programs(function, name):
    """Some entries are small functions in PyTorch's test package, which stand for a user's."""
    if "torch/testing" not in getattr(getattr(function, "__code__", None), "co_filename", ""):
        return function
    code = function.__code__.replace(co_filename=name)
    return types.FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )


def raises(scope, text, call):
    try:
        with scope:
            call()
    except Exception as error:
        if text not in str(error).lower():
            raise
        return True
    return False


def has_host_operand(sample):
    operands = tree_leaves([sample.input, sample.args, sample.kwargs])
    return any(torch.is_tensor(each) and each.is_cpu and each.dim() > 0 for each in operands)


def outcomes_of(info, name):
    supported = sorted(info.supported_dtypes("cuda"), key=str)
    dtype = torch.float32 if torch.float32 in supported else supported[0]
    statement = compile("op(sample.input, *sample.args, **sample.kwargs)", name, "eval")
    for sample in itertools.islice(info.sample_inputs("cuda", dtype), SAMPLES):

        def call(sample=sample):
            eval(statement, {"op": as_the_programs(info.op, name), "sample": sample})

        is_flagged = raises(pytorchs_check(), "synchronizing", call)
        if raises(cudaguard.transfer_guard("disallow"), "not permitted", call):
            yield (
                "both"
                if is_flagged
                else "host operand"
                if has_host_operand(sample)
                else "only refused"
            )
        elif is_flagged:
            # This names each of its copies in the log.
            with cudaguard.transfer_guard("log_explicit"):
                call()
            yield "only flagged"
        else:
            yield "neither"


warnings.simplefilter("ignore")
results = {}
for info in op_db:
    name = info.full_name
    # NVRTC takes longer to compile these few elementwise kernels than all the rest take to run.
    if "_polynomial_" in name:
        continue
    print(name, file=sys.stderr, flush=True)  # for whoever finds it hanging
    results[name] = []
    try:
        results[name].extend(outcomes_of(info, name))
    except Exception as error:
        results[name].append(f"failed: {str(error)[:200]}")
show(results)
