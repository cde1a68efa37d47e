"""The guard against PyTorch's own check for waits, on PyTorch's own samples of its operators."""

import re
from collections import defaultdict

from harness import environments

# The copies of NVIDIA's libraries and of MAGMA are not PyTorch's, so its check cannot flag them.
FOREIGN = re.compile(r"/libcu(?!da)[^/]*$|^magma")
EXPLICIT = {"to"}


def is_pytorchs_copy(finding):
    names = (name or "" for f in finding["native"] for name in (f["module"], f["function"]))
    return not any(map(FOREIGN.search, names))


def with_empty_kernels(compiled, stack):
    """PyTorch opens NVRTC by name, so this takes the name, and depends on the real file's path."""
    (real,) = environments.frameworks(stack).parents[1].glob("lib/*/*/nvidia/*/lib/libnvrtc.so.13")
    options = ("empty_kernels.c", "-shared", f'-DREAL_NVRTC="{real}"')
    by_path = compiled(*options, f"-Wl,-soname={real}", output="by_path.so")
    linking = "-Wl,-soname=libnvrtc.so.13,--default-symver,--no-as-needed"
    return compiled(*options, linking, by_path)


def test_no_operator_is_refused_that_pytorch_accepts_and_no_copy_is_missed(
    framework, stack, simulated, compiled
):
    operators = framework("torch", "\nimport operators", stack)
    if simulated:
        operators.preloads.append(with_empty_kernels(compiled, stack))
    # PyTorch would keep the empty kernels in the user's own cache.
    run = operators.guarded(3, log=True, CUDASIM_RECORD=None, USE_PYTORCH_KERNEL_CACHE=0)
    names = defaultdict(set)
    for name, outcomes in run.value.items():
        for outcome in outcomes:
            names[outcome.partition(":")[0]].add(name)
    print({outcome: len(its) for outcome, its in names.items()}, "of", len(run.value))
    print({name: run.value[name][-1] for name in sorted(names["failed"])})

    assert names["only refused"] == set()
    # Indices on the host are uploaded without a wait, but they are the program's, and hidden.
    assert names["host operand"] <= {"index_put", "__getitem__"}
    passed = [found for found in run.findings("transfer") if found["action"] == "logged"]
    missed = {found["site"]["file"] for found in passed if is_pytorchs_copy(found)}
    assert missed <= EXPLICIT
    assert {"item", "nonzero", "masked_select", "equal"} <= names["both"]
    assert {"add", "_chunk_cat", "cat"} <= names["neither"]
    assert len(names["both"] | names["neither"]) >= 590
