"""A framework's own copies are internal, and the program's keep their intent through wrappers."""

import shutil
import subprocess
from pathlib import Path

import pytest


def assert_each_is_as_expected(cases, least):
    assert cases.unguarded().value == {}
    run = cases.guarded()
    assert len(run.value) >= least
    assert {name: whose for name, (_, whose) in run.value.items()} == {
        name: expected for name, (expected, _) in run.value.items()
    }
    assert "logged rather than refused" not in run.err
    return run


def test_pytorch(framework, stack):
    run = assert_each_is_as_expected(framework("torch", "\nimport whose_copy_torch", stack), 70)

    def fix_for(site):
        return run.err.partition(site)[2].partition("fix: ")[2].partition("\n")[0]

    assert fix_for("at h.type_as(x):1").startswith("write .to(other)")
    assert fix_for("at x.nonzero():1").startswith("keep the shape fixed")
    assert "fix: use an optimizer with fused=True" in run.err


def test_cupy(framework):
    source = """
        import cupy, numpy
        from whose_copy import *
        x, h = cupy.zeros(4), numpy.zeros(4)
        class Subclass(cupy.ndarray):
            def get(self): return super().get()
        CASES.update({
            "a table of pointers": ("internal", lambda: lambda: cupy.stack([x] * 20)),
            "the program's indices": ("implicit", lambda: lambda: cupy.take(x, [1])),
            "an override": ("explicit", lambda: x.view(type=Subclass).get),
        })
        show(judge_all())
    """
    assert_each_is_as_expected(framework("cupy", source), 3)


def test_numba(framework):
    source = """
        from numba import cuda
        from numba.cuda.random import create_xoroshiro128p_states as states
        from whose_copy import *
        CASES["random states"] = "internal", lambda: lambda: states(4, seed=1)
        CASES["fetching them"] = "explicit", lambda: states(4, seed=1).copy_to_host
        show(judge_all())
    """
    assert_each_is_as_expected(framework("numba", source), 2)


def test_the_constants_of_a_jitted_function_are_jaxs_own(framework, stack):
    source = """
        import jax, numpy as np
        table, x = np.arange(100_000, dtype="f"), jax.device_put(np.ones(4, "f"))
        function = jax.jit(lambda a: a.sum() + table)
        function(x), function(x)
        try:
            function(np.ones(4, "f"))  # an argument
        except jax.errors.JaxRuntimeError:
            show("refused")
    """
    constants = framework("jax", source, stack)
    assert constants.unguarded().out == ""
    run = constants.guarded(GUARD_TRANSFER="disallow", log=True)
    (finding,) = run.findings()
    assert (run.value, finding["site"]["line"]) == ("refused", constants.line("# an argument"))


@pytest.mark.simulator
def test_a_stripped_interpreter_changes_nothing(framework, tmp_path):
    """Distributions strip theirs. CuPy pickles an array by calling `get` through the C API."""
    source = """
        import cupy, pickle
        from whose_copy import *
        x = cupy.zeros(4)
        CASES["pickle"] = "implicit", lambda: lambda: pickle.dumps(x)
        CASES["get"] = "explicit", lambda: x.get
        show(judge_all())
    """
    cases = framework("cupy", source)
    python, copy = Path(cases.command[0]), tmp_path / "stripped"
    (copy / "bin").mkdir(parents=True)
    (copy / "lib").symlink_to(python.parents[1] / "lib")
    shutil.copy(python.parents[1] / "pyvenv.cfg", copy)
    subprocess.run(["strip", python.resolve(), "-o", copy / "bin/python"], check=True)
    cases.command[0] = copy / "bin/python"
    assert_each_is_as_expected(cases, 2)
