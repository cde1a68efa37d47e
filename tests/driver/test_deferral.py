"""GUARD_CONTEXT=defer, for programs that call the driver."""

import json
import sys

import pytest


def same_with_deferral(program, *arguments, **options):
    run = program.guarded(*arguments, GUARD_CONTEXT="defer", log=True, **options)
    assert run.value == program.unguarded(*arguments, **options).value
    return run


def test_a_context_that_is_only_handled_is_never_created(script):
    handles = script("""
        context = start()
        seen = [is_active(), current() == context.value, ask(cu.cuCtxGetDevice, type=c_int).value]
        ok(cu.cuCtxPushCurrent_v2(context))
        seen.append(ask(cu.cuCtxPopCurrent_v2).value == context.value)
        seen.append(in_thread(current))
        ok(cu.cuCtxSetCurrent(None))
        seen.append(current())
        release = cu.cuDevicePrimaryCtxRelease_v2
        seen += [release(0), is_active(), release(0)]
        show(seen)
    """)
    handles.unguarded().assert_contexts(0)
    run = same_with_deferral(handles)
    run.assert_contexts()
    assert [found["action"] for found in run.findings()] == ["deferred"]


@pytest.mark.parametrize(
    "use",
    [
        "cu.cuMemAlloc_v2(words(0), 64)",
        "cu.cuStreamCreate(byref(c_void_p()), 0)",
        "callable_at(look_up('cuEventCreate'))(byref(c_void_p()), 0)",
        "cu.cuCtxGetApiVersion(context, byref(c_uint()))",
    ],
)
def test_the_first_call_that_needs_it_creates_it(script, use):
    uses = script(f"""
        context = start()
        result = {use}  # needs it
        show([result, current() == context.value, start().value == context.value])
    """)
    run = same_with_deferral(uses)
    assert run.value == [0, True, True]
    run.assert_contexts(0)
    deferred, created = run.findings()
    assert (deferred["action"], created["action"]) == ("deferred", "logged")
    assert created["site"]["line"] == uses.line("# needs it")
    assert "needs it now" in created["reason"]


def test_waiting_for_a_context_that_does_not_exist_creates_none(script):
    waits = script("""
        context = start()
        streams = [cu.cuStreamSynchronize(c_void_p(handle)) for handle in range(3)]
        results = [cu.cuCtxSynchronize(), cu.cuCtxSynchronize_v2(context), *streams]
        results.append(in_thread(cu.cuCtxSynchronize))
        if sys.argv[1:]:
            results += [try_allocate(64), cu.cuCtxSynchronize()]
        show(results)
    """)
    waits.unguarded().assert_contexts(0)
    same_with_deferral(waits).assert_contexts()
    same_with_deferral(waits, "and then allocate").assert_reached(cuCtxSynchronize=2)


def test_a_linked_program_is_deferred_too(program, compiled):
    run = same_with_deferral(program(compiled("routes.c", "-lcuda")), "linked")
    assert [found["action"] for found in run.findings()] == ["deferred", "logged"]


@pytest.mark.devices(2)
def test_only_the_device_that_is_used_gets_a_context(script):
    two = script("""
        contexts = [start(0), start(1)]
        address = allocate(64)
        owner = ask(cu.cuPointerGetAttribute, 1, address)
        stream_owner = c_uint64()
        ok(cu.cuStreamGetCtx(ask(cu.cuStreamCreate, 0), byref(stream_owner)))
        show([owner.value == stream_owner.value == contexts[1].value, is_active(0)])
    """)
    two.unguarded().assert_contexts(0, 1)
    run = same_with_deferral(two)
    assert run.value == [True, True]
    run.assert_contexts(1)


@pytest.mark.devices(2)
def test_placeholders_work_in_peer_copies(script):
    peers = script("""
        from copies import on_devices, with_per_thread_forms
        first, source = start(0), allocate(64)
        second, to = start(1), allocate(64)
        forms = on_devices(to, second, source, first, ask(cu.cuStreamCreate, 0))
        show({copy(*arguments) for _, copy, arguments in with_per_thread_forms(forms)} == {0})
    """)
    assert same_with_deferral(peers).value is True


@pytest.mark.simulator
def test_a_creation_error_surfaces_at_the_call_that_needed_it(script):
    fails = script("""
        start()
        show([try_allocate(64), cu.cuStreamCreate(byref(c_void_p()), 0)])
    """)
    run = fails.guarded(GUARD_CONTEXT="defer", CUDASIM_FAIL="cuDevicePrimaryCtxRetain=46")
    assert run.value == [46, 46]


def test_a_context_of_the_programs_own_goes_through_and_says_why(script):
    own = script("""
        ok(cu.cuInit(0))
        ask(cu.cuCtxCreate_v2, 0, 0)
        show(try_allocate(64))
    """)
    (finding,) = same_with_deferral(own).findings()
    assert finding["action"] == "logged"
    assert finding["reason"] == "GUARD_CONTEXT=defer, but only a primary context can wait"


@pytest.mark.simulator
def test_a_user_of_private_tables_never_meets_a_placeholder(script):
    runtime = script("""
        placeholder = start()
        cu.cuGetExportTable(byref(c_void_p()), host(16))
        show([current() == placeholder.value, start().value == current()])
    """)
    run = runtime.guarded(GUARD_CONTEXT="defer")
    assert run.value == [False, True]
    run.assert_contexts(0)


def test_threads_that_race_to_the_first_use_create_one_context(script):
    race = script("""
        context, gate, results = start(), threading.Barrier(8), []
        def work():
            ok(cu.cuCtxSetCurrent(context))
            gate.wait()
            results.append(try_allocate(64))
        threads = [threading.Thread(target=work) for _ in range(8)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        ok(cu.cuDevicePrimaryCtxRelease_v2(0))
        show([results, is_active()])
    """)
    run = same_with_deferral(race)
    assert run.value == [[0] * 8, False]
    run.assert_contexts(0)


@pytest.mark.simulator
@pytest.mark.devices(3)
@pytest.mark.stress
def test_random_context_calls_give_the_same_results(program):
    sequences = program(sys.executable, "-m", "random_contexts", "300")
    plain, deferred = sequences.unguarded(), sequences.guarded(GUARD_CONTEXT="defer")
    for expected, got in zip(plain.out.splitlines(), deferred.out.splitlines(), strict=True):
        assert json.loads(got) == json.loads(expected)
    created = [sum("created" in call for call in run.calls) for run in (plain, deferred)]
    assert created[1] < created[0]
