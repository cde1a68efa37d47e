"""The pytest plugin with the CUDA builds of JAX and PyTorch.

The simulator runs no kernels, so tests/gpu checks the numbers of a GPU leg.
"""

import shutil

import pytest
from harness.cache import ROOT
from harness.environments import with_greedy_diffrax
from harness.sessions import project_with

MiB, GiB = 1 << 20, 1 << 30


@pytest.fixture
def jax(framework):
    return project_with(framework, "jax")


@pytest.fixture
def torch(framework):
    return project_with(framework, "torch")


def peaks(session):
    """The most that each process held."""
    most = {}
    for call in session.calls:
        most[call["pid"]] = max(most.get(call["pid"], 0), call.get("held", 0))
    return [held for held in most.values() if held]


def assert_failed_at_their_lines(project, session, names):
    for name in names:
        test = f"test_{name}[cpu]"
        assert session.outcomes.pop(test) == "failure"
        assert "the CPU leg touched a GPU" in session.messages[test]
        assert f" at {project.site('test_a.py', f'# {name}')} in " in session.messages[test]


@pytest.mark.installs
@pytest.mark.simulator
def test_four_workers_that_import_diffrax_share_a_card_and_then_choose(jax):
    shutil.copytree(ROOT / "examples/both_devices", jax.folder, dirs_exist_ok=True)
    with_greedy_diffrax(jax.program)
    unguarded = jax.run("-o", "guard_device=", "--collect-only")
    assert peaks(unguarded) == [12 * GiB]

    session = jax.run("-n", "4", "--deselect=test_decay.py::test_the_numbers_are_right[gpu]")
    assert session.outcomes == {
        "test_the_result_is_on_the_chosen_device[cpu]": "passed",
        "test_the_result_is_on_the_chosen_device[gpu]": "passed",
        "test_the_numbers_are_right[cpu]": "passed",
    }
    assert len(peaks(session)) == 4
    assert sum(peaks(session)) < 256 * MiB
    assert any(call["api"].startswith("cuLaunchKernel") for call in session.calls)


def test_a_jax_cpu_leg_fails_at_the_line_that_touches_the_gpu(jax):
    jax.write(
        "test_a.py",
        """
        import jax, jax.numpy as jnp, numpy as np, pytest
        from outcomes import in_thread
        gpu = jax.devices()[0]
        made = [jnp.ones(3) + n for n in range(3)]
        placed = jax.device_put(made[0], gpu)
        on_cpu = pytest.mark.parametrize("guard_device", ["cpu"], indirect=True)
        @on_cpu
        def test_launch(guard_device):
            -placed  # launch
        @on_cpu
        def test_upload(guard_device):
            jax.device_put(np.ones(1 << 22), gpu)  # upload
        @on_cpu
        def test_download(guard_device):
            np.asarray(made[1])  # download
        @on_cpu
        def test_moved(guard_device):
            made[2] * 2  # moved
        @on_cpu
        def test_repeated(guard_device):
            made[2] * 2  # repeated
        @pytest.mark.parametrize("turn", range(10), scope="class")
        class TestTurns:
            def test_leaves_uploads_behind(self, turn):
                for _ in range(4):
                    jax.device_put(np.ones(1 << 22, "f4"))
            @on_cpu
            def test_next(self, turn, guard_device):
                result = in_thread(lambda: jax.jit(jax.vmap(jnp.square))(jnp.arange(3)))
                assert (result.device.platform, result.tolist()) == ("cpu", [0, 1, 4])
        def test_the_default_is_back():
            assert jnp.ones(3).device == gpu
        """,
    )
    session = jax.run("--guard-device=both", status=1)
    touching = ["launch", "upload", "download", "moved", "repeated"]
    assert_failed_at_their_lines(jax, session, touching)
    assert list(session.outcomes.values()) == ["passed"] * 21


