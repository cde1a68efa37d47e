"""Ordinary programs that `disallow` must let through, each with a hidden read that it must not."""

import pytest
from harness import environments

ADDED_READ = """
        try:
            torch.ones(1, device="cuda").item()  # the added read
        except RuntimeError:
            show("refused")
"""
PROGRAMS = {
    "a cold compile": """
        import cudaguard, torch
        def step(x):
            with cudaguard.explicit():
                y = x.sin()
            return y + 1
        torch.compile(step, fullgraph=True)(torch.ones(8, device="cuda"))
    """,
    "DDP": """
        import torch, torch.distributed as dist
        from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.PReLU(device="cuda"))
        model.register_comm_hook(None, noop_hook)
        for _ in range(3):
            model(torch.ones(4, device="cuda")).sum().backward()
    """,
    "FSDP with gradient clipping": """
        import torch, torch.distributed as dist
        from torch.distributed.fsdp import fully_shard
        from torch.testing._internal.distributed.fake_pg import FakeStore
        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
        model = fully_shard(torch.nn.Linear(8, 8, device="cuda"))
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            model(torch.ones(8, device="cuda")).sum().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_frameworks_own_copies_need_no_suppression(framework, stack, name, tmp_path):
    job = framework("torch", PROGRAMS[name] + ADDED_READ, stack)
    job.variables |= {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "empty", "GLOO_SOCKET_IFNAME": "lo"}
    job.variables["TORCHINDUCTOR_COMPILE_THREADS"] = 1
    # This level logs the internal copies, and refuses all that `disallow` does.
    run = job.guarded(GUARD_TRANSFER="disallow_explicit", log=True)
    *own, finding = run.findings()
    assert {(found["action"], found.get("internal")) for found in own} == {("logged", True)}
    assert (run.value, finding["site"]["line"]) == ("refused", job.line("# the added read"))


@pytest.mark.installs
@pytest.mark.parametrize("version", ["3.15", "3.14t"])
def test_item_is_refused_at_its_line_on_the_newest_pythons(script, simulate, version):
    source = """
        import sysconfig, torch
        assert sysconfig.get_config_var("LDVERSION") == sys.argv[1]
        class Counter(torch.nn.PReLU):
            def _apply(self, fn):
                return super()._apply(fn)
        Counter().to("cuda").weight.cpu()
    """
    python = environments.pytorch_on(version)
    reads = simulate(script(source + ADDED_READ, python, prelude="from outcomes import *"))
    assert reads.unguarded(version).out == ""
    run = reads.guarded(version, GUARD_TRANSFER="disallow", log=True)
    (finding,) = run.findings()
    assert (run.value, finding["site"]["line"]) == ("refused", reads.line("# the added read"))
