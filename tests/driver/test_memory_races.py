"""GUARD_MEMORY_LIMIT among threads, at random and in every order."""

import sys

import pytest

pytestmark = pytest.mark.simulator

MiB = 1 << 20
LIMIT = {"GUARD_MEMORY_LIMIT": "256M"}


@pytest.fixture
def memory(script):
    prelude = "from driver import *; import itertools, paths, stepping; start()"
    return lambda source: script(source, prelude=prelude)


@pytest.mark.parametrize("seed", range(6))
def test_random_use_never_passes_the_limit_and_leaks_nothing(program, seed):
    random = program(sys.executable, "-m", "random_memory", str(seed))
    assert random.unguarded().most_held > 512 * MiB
    run = random.guarded(GUARD_MEMORY_LIMIT="512M")
    results, whole = run.value
    assert run.most_held <= 512 * MiB
    assert (set(results), whole) == ({"0", "2"}, 0)
    assert min(results.values()) > 100


@pytest.mark.parametrize("seed", range(3))
def test_holes_in_pools_never_leave_more_than_the_limit_held(memory, seed):
    fragments = memory(f"""
        import random
        random.seed({seed})
        cu.cudasim_held.restype = c_uint64
        frees, results, most = [], set(), 0
        for _ in range(600):
            if frees and random.random() < 0.45:
                frees.pop(random.randrange(len(frees)))()
                continue
            path = random.choice([paths.ordered] * 4 + [paths.own_pool, paths.plain, paths.graph])
            result, free = path(random.randint(1, 30) * 2 * MiB)
            frees += [] if result else [free]
            results.add(result)
            most = max(most, cu.cudasim_held(0))
        [free() for free in frees]
        show([most // MiB, sorted(results), try_allocate(256 * MiB)])
    """)
    assert fragments.unguarded().value[0] > 256
    most, results, whole = fragments.guarded(**LIMIT).value
    assert (most <= 256, results, whole) == (True, [0, 2], 0)


@pytest.mark.parametrize("room", [0, 64, 96])
@pytest.mark.parametrize("path", ["ordered", "graph"])
def test_threads_that_count_on_the_same_idle_memory_never_pass_the_limit(program, path, room):
    races = program(sys.executable, "-m", "racing_pools", path, str(room))
    assert races.unguarded().most_held > 256 * MiB
    run = races.guarded(**LIMIT)
    results, room_at_the_end = run.value
    assert run.most_held == room_at_the_end == 256 * MiB
    assert ([0, 0] in results) == (room > 0)


@pytest.mark.parametrize(("room", "granted"), [(32, 1), (64, 2)])
@pytest.mark.stress
def test_small_graphs_that_are_launched_together_take_a_step_each(memory, room, granted):
    races = memory(f"""
        allocate((256 - {room}) * MiB)
        most = 0
        for steps in itertools.product(range(24), repeat=2):
            threads = [stepping.Stepper(paths.graph_to_launch(size * MiB)) for size in (8, 6)]
            [thread.step(count) for thread, count in zip(threads, steps)]
            frees = [free for result, free in [t.finish() for t in threads] if result == 0]
            most = max(most, len(frees))
            [free() for free in frees], ok(cu.cuCtxSynchronize()), ok(cu.cuDeviceGraphMemTrim(0))
        show(most)
    """)
    assert races.unguarded().most_held == (256 - room + 64) * MiB
    run = races.guarded(**LIMIT)
    assert (run.most_held, run.value) == (256 * MiB, granted)


def test_a_free_never_refunds_the_growth_of_a_request_in_progress(memory):
    races = memory("""
        pool = paths.keep_idle_memory()
        for asking_steps, growing_steps in itertools.product(range(12), repeat=2):
            _, free_earlier = paths.ordered(32 * MiB)
            asking = stepping.Stepper(sizes)
            growing = stepping.Stepper(lambda: paths.ordered(32 * MiB))
            asking.step(asking_steps), growing.step(growing_steps)
            free_earlier(), asking.finish()
            rest = paths.plain(min(sizes()[0], 256 * MiB))
            [free() for result, free in (rest, growing.finish()) if result == 0]
            ok(cu.cuCtxSynchronize()), ok(cu.cuMemPoolTrimTo(pool, c_size_t(0)))
    """)
    assert races.unguarded().most_held > 256 * MiB
    assert races.guarded(**LIMIT).most_held == 256 * MiB


def test_a_pool_is_never_asked_about_once_another_thread_has_destroyed_it(memory):
    run = memory("""
        import threading
        for steps in itertools.count():
            pool = ask(cu.cuMemPoolCreate, paths.properties())
            refused = stepping.Stepper(lambda: (sizes(), allocate(MiB), try_allocate(256 * MiB)))
            if not refused.step(steps):
                break
            destroys = threading.Thread(target=cu.cuMemPoolDestroy, args=[pool])
            destroys.start(), destroys.join(0.1), refused.finish(), destroys.join()
    """).guarded(**LIMIT)
    assert {"cuMemPoolGetAttribute", "cuMemPoolTrimTo"} <= {call["api"] for call in run.calls}
    assert [call for call in run.calls if call["result"] != 0] == []


