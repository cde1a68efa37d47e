"""Random blocks of scopes and budgets, by seed: `together SEED...`, or each `alone SEED...`."""

import contextlib
import random
import sys

import cudaguard
from driver import MiB, allocate, ask, cu, host, in_child, launch, load_kernel, ok, show, start
from paths import from_pool, graph, keep_idle_memory, mapped, ordered, physical, plain, properties

SIZES = (4, 4096, 4 * MiB, 40 * MiB, 100 * MiB)
made = {}


def set_up():
    start()
    keep_idle_memory()
    pool = keep_idle_memory(ask(cu.cuMemPoolCreate, properties()))
    made.update(kernel=load_kernel(), buffer=allocate(64), pool=pool)


def older_pool(size):
    return from_pool(made["pool"], size)


def take_memory(chance, frees):
    path = chance.choice((plain, ordered, older_pool, graph, physical, mapped))
    result, free = path(max(chance.choice(SIZES), 2 * MiB if path in (physical, mapped) else 0))
    ok(result)
    frees.append(free)


def act(chance, frees, verdicts, depth):
    choice = chance.randrange(8 if depth < 3 else 6)
    if choice < 2:
        take_memory(chance, frees)
    elif choice == 2 and frees:
        frees.pop(chance.randrange(len(frees)))()
    elif choice == 3:
        ok(launch(made["kernel"]))
    elif choice == 4:
        verdicts.append(cu.cuMemcpyHtoD_v2(made["buffer"], host(), 4))
    elif choice == 5:
        verdicts.append(cu.cuCtxSynchronize())
    elif choice > 5:
        block(chance, frees, verdicts, depth + 1)


def choose_scope(chance):
    limits = {"launches": chance.randrange(4), "syncs": chance.randrange(4)}
    limits |= {"transfers": chance.randrange(3), "memory": chance.choice(SIZES)}
    chosen = dict(chance.sample(sorted(limits.items()), 2))
    return chance.choice(
        (
            *[lambda: cudaguard.budget(**chosen)] * 4,
            lambda: cudaguard.transfer_guard("disallow"),
            lambda: cudaguard.transfer_guard("allow"),
            cudaguard.explicit,
            cudaguard.no_gpu,
        )
    )()


def block(chance, frees, verdicts, depth=0):
    used, verdict = None, "failed"
    with contextlib.suppress(cudaguard.Violation):
        with choose_scope(chance) as used:
            for _ in range(chance.randrange(7)):
                act(chance, frees, verdicts, depth)
        verdict = "passed"
    verdicts.append([verdict, used and [used.launches, used.syncs, used.transfers, used.memory]])


def run(seed):
    """Allocates before its block, which may free that, and leaves something allocated."""
    chance, frees, verdicts = random.Random(seed), [], []
    for _ in range(chance.randrange(3)):
        take_memory(chance, frees)
    block(chance, frees, verdicts)
    for free in frees[1:]:
        free()
    return verdicts


def run_alone(seed):
    return in_child(lambda: set_up() or run(seed))


seeds = [int(seed) for seed in sys.argv[2:]]
if sys.argv[1] == "together":
    set_up()
show({seed: (run if made else run_alone)(seed) for seed in seeds})
