"""Print what the guard costs, as ratios within one run."""

import functools
import json
import os
import statistics
import subprocess
import timeit
from collections.abc import Callable
from pathlib import Path

from harness import environments

ENFORCING = {
    "GUARD_INIT": "log",
    "GUARD_CONTEXT": "defer",
    "GUARD_MEMORY_LIMIT": "1T",
    "GUARD_TRANSFER_HOST_TO_DEVICE": "disallow",
}
ROUTES = {"linked": "bare_linked", "dlsym": "bare_pointer", "lookup": "bare_pointer"}


def measure(build: Path, chosen: str, settings: dict[str, str]) -> dict[str, float]:
    """The median nanoseconds of each chosen benchmark, with their repetitions interleaved."""
    options = {"filter": chosen, "format": "json", "repetitions": 15, "min_time": 0.03}
    options["enable_random_interleaving"] = "true"
    command = [build / "tests/bench/calls", *(f"--benchmark_{k}={v}" for k, v in options.items())]
    environment = {"PATH": os.defpath, "LD_PRELOAD": str(build / "libguard.so"), **settings}
    rows = json.loads(subprocess.check_output(command, env=environment))["benchmarks"]
    medians = [row for row in rows if row.get("aggregate_name") == "median"]
    sizes = {row["run_name"] + " bytes": row["bytes"] for row in medians if "bytes" in row}
    return {row["run_name"]: row["cpu_time"] for row in medians} | sizes


def show(what: str, cost: float, reference: float, most: float) -> None:
    print(f"{what:<62}{cost:8.1f}{reference:10.1f}{cost / reference:7.2f}{most:8.2f}", flush=True)


def allowed_calls(build: Path) -> None:
    for label, settings, calls, most in [
        ("policies on", ENFORCING, "launch|copy", 2.5),
        ("audited and counted", {"GUARD_MODE": "audit", "GUARD_LOG": os.devnull}, "launch", 5),
    ]:
        times = measure(build, f"^({calls})/", settings)
        for call in calls.split("|"):
            for route, bare in ROUTES.items():
                cost, reference = times[f"{call}/{route}"], times[f"{call}/{bare}"]
                show(f"allowed {call}, {route}, {label}", cost, reference, most)


def ledger(build: Path) -> None:
    times = measure(build, "^pair/", {"GUARD_MEMORY_LIMIT": "1T"})

    def added(name: str, case: str) -> float:
        return times[f"pair/{name}/{case}"] - times[f"pair/bare/{case}"]

    for label, case in [("", "10"), (", two threads", "10/threads:2")]:
        what = f"added to allocate and free / a mutex and a map{label}"
        show(what, added("guarded", case), added("simple", case), 1)
    show(
        "the same with 100,000 live / with 10",
        added("guarded", "100000"),
        added("guarded", "10"),
        1.5,
    )
    show("bytes for each live allocation / 100", times["pair/guarded/100000 bytes"], 100, 1)


def compare(
    what: str, guarded: Callable[[], object], plain: Callable[[], object], most: float
) -> None:
    pairs = [[timeit.timeit(run, number=1) * 1000 for run in (guarded, plain)] for _ in range(9)]
    cost, reference = map(statistics.median, zip(*pairs, strict=True))
    show(f"{what}, in ms", cost, reference, most)


def group_start(build: Path) -> None:
    def start_200(**variables: str) -> None:
        script = 'for n in $(seq 200); do echo 1 | env LD_PRELOAD="$1" "$0" & done; wait'
        command = ["sh", "-c", script, build / "tests/bench/member", variables.pop("preload", "")]
        subprocess.run(
            command, env={"PATH": os.defpath, **variables}, capture_output=True, check=True
        )

    group = {"GUARD_MEMORY_LIMIT": "1G", "GUARD_MEMORY_GROUP": f"bench-{os.getpid()}"}
    guarded = functools.partial(start_200, preload=str(build / "libguard.so"), **group)
    compare("200 processes start in one group / unguarded", guarded, start_200, 1.5)
    Path(f"/dev/shm/cudaguard-{os.geteuid()}-bench-{os.getpid()}").unlink()


def import_check(build: Path) -> None:
    python = environments.cpu_build("jax")
    variables = os.environ | {"PYTHONPATH": str(environments.with_package(build))}

    def run(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([python, *arguments], env=variables, capture_output=True)

    check, plain = run("-m", "cudaguard", "check-import", "diffrax"), run("-c", "import diffrax")
    compare("check-import diffrax / the plain import", check, plain, 1.3)


def print_all(build: Path) -> None:
    print(f"{'nanoseconds':<62}{'guarded':>8}{'reference':>10}{'ratio':>7}{'at most':>8}")
    allowed_calls(build)
    ledger(build)
    group_start(build)
    import_check(build)
