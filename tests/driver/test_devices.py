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


@pytest.fixture
def worker(script):
    """Sets CUDA_VISIBLE_DEVICES for itself, or for a child, and tries each device that it sees."""
    return script("""
        if len(sys.argv) > 1:
            os.environ["CUDA_VISIBLE_DEVICES"] = sys.argv[1]
        if len(sys.argv) > 2:
            os.execv(sys.executable, [sys.executable, sys.argv[0]])
        ok(cu.cuInit(0))
        devices = range(ask(cu.cuDeviceGetCount, type=c_int).value)
        show([cu.cuDevicePrimaryCtxRetain(byref(c_uint64()), device) for device in devices])
    """)


@pytest.fixture
def uuids(script):
    return (
        script("""
        import uuid
        ok(cu.cuInit(0))
        ids = (ask(cu.cuDeviceGetUuid_v2, n, type=ctypes.c_ubyte * 16) for n in range(2))
        show([f"GPU-{uuid.UUID(bytes=bytes(one))}" for one in ids])
    """)
        .unguarded()
        .value
    )


def test_a_uuid_names_a_card_whatever_its_number(uuids, worker):
    assert worker.unguarded("1,0").value == [0, 0]
    for typed in (uuids[1], uuids[1][:10].upper(), uuids[1][4:]):
        assert worker.guarded("0,1", GUARD_DEVICES=typed).value == [800, 0]
    assert worker.guarded("1,0", GUARD_DEVICES=uuids[1], GUARD_CONTEXT="defer").value == [0, 800]
    assert worker.guarded("0,1", GUARD_DEVICES=f"0, {uuids[1]}").value == [0, 0]
    run = worker.guarded("0", GUARD_DEVICES=uuids[1], GUARD_INIT="defer")
    assert (run.value, "sees none of those devices" in run.err) == ([800], True)


@pytest.mark.parametrize("in_child", [[], ["child"]])
def test_a_worker_cannot_move_to_a_card_that_the_job_was_not_given(uuids, worker, in_child):
    # triton#11831
    assert worker.unguarded("0", *in_child, CUDA_VISIBLE_DEVICES=1).value == [0]
    for started, moved, results in [
        ("1", "0", [800]),
        ("1", "0,1", [800, 0]),
        ("1", ",".join(uuids), [800, 0]),
        (uuids[1], "1,0", [0, 800]),
        ("", "0", [800]),
        (None, "1,0", [0, 0]),
    ]:
        given = {"GUARD_DEVICES": "inherited", "CUDA_VISIBLE_DEVICES": started}
        run = worker.guarded(moved, *in_child, **given)
        assert run.value == results
        assert (f"started with CUDA_VISIBLE_DEVICES={started}" in run.err) == any(results)
