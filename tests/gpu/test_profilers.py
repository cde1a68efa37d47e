"""The guard beside NVIDIA's profilers, which call the driver from inside its own calls."""

import shutil

import pytest
from harness import environments, hardware

EVERY_SETTING = [
    {"GUARD_MODE": "enforce"},
    {"GUARD_MODE": "audit", "GUARD_STORM": "fail"},
    {"GUARD_INIT": "defer"},
    {"GUARD_CONTEXT": "defer"},
    {"GUARD_INIT": "defer", "GUARD_CONTEXT": "defer"},
    {"GUARD_INIT": "log", "GUARD_CONTEXT": "disallow"},
    {"GUARD_INIT": "disallow", "GUARD_SYNC": "log"},
    {"GUARD_CPU_ONLY": "1"},
    {"GUARD_DEVICES": "0"},
    {"GUARD_MEMORY_LIMIT": "64M", "GUARD_PREALLOC_LIMIT": "32M"},
    {"GUARD_TRANSFER": "disallow_explicit"},
    {"GUARD_SYNC": "fail", "GUARD_BUDGET": "launches=0,memory=0"},
]


def test_pytorchs_profiler_sees_the_same_kernels_and_the_guard_the_same_copies(framework, computes):
    profiles = framework(
        "torch",
        """
        import torch
        with torch.profiler.profile() as profile:
            x = torch.ones(8, 8, device="cuda")
            total = (x @ x).sum().item()  # hidden
        on_gpu = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
        show([total, sorted(on_gpu)])
        """,
    )
    plain = profiles.unguarded().value
    assert not computes or (plain[0] == 512 and len(plain[1]) >= 4)
    deferred = {"GUARD_INIT": "defer", "GUARD_CONTEXT": "defer", "GUARD_MEMORY_LIMIT": "4G"}
    for settings in ({"GUARD_MODE": "audit"}, deferred):
        run = profiles.guarded(**settings, GUARD_TRANSFER="log", log=True)
        assert run.value == plain
        assert [
            (found["site"]["line"], run.count_of(found)) for found in run.findings("transfer")
        ] == [(profiles.line("# hidden"), 1)]


@pytest.fixture
def launches(script):
    return script("""
        start()
        address = allocate(4)
        ok(launch(load_kernel())), ok(cu.cuCtxSynchronize())
        show([cu.cuMemcpyHtoD_v2(address, host(), 4), try_allocate(128 * MiB)])
    """)


@pytest.mark.parametrize("settings", EVERY_SETTING, ids=lambda given: ",".join(given.values()))
def test_injected_cupti_changes_nothing_under_any_setting(launches, compiled, settings):
    cupti = hardware.nvidias_library("libcupti.so.13")
    if cupti is None:
        pytest.skip("CUPTI is not installed")
    injection = {
        "CUDA_INJECTION64_PATH": compiled("injected_cupti.c", "-shared"),
        "CUPTI_LIBRARY": cupti,
    }
    alone = launches.guarded(**settings, status=None)
    run = launches.guarded(**settings, **injection, status=alone.status)
    assert run.out == alone.out
    starts = settings.get("GUARD_INIT") != "disallow" and "GUARD_CPU_ONLY" not in settings
    assert ("injected CUPTI" in run.err) == starts


@pytest.mark.parametrize("start", ["allow", "defer"])
def test_nsight_compute_profiles_a_guarded_program(launches, start, computes):
    ncu = shutil.which("ncu") or shutil.which("ncu", path=environments.toolkit() / "bin")
    if ncu is None or not computes:
        pytest.skip("it needs ncu, and a real GPU for it to profile")
    profiler = [ncu, "--clock-control=none", "--metrics=launch__grid_size"]
    launches.command[:0] = profiler
    plain = launches.unguarded(status=None)
    if "launch__grid_size" not in plain.out:
        pytest.skip(f"ncu cannot profile on this machine: {plain.out}")
    assert "\n[0, 0]\n" in plain.out
    run = launches.guarded(
        GUARD_INIT=start, GUARD_CONTEXT=start, GUARD_TRANSFER="disallow", GUARD_MEMORY_LIMIT="96M"
    )
    assert "launch__grid_size" in run.out
    assert "\n[800, 2]\n" in run.out
