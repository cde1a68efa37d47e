"""Random allocations, frees, mappings and context teardowns on four threads. Then frees all, and
prints how many requests were granted and refused, and whether the whole limit can be had."""

import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import paths
from driver import MiB, ask, cu, ok, show, sizes, start, try_allocate

OWNED_BY_CONTEXT = [paths.plain, paths.pitched, paths.array, paths.volume, paths.mipmap]
# These take whole steps. Holes would let a pool exceed the limit for a moment, until it is undone.
SHARE_A_POOL = [paths.ordered, paths.ordered_per_thread, paths.default_pool]


def work(seed):
    chance, results, held = random.Random(seed), Counter(), []
    start()
    for _ in range(400):
        step = chance.random()
        if step < 0.4 and held:
            held.pop(chance.randrange(len(held)))()
        elif step < 0.45:
            ok(cu.cuStreamSynchronize(None))
        elif step < 0.55:
            context = ask(cu.cuCtxCreate_v2, 0, 0)
            results.update(chance.choice(OWNED_BY_CONTEXT)(16 * MiB)[0] for _ in range(3))
            ok(cu.cuCtxDestroy_v2(context))
        else:
            path = chance.choice(paths.ALL)
            unit = 32 if path in SHARE_A_POOL else 2
            result, free = path(chance.randint(1, 80 // unit) * unit * MiB)
            results[result] += 1
            held += [free] if result == 0 else []
    for free in held:
        free()
    return results


start()
seed = int(sys.argv[1])
with ThreadPoolExecutor(4) as threads:
    results = sum(threads.map(work, range(4 * seed, 4 * seed + 4)), Counter())
ok(cu.cuCtxSynchronize())
show([results, try_allocate(sizes()[1])])
