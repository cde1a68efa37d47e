"""Print what the guard costs, as ratios within one run."""

import json
import os
import statistics
import subprocess
import time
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
    return {r["run_name"]: r["cpu_time"] for r in rows if r.get("aggregate_name") == "median"}


def show(what: str, cost: float, reference: float, most: float) -> None:
    print(f"{what:<58}{cost:8.1f}{reference:10.1f}{cost / reference:7.2f}{most:8.2f}", flush=True)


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


def import_check(build: Path) -> None:
    python = environments.cpu_build("jax")
    variables = os.environ | {"PYTHONPATH": str(environments.with_package(build))}

    def milliseconds(*arguments: str) -> float:
        before = time.perf_counter()
        subprocess.run([python, *arguments], env=variables, capture_output=True)
        return (time.perf_counter() - before) * 1000

    check, plain = ("-m", "cudaguard", "check-import", "diffrax"), ("-c", "import diffrax")
    pairs = [(milliseconds(*check), milliseconds(*plain)) for _ in range(9)]
    cost, reference = map(statistics.median, zip(*pairs, strict=True))
    show("check-import diffrax / the plain import, in ms", cost, reference, 1.3)


def print_all(build: Path) -> None:
    print(f"{'nanoseconds':<58}{'guarded':>8}{'reference':>10}{'ratio':>7}{'at most':>8}")
    allowed_calls(build)
    import_check(build)
