"""The Python scopes and findings()."""

import pytest

PRELUDE = """from driver import *; import cudaguard
start(); address, memory = allocate(4), host()
up = lambda: cu.cuMemcpyHtoD_v2(address, memory, 4)
down = lambda: cu.cuMemcpyDtoH_v2(memory, address, 4)"""


@pytest.fixture
def scoped(script):
    return lambda source: script(source, prelude=PRELUDE)


def test_scopes_nest_by_direction(scoped):
    run = scoped("""
        results = []
        with cudaguard.transfer_guard("disallow"):
            results.append([up(), down()])
            with cudaguard.transfer_guard_host_to_device("allow"):
                results.append([up(), down()])
            with cudaguard.explicit(), cudaguard.transfer_guard_device_to_host("Disallow-Explicit"):
                results.append([up(), down()])
        with cudaguard.transfer_guard_device_to_device("disallow"):
            results.append([up(), down()])
        show(results)
    """).guarded()
    assert run.value == [[800, 800], [0, 800], [0, 800], [0, 0]]


def test_a_decorator_guards_functions_generators_and_coroutines_only_while_they_run(scoped):
    run = scoped("""
        import asyncio
        strict = cudaguard.transfer_guard("disallow")
        @strict
        def function(depth):
            return function(depth - 1) if depth else down()
        @strict
        def generator():
            try:
                yield down()
            except KeyError:
                yield down()
        @strict
        async def coroutine():
            await asyncio.sleep(0.01)
            return down()
        async def other():
            return down()
        async def both():
            return await asyncio.gather(coroutine(), other())
        steps = generator()
        results = [function(2), next(steps), down(), steps.throw(KeyError()), *asyncio.run(both())]
        show([*results, function.__name__])
    """).guarded()
    assert run.value == [800, 800, 0, 800, 800, 0, "function"]


@pytest.mark.parametrize("scope", ["transfer_guard('log')", "sync_guard('log')", "no_gpu()"])
def test_a_scope_never_passes_unguarded(scoped, scope):
    enters = scoped(f"\nwith cudaguard.{scope}: pass")
    assert "`cudaguard run -- python ...`" in enters.unguarded(status=1).err
    assert "GUARD_MODE is off" in enters.guarded(GUARD_MODE="off", status=1).err


def test_explicit_and_allow_can_stay_in_production_code(scoped):
    stays = scoped("""
        with cudaguard.explicit(), cudaguard.transfer_guard("allow"), cudaguard.sync_guard("allow"):
            show([down(), cudaguard.active(), cudaguard.findings()])
    """)
    assert stays.unguarded().value == [0, False, []]
    assert stays.guarded(GUARD_TRANSFER="disallow").value == [0, True, []]


def test_a_bad_level_is_an_error_with_or_without_the_library(scoped):
    run = scoped("\ncudaguard.transfer_guard('forbid')").unguarded(status=1)
    assert "ValueError: 'forbid' is not a transfer level; write one of allow, log" in run.err
    run = scoped("\ncudaguard.sync_guard('log_explicit')").unguarded(status=1)
    assert "is not a sync level; write one of allow, log, fail, disallow" in run.err


def test_a_sync_scope_allows_known_waits_inside_while_other_threads_wait_freely(scoped):
    waits = scoped("""
        def wait(): return cu.cuCtxSynchronize()
        @cudaguard.sync_guard(" Disallow")
        def forward():
            with cudaguard.budget(syncs=0), cudaguard.sync_guard("allow"):
                known = wait()
            return [wait(), down(), known, in_thread(lambda: (start(), wait())[1])]
        show([*forward(), wait()])
    """)
    assert waits.guarded().value == [800, 800, 0, 0, 0]
    assert waits.guarded(GUARD_MODE="audit").value == [0] * 5


def test_a_line_that_was_logged_can_still_fail(scoped):
    run = scoped("""
        for level in ("log", "fail", "log"):
            with cudaguard.sync_guard(level): ok(down())
        (found,) = cudaguard.findings()
        show([found.count, found.failures, found.fails, found.hidden, found.devices])
    """).guarded(status=1)
    assert run.value == [3, 1, True, True, [0]]


@pytest.mark.parametrize(
    ("kind", "work"),
    [
        ("launch", "cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)"),
        ("allocation", "cu.cuMemAlloc_v2(words(0), 4)"),
        ("copy", "cu.cuMemcpyDtoD_v2(other, address, 4)"),
        ("fill", "cu.cuMemsetD8_v2(address, 0, 4)"),
        ("context", "cu.cuCtxCreate_v2(words(0), 0, 0)"),
    ],
)
def test_no_gpu_names_each_kind_of_work_on_any_thread(scoped, kind, work):
    touches = scoped(f"""
        kernel, other = load_kernel(), allocate(4)
        def work():
            start()
            return {work}  # the work
        with cudaguard.no_gpu():
            sizes(), is_active()
        try:
            with cudaguard.no_gpu():
                results = [in_thread(work), in_thread(work)]
        except AssertionError as error:
            show([results, type(error).__name__, str(error).splitlines()[1:]])
        work()
        with cudaguard.no_gpu():
            pass
    """)
    site = f"{touches.folder}/main.py:{touches.line('# the work')} in work"
    assert touches.guarded().value == [[0, 0], "Violation", [f"  2x {kind} at {site}"]]


def test_no_gpu_lets_the_blocks_own_exception_through(scoped):
    run = scoped("\nwith cudaguard.no_gpu(): down(), 1 / 0").guarded(status=1)
    assert run.err.splitlines()[-1].startswith("ZeroDivisionError")


def test_findings_have_their_sites_and_counts(scoped):
    asks = scoped("""
        down(), down()
        show([[f.kind, f.action, f.direction, f.count, f.bytes, f.site.function]
              for f in cudaguard.findings()])
    """)
    assert asks.guarded(GUARD_INIT="log", GUARD_TRANSFER="disallow").value == [
        ["init", "logged", None, 1, 0, "start"],
        ["transfer", "refused", "device_to_host", 2, 8, "<lambda>"],
    ]
