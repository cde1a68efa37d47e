"""One storm in three languages, and training loops that are none."""

import pytest
from harness import environments
from harness.cache import ROOT

EXAMPLES = ROOT / "examples/too_many_kernels"


@pytest.fixture(params=["cpp", "py", pytest.param("jl", marks=pytest.mark.installs)])
def jacobian(request, program, compiled, framework):
    source = EXAMPLES / f"jacobian.{request.param}"
    if request.param == "cpp":
        return program(compiled(source, "-lcuda"))
    if request.param == "py":
        return framework("torch", "\n" + source.read_text())
    return program(environments.julia(), "--startup-file=no", source, source=source.read_text())


def test_the_slow_version_is_a_storm_at_its_loop_and_passes_its_budget(jacobian):
    # The threshold is low enough for the busiest machine.
    run = jacobian.guarded("slow", GUARD_STORM="log", GUARD_STORM_THRESHOLD=100, log=True)
    (storm,) = run.findings()
    assert storm["site"]["function"] == "slow_jacobian"
    if jacobian.source:
        loop = jacobian.line("for entry" if "ccall" in jacobian.source else "for column")
        assert storm["site"]["line"] == loop + 1
    assert 9000 < run.count_of(storm) <= 10_000
    assert jacobian.guarded("fast", GUARD_STORM="log", log=True).findings() == []

    jacobian.unguarded("slow")
    failed = jacobian.guarded("slow", GUARD_BUDGET="launches=100", status=1)
    assert "failed on a call past the budget of 100 launches\n" in failed.err
    assert jacobian.guarded("fast", GUARD_BUDGET="launches=100").err == ""


MODELS = {
    "sequential": "nn.Sequential(*(layer() for _ in range(24) for layer in (Scale, nn.GELU)))",
    "residual": "nn.Sequential(*(Block(Scale(), nn.LayerNorm(8), nn.ReLU()) for _ in range(12)))",
    "nested": "Block(*(Block(*(Block(Scale(), nn.Tanh()) for _ in range(4))) for _ in range(6)))",
}


@pytest.mark.parametrize("model", MODELS)
def test_a_training_loop_is_no_storm(framework, model):
    # 50 steps keep each stack under this threshold, unless the layers are taken for one.
    run = framework(
        "torch",
        f"""
        import torch
        from torch import nn
        class Scale(nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = nn.Parameter(torch.ones(8))
            def forward(self, x): return x * self.weight
        class Block(nn.Sequential):
            def forward(self, x): return x + super().forward(x)
        model = {MODELS[model]}.cuda()
        optimiser, x = torch.optim.AdamW(model.parameters()), torch.ones(4, 8).cuda()
        for step in range(50):
            optimiser.zero_grad()
            model(x).square().mean().backward()
            optimiser.step()
        """,
    ).guarded(GUARD_STORM="fail", GUARD_STORM_THRESHOLD=101, log=True, CUDASIM_RECORD=None)
    assert run.events("end")[0]["launches"] > 5000
