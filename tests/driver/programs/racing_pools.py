"""Two threads draw on a pool that has idle memory, stopped at every pair of points, while a third
takes whatever room the limit shows. Prints the results that they got, and the room at the end."""

import itertools
import sys

import paths
from driver import MiB, c_size_t, cu, ok, show, sizes, start
from stepping import Stepper

LIMIT = 256 * MiB


def request(path, size):
    if path == "ordered":
        return lambda: paths.ordered(size)
    return paths.graph_to_launch(size)


def race(path, room, first_steps, second_steps):
    """Returns both results, and whether each thread had more to do when it was stopped."""

    def fill(leaving=0):
        size = min(sizes()[0], LIMIT) - leaving
        taken.extend([paths.plain(size)] if size > 0 else [])

    taken = []
    request(path, 96 * MiB)()[1]()
    fill(leaving=room)
    first, second = Stepper(request(path, 90 * MiB)), Stepper(request(path, 60 * MiB))
    stopped = first.step(first_steps), second.step(second_steps)
    for thread in first, second:
        fill()
        taken.append(thread.finish())
    results = first.result[0], second.result[0]
    for result, free in taken:
        if result == 0:
            free()
    ok(cu.cuCtxSynchronize())
    ok(cu.cuMemPoolTrimTo(pool, c_size_t(0))), ok(cu.cuDeviceGraphMemTrim(0))
    return results, stopped


start()
pool = paths.keep_idle_memory()
seen = set()
for first_steps in itertools.count():
    for second_steps in itertools.count():
        results, (first_had_more, second_had_more) = race(
            sys.argv[1], int(sys.argv[2]) * MiB, first_steps, second_steps
        )
        seen.add(results)
        if not second_had_more:
            break
    if not first_had_more:
        break
show([sorted(seen), sizes()[0]])
