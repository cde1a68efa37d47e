"""What only hardware can settle. contributing/hardware.md lists the questions."""

import sys
from pathlib import Path
from unittest.mock import ANY

import pytest
from harness import hardware
from harness.cache import ROOT

DEVICES_UNAVAILABLE = 46  # what the runtime makes of any context that it cannot have
SOURCE = Path(__file__).with_name("runtime_calls.cu")


@pytest.fixture(params=["shared", "static"])
def runtime(request, with_runtime):
    return with_runtime(SOURCE, request.param, "-arch=native")


@pytest.fixture
def incremented(computes):
    return 42 if computes else 41


def test_lookups_equal_exports_after_a_successful_init(program):
    table = (ROOT / "shim/interpose/entry_points.def").read_text().splitlines()
    names = [line.split("(")[1].split(",")[0] for line in table if line.startswith("GUARD_HOOK(cu")]
    names = [name + suffix for name in names for suffix in ("", "_ptds", "_ptsz")]
    lookups = program(sys.executable, "-m", "lookups", "--started", *names)
    plain = lookups.unguarded().value["answers"]
    assert len(plain) > 1000
    assert lookups.guarded().value["answers"] == plain
    assert [name for name in plain if name.startswith("unknown: cuMem")] == []


def test_every_copy_of_the_runtime_is_seen_and_a_refusal_is_not_sticky(runtime, incremented):
    plain = runtime.unguarded().value
    assert (plain["copy_up"], plain["value"]) == (0, incremented)
    run = runtime.guarded(GUARD_TRANSFER="disallow", log=True)
    assert run.value == plain | {name: 800 for name in plain if name.startswith("copy_")}
    assert run.events("end")[0]["launches"] == 1
    print([found["api"] for found in run.findings()])


def test_the_runtime_obeys_and_shows_the_limit(runtime):
    plain = runtime.unguarded().value
    assert plain["large"] == 0
    limited = runtime.guarded(GUARD_MEMORY_LIMIT="64M").value
    refused = dict.fromkeys(["large", "large_async", "large_managed"], 2)
    assert limited == plain | refused | {"total": 64 << 20}


def test_the_runtimes_context_is_seen_and_a_refusal_is_not_sticky(runtime, tmp_path, incremented):
    assert runtime.guarded(GUARD_CONTEXT="disallow").value["set_device"] == DEVICES_UNAVAILABLE
    (tmp_path / "rules").write_text("context:under *:cudaMalloc")
    later = runtime.guarded(GUARD_CONTEXT="disallow", GUARD_SUPPRESSIONS="rules").value
    assert (later["set_device"], later["value"]) == (DEVICES_UNAVAILABLE, incremented)


def test_the_runtime_computes_the_same_under_deferral(runtime):
    assert runtime.guarded(GUARD_CONTEXT="defer").value == runtime.unguarded().value


def test_a_deferred_choice_of_device_holds_for_a_library_with_a_static_runtime(
    with_runtime, computes
):
    cublas = hardware.nvidias_library("libcublas.so.13")
    if cublas is None:
        pytest.skip("cuBLAS is not installed")
    linking = [f"-L{cublas.parent}", f"-l:{cublas.name}", f"-Xlinker=-rpath={cublas.parent}"]
    multiplies = with_runtime(SOURCE.with_name("beside_cublas.cu"), "shared", *linking)
    run = multiplies.guarded(GUARD_INIT="defer", GUARD_CONTEXT="defer")
    assert run.value == multiplies.unguarded().value
    assert run.value == [0, 25 if computes else ANY, True]
    assert "deferred a context" in run.err


def test_a_worker_computes_after_its_parent_has_asked_about_the_card(framework, computes):
    asks = framework(
        "torch",
        """
        import torch
        card = str(torch.cuda.get_device_properties(0))
        square = lambda: (torch.ones(4, 4).cuda() @ torch.ones(4, 4).cuda()).sum().cpu().item()
        worker = in_child(square)
        torch.cuda.synchronize()
        show([card, worker, square()])
        """,
    )
    card, worker, _ = asks.unguarded().value
    assert worker == "RuntimeError"
    total = 64 if computes else ANY
    run = asks.guarded(GUARD_INIT="defer", GUARD_CONTEXT="defer")
    assert (run.value, run.value[1] == worker) == ([card, total, total], False)


def test_a_real_models_loop_has_only_its_own_hidden_transfers_and_no_storm(framework):
    loop = framework(
        "torch",
        """
        import torch
        from torch import nn
        layer = nn.TransformerEncoderLayer(128, 4, batch_first=True)
        model = nn.Sequential(nn.Conv1d(16, 16, 1), nn.TransformerEncoder(layer, 12)).to("cuda")
        optimiser = torch.optim.AdamW(model.parameters())
        for (x,) in torch.utils.data.DataLoader([(torch.rand(16, 128),)] * 400, batch_size=2):
            loss = model(x.to("cuda")).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()  # hidden
        """,
    )
    run = loop.guarded(GUARD_TRANSFER="log", GUARD_STORM="fail", log=True)
    assert [(found["site"]["line"], run.count_of(found)) for found in run.findings()] == [
        (loop.line("# hidden"), 200)
    ]
    refused = loop.guarded(GUARD_TRANSFER="disallow", log=True, status=1)
    assert [(found["site"]["line"], found["action"]) for found in refused.findings()] == [
        (loop.line("# hidden"), "refused")
    ]


WORKLOADS = {
    "cupy": """
        import cupy as cp
        a = cp.arange(64.0).reshape(8, 8)
        show(float(cp.asnumpy((a @ a).sum())))
    """,
    "torch": """
        import torch
        torch.manual_seed(0)
        x = torch.rand(1, 1, 8, 8).cuda()
        convolved = torch.nn.Conv2d(1, 1, 3).cuda()(x)
        compiled = torch.compile(lambda a: (a * 2).relu().sum())(convolved @ convolved)
        pinned, graph = torch.ones(8).pin_memory(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x[0, 0, 0].copy_(pinned, non_blocking=True)
            y = x.clone()
        graph.replay()
        show([round(compiled.cpu().item(), 3), round(y.sum().cpu().item(), 3)])
    """,
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_libraries_compilers_and_capture_work_under_each_policy(framework, name, computes):
    work = framework(name, WORKLOADS[name])
    plain = work.unguarded().value
    plain = plain if computes else ANY
    assert work.guarded(GUARD_MODE="audit", GUARD_TRANSFER="log_explicit").value == plain
    enforced = {
        "GUARD_INIT": "defer",
        "GUARD_CONTEXT": "defer",
        "GUARD_MEMORY_LIMIT": "4G",
        "GUARD_TRANSFER": "disallow",
    }
    assert work.guarded(**enforced).value == plain