def test_a_pytorch_test_runs_on_each_device_and_a_cpu_leg_fails_at_its_line(torch):
    torch.write(
        "test_a.py",
        """
        import pytest, torch
        on_cpu = pytest.mark.parametrize("guard_device", ["cpu"], indirect=True)
        kept = []
        @on_cpu
        def test_backend(guard_device):
            assert torch.cuda.is_available()
            torch.cuda.init(), torch.cuda.synchronize()
        @pytest.fixture
        def weights():
            return torch.ones(3, requires_grad=True)
        def test_both(weights, guard_device):
            (weights * torch.arange(3.0)).sum().backward()
            assert weights.grad.is_cuda == (guard_device == "gpu")
            assert guard_device == "gpu" or weights.grad.tolist() == [0, 1, 2]
        @on_cpu
        def test_allocation(guard_device):
            torch.empty(1 << 20, device="cuda")  # allocation
        @on_cpu
        def test_upload(guard_device):
            kept.append(torch.ones(3).cuda())  # upload
        @on_cpu
        def test_launch(guard_device):
            kept[0].add_(1)  # launch
        @on_cpu
        def test_cached(guard_device):
            torch.empty(3, device="cuda")
        def test_next(guard_device):
            assert torch.ones(3).is_cuda == (guard_device == "gpu")
        def test_the_default_is_back():
            assert not torch.ones(3).is_cuda
        """,
    )
    session = torch.run("--guard-device=both", status=1)
    assert_failed_at_their_lines(torch, session, ["allocation", "upload", "launch"])
    assert session.outcomes.pop("test_cached[cpu]") == "failure"
    assert "1x allocation " in session.messages["test_cached[cpu]"]
    assert list(session.outcomes.values()) == ["passed"] * 6


@pytest.mark.parametrize(
    ("name", "make", "fetch"),
    [
        ("jax", "jax.device_put(1.0)", "jax.device_get"),
        ("torch", "torch.ones(1).cuda()", "torch.Tensor.cpu"),
    ],
)
def test_the_transfer_level_refuses_a_frameworks_implicit_fetch(framework, name, make, fetch):
    project = project_with(framework, name)
    project.write(
        "test_a.py",
        f"""
        import {name}, pytest
        @pytest.fixture
        def value(): return {make}
        def test_implicit(value): float(value)
        def test_explicit(value): {fetch}(value)
        @pytest.mark.transfer_guard("allow")
        def test_allowed(value): float(value)
        """,
    )
    session = project.run("--guard-transfer=disallow", status=1)
    assert list(session.outcomes.values()) == ["failure", "passed", "passed"]


IS_ON_GPU = {
    "jax": "jax.numpy.ones(3).device.platform == 'gpu'",
    "torch": "torch.ones(3).is_cuda",
}


@pytest.mark.parametrize(("name", "device"), [("jax", "cpu"), ("torch", "gpu")])
def test_a_framework_that_the_body_imports_is_placed_too(framework, name, device):
    project = project_with(framework, name)
    project.write(
        "test_a.py",
        f"""
        import sys, pytest
        @pytest.mark.parametrize("guard_device", ["{device}"], indirect=True)
        def test_imports(guard_device):
            assert not {{"jax", "torch"}} & set(sys.modules)
            {name} = pytest.importorskip("{name}")
            assert ({IS_ON_GPU[name]}) == (guard_device == "gpu")
            assert "cudaguard" not in repr({name}.__spec__.loader.__class__)
        def test_the_default_is_back():
            import {name}
            assert ({IS_ON_GPU[name]}) != {device == "gpu"}
        """,
    )
    assert list(project.run("--guard-device=both").outcomes.values()) == ["passed", "passed"]


SUMS = {
    "jax": "x = jax.numpy.arange(5).sum(); return [int(x), x.device.platform == 'gpu']",
    "torch": "return [int(torch.arange(5).sum()), torch.cuda.is_available()]",
}


@pytest.mark.parametrize("name", SUMS)
def test_a_cpu_only_run_is_right_and_quiet_whatever_it_sets(framework, name):
    project = project_with(framework, name)
    project.write(
        "conftest.py",
        f"""
        import os
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        import {name}, pytest
        @pytest.fixture
        def total_and_gpu(): {SUMS[name]}
        """,
    )
    project.write(
        "test_a.py",
        """
        def test_sees_a_gpu(total_and_gpu): assert total_and_gpu[1]
        def test_sums(total_and_gpu, guard_device): assert total_and_gpu == [10, False]
        """,
    )
    assert project.run("-k", "sees").outcomes == {"test_sees_a_gpu": "passed"}
    session = project.run("--guard-device=cpu", "-s", "-k", "sums")
    assert (session.outcomes, session.err) == ({"test_sums": "passed"}, "")
    assert "Traceback" not in session.out
    session.assert_reached(cuInit=0)
