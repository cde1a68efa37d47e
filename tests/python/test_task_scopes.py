"""Greenlets and asyncio's tasks take turns on one thread, and each keeps its own scopes."""

import pytest
from harness import environments

PRELUDE = """from driver import *; import cudaguard
start(); address, memory = allocate(4), host()
down = lambda: cu.cuMemcpyDtoH_v2(memory, address, 4)
strict, lax = cudaguard.transfer_guard("disallow"), cudaguard.transfer_guard("allow")"""

TASKS = """
    import asyncio, contextvars
    for number in range(100):  # enough for the context to need every kind of node
        contextvars.ContextVar(str(number)).set(number)
    async def take_turns(scope, turns):
        with scope:
            for _ in range(turns):
                await asyncio.sleep(0)
            inside = [down(), await asyncio.create_task(child())]
        return [*inside, down()]
    async def child():
        with cudaguard.transfer_guard_host_to_device("allow"), Scope(LOG, UP):
            return down()
    async def main():
        import contextlib
        waits = cudaguard.sync_guard("disallow")
        cases = [(strict, 1), (lax, 4), (strict, 9), (contextlib.nullcontext(), 2), (waits, 6)]
        return await asyncio.gather(*(take_turns(*case) for case in cases))
    results = asyncio.run(main())
    with strict:
        show([results, asyncio.run(main())])
"""


@pytest.mark.parametrize(
    "version",
    [None, *(pytest.param(v, marks=pytest.mark.installs) for v in ("3.10", "3.15", "3.14t"))],
)
def test_each_task_keeps_its_own_scopes_and_hands_them_to_its_children(script, version):
    python = {"python": environments.interpreter(version)} if version else {}
    run = script(TASKS, prelude=PRELUDE, **python).guarded()
    refused, allowed = [800, 800, 0], [0, 0, 0]
    assert run.value[0] == [refused, allowed, refused, allowed, refused]
    assert run.value[1] == [[800] * 3, [0, 0, 800], [800] * 3, [800] * 3, [800] * 3]
    assert "cannot tell" not in run.err


@pytest.mark.installs
@pytest.mark.parametrize("patch", ["", "from gevent import monkey; monkey.patch_all()"], ids=bool)
def test_each_of_gevents_greenlets_keeps_its_own_scopes(script, patch):
    python = environments.from_pypi("gevent", ("gevent==26.9.0",)) / "bin/python"
    source = """
        import gevent
        def take_turns(turns):
            for _ in range(turns):
                gevent.sleep(0)
            return down()
        def run_all():
            cases = [(strict(take_turns), 1), (lax(take_turns), 3), (take_turns, 2)]
            greenlets = [gevent.spawn(*case) for case in [*cases, (strict(take_turns), 4)]]
            return [greenlet.get() for greenlet in greenlets]
        show([run_all(), down(), strict(run_all)()])
    """
    run = script(source, python, f"{patch}\n{PRELUDE}").guarded()
    assert run.value == [[800, 0, 0, 800], 0, [800, 0, 800, 800]]