@pytest.mark.parametrize("path", ["plain", "ordered", "own_pool", "graph"])
def test_an_address_is_reused_while_its_old_context_is_still_ending(memory, path):
    run = memory(f"""
        for steps in itertools.count():
            context = ask(cu.cuCtxCreate_v2, 0, 0)
            allocate(32 * MiB), ask(cu.cuCtxPopCurrent_v2)
            ending = stepping.Stepper(lambda: cu.cuCtxDestroy_v2(context))
            has_more = ending.step(steps)
            paths.{path}(32 * MiB)[1](), ending.finish()
            result, free = paths.plain(256 * MiB)
            if result or not has_more:
                break
            free()
        show(result)
    """)
    assert run.guarded(**LIMIT).value == 0


def test_the_last_release_of_a_context_never_refunds_what_its_next_user_holds(memory):
    races = memory("""
        results = set()
        for steps in itertools.count():
            releasing = stepping.Stepper(lambda: cu.cuDevicePrimaryCtxRelease_v2(0))
            has_more = releasing.step(steps)
            start()
            first, free_first = paths.plain(256 * MiB)
            releasing.finish()
            second, free_second = paths.plain(256 * MiB)
            free_first(), free_second(), results.add((first, second))
            if not has_more:
                break
        show(list(results))
    """)
    assert races.unguarded().value == [[0, 0]]
    assert races.guarded(**LIMIT).value == [[0, 2]]


@pytest.mark.parametrize("trim", ["cu.cuDeviceGraphMemTrim(0)", "try_allocate(256 * MiB)"])
def test_a_graph_is_charged_again_after_a_trim_that_overlapped_its_launch(memory, trim):
    run = memory(f"""
        instance, stream = paths.captured(paths.taking(128 * MiB))
        allocate(2 * MiB)
        for launch_steps, trim_steps in itertools.product(range(22), range(32)):
            launch = stepping.Stepper(lambda: cu.cuGraphLaunch(instance, stream))
            trim = stepping.Stepper(lambda: {trim})
            launch.step(launch_steps), trim.step(trim_steps), launch.finish()
            _, free = paths.plain(sizes()[0])
            cu.cuGraphLaunch(instance, stream)
            trim.finish(), free(), ok(cu.cuDeviceGraphMemTrim(0))
    """).guarded(**LIMIT)
    assert run.most_held == 256 * MiB


@pytest.mark.parametrize("path", ["plain", "ordered"])
def test_a_request_that_the_driver_has_granted_is_not_counted_twice(memory, path):
    races = memory(f"""
        paths.keep_idle_memory()
        results = set()
        for large_steps, small_steps in itertools.product(range(12), range(24)):
            paths.ordered(256 * MiB)[1]()
            large = stepping.Stepper(lambda: paths.ordered(128 * MiB))
            small = stepping.Stepper(lambda: paths.{path}(1024))
            small.step(small_steps), large.step(large_steps)
            for result, free in small.finish(), large.finish():
                results.add(result), free()
        show(list(results))
    """)
    assert races.guarded(**LIMIT).value == [0]
    assert races.guarded(**LIMIT, GUARD_MODE="audit", log=True).findings("memory") == []


def test_requests_that_come_and_go_during_another_are_in_no_peak(memory):
    run = memory("""
        for steps in range(12):
            slow = stepping.Stepper(lambda: paths.ordered(128 * MiB))
            slow.step(steps)
            [paths.ordered(32 * MiB)[1]() for _ in range(3)]
            slow.finish()[1](), ok(cu.cuCtxSynchronize())
    """).guarded(GUARD_MEMORY_LIMIT="1G", log=True)
    assert run.events("end")[0]["peak_bytes"] == run.most_held == 160 * MiB


def test_waits_on_another_thread_never_hold_up_an_allocation(memory):
    run = memory("""
        allocating, waits = stepping.Stepper(lambda: paths.ordered(1024)), 0
        while allocating.step(1) and waits < 100:
            waits += 1
            ok(cu.cuCtxSynchronize())
        show(allocating.done)
    """).guarded(**LIMIT)
    assert run.value


@pytest.mark.parametrize("size", [1024, 1 << 30])
def test_requests_in_progress_take_no_room_that_they_will_not_use(memory, size):
    run = memory(f"""
        paths.ordered(1024)
        results = set()
        for steps in range(30):
            others = [stepping.Stepper(lambda: paths.ordered({size})) for _ in range(7)]
            [other.step(steps) for other in others]
            result, free = paths.plain(224 * MiB)
            results |= {{result, paths.ordered(1024)[0]}}
            [other.finish() for other in others], free()
        show(list(results))
    """).guarded(**LIMIT)
    assert run.value == [0]
