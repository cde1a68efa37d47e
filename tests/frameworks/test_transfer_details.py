"""Transfers that need more than the table: loops, backward passes, sizes and odd builds."""

import os
import shutil
import subprocess

import pytest
from harness import environments
from harness.cache import ROOT


def test_a_training_loops_hidden_transfers_are_exactly_its_findings(framework):
    loop = framework("torch", "\n" + (ROOT / "examples/training_loop.py").read_text())
    run = loop.guarded(GUARD_TRANSFER="log", log=True)
    assert [(f["site"]["line"], f["direction"], run.count_of(f)) for f in run.findings()] == [
        (loop.line("# hidden upload"), "host_to_device", 10),
        (loop.line("isnan"), "device_to_host", 10),
        (loop.line("{loss:.3f}"), "device_to_host", 2),
    ]
    assert (
        "fix: upload it explicitly (.to(" in loop.guarded(GUARD_TRANSFER="disallow", status=1).err
    )
    assert loop.guarded("repaired", GUARD_TRANSFER="disallow").err == ""


def test_pytorch_is_classified_through_its_modes_and_within_one_device(framework):
    run = framework(
        "torch",
        """
        import torch
        torch.set_default_device("cuda")
        x = torch.empty(4)
        x.clone().copy_(x), x.cpu(), x.numpy(force=True), x.untyped_storage().cpu()
        layer = torch.nn.PReLU()
        layer.load_state_dict({"weight": torch.ones(1, device="cpu")})
        x.tolist()  # hidden
        """,
    )
    (finding,) = run.guarded(GUARD_TRANSFER="log", log=True).findings()
    assert finding["site"]["line"] == run.line("# hidden")


def test_pytorchs_indirect_ways_of_moving_data_are_not_refused(framework):
    run = framework(
        "torch",
        """
        import torch
        from torch.utils._pytree import tree_map
        from torch.utils.flop_counter import FlopCounterMode
        h = torch.ones(4, requires_grad=True)
        h.grad = torch.ones(4)
        saved = torch.optim.Adam([h])
        saved.step()
        torch.optim.Adam([h.detach().cuda()]).load_state_dict(saved.state_dict())
        tree_map(torch.Tensor.cuda, [h])
        with FlopCounterMode(display=False):
            h.to("cuda")
        torch.ops.aten._to_copy(h, device=torch.device("cuda"))  # replayed
        """,
    )
    (finding,) = run.guarded(GUARD_TRANSFER="disallow", log=True).findings()
    assert (finding["action"], finding["site"]["line"]) == ("logged", run.line("# replayed"))


def test_a_backward_pass_obeys_the_thread_that_started_it(framework):
    passes = framework(
        "torch",
        """
        import contextlib, cudaguard, torch
        def backward(level):
            loss = torch.ones(4, requires_grad=True).cuda().sum()
            with cudaguard.transfer_guard(level) if level else contextlib.nullcontext():
                try:
                    return loss.backward()  # its gradient goes back to the host
                except RuntimeError:
                    return "refused"
        show([backward(level) for level in sys.argv[1:]])
        """,
    )
    assert passes.unguarded("").value == [None]
    run = passes.guarded("", "disallow", "", "allow")
    assert run.value == [None, "refused", None, None]
    assert f"at main.py:{passes.line('# its')} in backward\n" in run.err
    assert passes.guarded("", "allow", GUARD_TRANSFER="disallow").value == ["refused", None]


def test_only_the_large_upload_is_refused_in_jax(framework):  # jax#16002
    uploads = framework(
        "jax",
        """
        import jax, numpy as np
        same = jax.jit(lambda a: a)
        def upload(size):
            try:
                return same(np.zeros(size, "u1")).size
            except jax.errors.JaxRuntimeError as error:
                return str(error).partition(":")[0]
        show([upload(4), upload(4 * MiB), upload(4)])
        """,
    )
    assert uploads.unguarded().value == [4, 4 * 2**20, 4]
    run = uploads.guarded(GUARD_TRANSFER="disallow", GUARD_TRANSFER_MIN_SIZE="1M")
    assert run.value == [4, "PERMISSION_DENIED", 4]
    assert "refused an implicit host-to-device transfer of 4 MiB on GPU 0\n" in run.err
    assert "fix: upload it explicitly (jax.device_put())" in run.err


def test_jax_downloads_follow_explicit_scopes_audits_and_its_own_overrides(framework):
    reads = framework(
        "jax",
        """
        import contextlib, cudaguard, jax, numpy as np
        def read(scope):
            x = jax.device_put(np.ones(1, "f4"))
            np.asarray(jax.device_get(x))  # already on the host, so it is no transfer
            with scope, contextlib.suppress(jax.errors.JaxRuntimeError):
                return np.asarray(jax.device_put(np.ones(1, "f4"))).tolist()
        scopes = contextlib.nullcontext(), cudaguard.explicit(), jax.transfer_guard("allow")
        show([read(scope) for scope in scopes])
        """,
    )
    run = reads.guarded(GUARD_TRANSFER="disallow")
    assert run.value == [None, [1], [1]]
    assert (run.err.count("refused an implicit"), run.err.count("warning")) == (1, 0)
    audit = reads.guarded(GUARD_MODE="audit", GUARD_TRANSFER="disallow", log=True)
    assert audit.value == reads.unguarded().value == [[1]] * 3
    assert [found["action"] for found in audit.findings("transfer")] == ["would_refuse"]


@pytest.mark.simulator
def test_a_build_that_cannot_be_classified_is_logged_with_one_warning(framework, tmp_path):
    # The package again, as links, but with this one library stripped.
    (package,) = environments.frameworks().parents[1].glob("lib/*/site-packages/torch")
    shutil.copytree(package, tmp_path / "torch", copy_function=os.symlink)
    (tmp_path / "nvidia").symlink_to(package.with_name("nvidia"))
    library = "lib/libtorch_python.so"
    (tmp_path / "torch" / library).unlink()
    subprocess.run(["strip", package / library, "-o", tmp_path / "torch" / library], check=True)
    reads = framework(
        "torch",
        """
        import torch
        x = torch.ones(1).cuda()
        show([x.item(), x.cpu().item()])
        """,
    )
    run = reads.guarded(GUARD_TRANSFER="disallow")
    assert run.value == [1, 1]
    assert run.err.count("warning: transfers by PyTorch are logged rather than refused") == 1
