"""The numbers of a GPU leg, which the simulator does not compute."""

import importlib.util
import shutil

import pytest
from harness.cache import ROOT
from harness.sessions import project_with

BODIES = {
    "jax": """
        import jax, jax.numpy as jnp, numpy as np
        def test_it(guard_device):
            result = jax.jit(jax.vmap(lambda row: row @ row))(jnp.arange(6.0).reshape(3, 2))
            assert result.device.platform == guard_device
            np.testing.assert_allclose(result, [1, 13, 41])
    """,
    "torch": """
        import torch
        def test_it(guard_device):
            rows = torch.arange(6.0).reshape(3, 2).requires_grad_()
            (rows @ rows.T).trace().backward()
            assert rows.grad.is_cuda == (guard_device == "gpu")
            assert rows.grad.tolist() == [[0, 2], [4, 6], [8, 10]]
    """,
}


@pytest.fixture
def assert_four_legs_pass(computes):
    def check(project, *arguments):
        session = project.run(*arguments, status=0 if computes else None)
        assert len(session.outcomes) == 4
        for test, outcome in session.outcomes.items():
            is_excused = not computes and "gpu" in test and outcome == "failure"
            assert outcome == "passed" or (is_excused and "AssertionError" in session.out)

    return check


@pytest.mark.parametrize("name", BODIES)
def test_one_body_computes_the_same_on_both_devices(framework, name, assert_four_legs_pass):
    project = project_with(framework, name)
    for module in ("test_a.py", "test_b.py"):  # so that a CPU leg also follows a GPU leg
        project.write(module, BODIES[name].replace("test_it", module.removesuffix(".py")))
    assert_four_legs_pass(project, "--guard-device=both")


def test_the_example_computes_the_same_on_both_devices(framework, assert_four_legs_pass):
    if importlib.util.find_spec("diffrax") is None:
        pytest.skip("diffrax is not installed")
    project = project_with(framework, "jax")
    shutil.copytree(ROOT / "examples/both_devices", project.folder, dirs_exist_ok=True)
    assert_four_legs_pass(project)
