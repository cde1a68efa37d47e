"""GUARD_DEVICES."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.devices(2)


@pytest.fixture
def strays(script):
    return script("""
        import atexit
        def stray():
            own = cu.cuCtxCreate_v2(byref(c_uint64()), 0, 0)
            return [own, cu.cuDevicePrimaryCtxRetain(byref(c_uint64()), 0)]
        start(1), allocate(4)
        loader = in_thread(stray)
        atexit.register(lambda: show(loader + stray()))
    """)


@pytest.mark.parametrize("context", ["allow", "defer"])
@pytest.mark.parametrize(
    "choice", [{"GUARD_DEVICES": "1"}, {"GUARD_DEVICES": "local_rank", "SLURM_LOCALID": 1}]
)
def test_a_loader_thread_and_clean_up_stay_off_device_0(strays, choice, context):
    # pytorch#135279, pytorch#94864, ffcv#190
    assert strays.unguarded().value == [0] * 4
    run = strays.guarded(**choice, GUARD_CONTEXT=context, log=True)
    assert run.value == [800] * 4
    run.assert_contexts(1)
    assert [(found["device"], found["site"]["line"]) for found in run.findings("device")] == [
        (0, strays.line("own =")),
        (0, strays.line("return [own")),
    ]
    audit = strays.guarded(**choice, GUARD_MODE="audit", log=True)
    assert (audit.value, audit.findings("device")[0]["action"]) == ([0] * 4, "would_refuse")


@pytest.mark.parametrize(
    ("choice", "cause"),
    [("local_rank", "no launcher has set LOCAL_RANK"), ("70,71", "it names no device")],
)
def test_a_choice_of_no_device_stops_the_process(strays, choice, cause):
    message = f"GUARD_DEVICES={choice} cannot be used: {cause}"
    assert message in strays.guarded(GUARD_DEVICES=choice, status=2).err
    audit = strays.guarded(GUARD_DEVICES=choice, GUARD_MODE="audit")
    assert (audit.value, audit.err.count(message)) == ([0] * 4, 1)


def test_the_only_visible_device_is_always_allowed(script):
    run = script("\nstart()").guarded(
        GUARD_DEVICES="local_rank", LOCAL_RANK=1, CUDA_VISIBLE_DEVICES=1
    )
    assert run.err == ""


@pytest.mark.devices(3, least=2)
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_after_a_refusal_the_runtime_does_not_move_to_another_device(
    with_runtime, simulate, simulated, linking
):
    source = Path(__file__).parent / "programs/choose_no_device.cu"
    allocates = with_runtime(source, linking)
    allocates = simulate(allocates) if simulated else allocates
    assert allocates.unguarded().value == [0, 0, 0, 1]
    run = allocates.guarded(GUARD_DEVICES=1, log=True)
    devices_unavailable = 46
    assert run.value == [devices_unavailable, 0, 0, 1]
    assert [(found["device"], run.count_of(found)) for found in run.findings()] == [(0, 1)]
