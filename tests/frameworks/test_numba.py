"""The CUDA build of Numba."""

import subprocess

import pytest
from harness.cache import ROOT


def test_a_hidden_copy_is_refused_at_its_line_and_the_program_goes_on(framework):
    reads = framework(
        "numba",
        """
        import numpy as np
        from numba import cuda
        values = cuda.to_device(np.arange(4.0))
        try:
            hidden = float(values[2])  # hidden
        except Exception as error:
            hidden = "NOT_PERMITTED" in str(error)
        show([hidden, values.copy_to_host().tolist()])
        """,
    )
    assert reads.unguarded().value == [2.0, [0, 1, 2, 3]]
    run = reads.guarded(GUARD_TRANSFER="disallow")
    assert run.value == [True, [0, 1, 2, 3]]
    run.assert_reached(cuMemcpyDtoH=1)
    assert f"at main.py:{reads.line('# hidden')} in <module>\n" in run.err
    assert "fix: fetch it explicitly (.copy_to_host())" in run.err


def test_a_deferred_context_runs_a_kernel(framework):
    kernel = framework(
        "numba",
        """
        import numpy as np
        from numba import cuda
        @cuda.jit
        def double(values):
            values[cuda.grid(1)] *= 2
        values = cuda.to_device(np.arange(4.0))
        double[1, 4](values)
        show(values.copy_to_host().tolist())
        """,
    )
    run = kernel.guarded(GUARD_CONTEXT="defer")
    assert run.value == kernel.unguarded().value
    run.assert_contexts(0)


@pytest.mark.installs
def test_the_demo_shows_all_three_guards():
    demo = subprocess.run(ROOT / "examples/demo", capture_output=True, text=True, check=True)
    assert "refused an implicit device-to-host transfer of 4 B on GPU 0\n" in demo.stderr
    assert " in peek\n" in demo.stderr
    assert "refused an allocation of 2 GiB on GPU 0\n" in demo.stderr
    assert "deferred a context on GPU 0\n" in demo.stderr
    assert "needs it now" not in demo.stderr
    if "simulator" in demo.stdout:
        assert "created: 0; without the guard: 1." in demo.stdout
