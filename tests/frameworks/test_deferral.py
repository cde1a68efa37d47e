"""Deferral and GUARD_DEVICES on the frameworks."""

import pytest
from harness.cache import ROOT

BOTH = {"GUARD_INIT": "defer", "GUARD_CONTEXT": "defer"}

# Each asks whether there is a GPU, and defines count() and use(device).
FRAMEWORKS = {
    "torch": """
        import torch
        assert torch.cuda.is_available() and torch.cuda.device_count() >= 1
        def count():
            torch.cuda.init()
            return torch._C._cuda_getDeviceCount()
        def use(device):
            for each in range(device + 1): torch.cuda.set_device(each)
            return torch.ones(1).cuda().tolist()
    """,
    "numba": """
        from numba import cuda
        assert cuda.is_available()
        count = lambda: len(cuda.gpus)  # needs the driver
        def use(device):
            for gpu in cuda.gpus: gpu.get_primary_context()
            with cuda.gpus[device]: return cuda.to_device([1.0]).copy_to_host().tolist()
    """,
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_an_import_starts_no_driver_so_a_child_can(framework, name):
    framework(name, FRAMEWORKS[name]).guarded(**BOTH).assert_reached(cuInit=0, cuDevice=0)
    forks = framework(name, FRAMEWORKS[name] + "\n        show(in_child(lambda: use(0)))")
    assert forks.unguarded().value.endswith("Error")
    assert forks.guarded(GUARD_INIT="defer").value == [1]


@pytest.mark.devices(2)
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_devices_can_be_narrowed_after_an_import(framework, name):
    then = "\n        os.environ['CUDA_VISIBLE_DEVICES'] = '1'\n        show([count(), use(0)])"
    narrows = framework(name, FRAMEWORKS[name] + then)
    assert narrows.unguarded().value[0] >= 2
    run = narrows.guarded(GUARD_INIT="defer", log=True)
    assert run.value == [1, [1]]
    if name == "numba":
        assert run.findings()[-1]["site"]["line"] == narrows.line("# needs the driver")


@pytest.mark.devices(4)
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_only_the_device_that_is_used_gets_a_context(framework, name):
    uses = framework(name, FRAMEWORKS[name] + "\n        show(use(3))")
    uses.unguarded().assert_contexts(0, 1, 2, 3)
    run = uses.guarded(**BOTH)
    assert run.value == [1]
    run.assert_contexts(3)


@pytest.mark.devices(4)
def test_cupy_computes_the_same_and_says_why_it_cannot_wait(framework):
    source = "\nimport cupy\ncupy.cuda.Device(3).use(); show(cupy.asarray([1]).tolist())"
    run = framework("cupy", source).guarded(**BOTH)
    assert (run.value, "but the CUDA runtime" in run.err) == ([1], True)
    run.assert_contexts(3)


@pytest.mark.devices(4)
def test_jax_needs_every_context_unless_it_is_shown_one_device(framework):
    uses = framework("jax", "\nimport jax\nshow(jax.device_put(1, jax.devices()[-1]).tolist())")
    run = uses.guarded(**BOTH, log=True)
    assert run.value == 1
    assert run.calls is None or sum("created" in call for call in run.calls) == 4
    assert {found["site"].get("line") for found in run.findings("context")} == {3}
    uses.guarded(**BOTH, CUDA_VISIBLE_DEVICES=3).assert_contexts(0)
    uses.guarded(GUARD_DEVICES=3).assert_contexts(3)


def test_the_example_fails_until_the_start_is_deferred(framework):
    forks = framework("torch", "\n" + (ROOT / "examples/early_start/forks.py").read_text())
    forks.variables["PYTHONPATH"] += f":{ROOT}/examples/early_start"
    assert "Cannot re-initialize CUDA" in forks.unguarded(status=1).err
    assert forks.guarded(GUARD_INIT="defer").out == "True [1.0, 1.0]\n"


@pytest.mark.devices(2)
def test_under_torchrun_a_ranks_stray_use_of_device_0_is_refused(framework):
    ranks = framework(
        "torch",
        """
        import torch
        rank = int(os.environ["LOCAL_RANK"])
        torch.ones(1).to(f"cuda:{rank}")
        try:
            torch.ones(1).to("cuda:0")  # stray
        except RuntimeError:
            print("refused", rank)
        """,
    )
    ranks.command[1:1] = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    assert ranks.unguarded().out == ""
    run = ranks.guarded(GUARD_DEVICES="local_rank", log=True)
    assert run.out == "refused 1\n"
    assert {(found["device"], found["site"]["line"]) for found in run.findings()} == {
        (0, ranks.line("# stray"))
    }
