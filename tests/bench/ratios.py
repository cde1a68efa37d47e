"""A row of the benchmarks' table: a cost beside its reference from the same run."""

import statistics
import timeit
from collections.abc import Callable


def show(what: str, cost: float, reference: float, most: float) -> None:
    print(f"{what:<62}{cost:8.1f}{reference:10.1f}{cost / reference:7.3f}{most:8.2f}", flush=True)


def compare(
    what: str, guarded: Callable[[], object], plain: Callable[[], object], most: float
) -> None:
    pairs = [[timeit.timeit(run, number=1) * 1000 for run in (guarded, plain)] for _ in range(9)]
    cost, reference = map(statistics.median, zip(*pairs, strict=True))
    show(f"{what}, in ms", cost, reference, most)
