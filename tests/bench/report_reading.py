"""How long `cudaguard report` takes over a fleet's logs, and how much memory."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.ratios import show
from harness import environments
from harness.cache import ROOT

RANKS, USERS = 8, 100

AUDITED = """
from driver import *
start()
there, here = allocate(64), host()
exec(compile("cu.cuMemcpyDtoH_v2(here, there, 64)\\n" * int(sys.argv[1]), "/app/train.py", "exec"))
"""
BARE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with path.open() as lines:
        for line in lines:
            json.loads(line)
"""


def real_log(build: Path, folder: Path, sites: int) -> list[dict]:
    variables = {
        "LD_PRELOAD": build / "libguard.so",
        "LD_LIBRARY_PATH": build / "simulator",
        "PYTHONPATH": ROOT / "tests/driver/programs",
        "GUARD_MODE": "audit",
        "GUARD_LOG": folder / "real",
    }
    subprocess.run([sys.executable, "-B", "-c", AUDITED, str(sites)], env=variables, check=True)
    return [json.loads(line) for line in (folder / "real").read_text().splitlines()]


def long_job(records: list[dict], size: int) -> str:
    """The same process, had it gone on writing a round of counts each minute."""

    def line(record: dict) -> str:
        return json.dumps(record | {"pid": "PID"}, separators=(",", ":")) + "\n"

    records[0] |= {"rank": "RANK", "labels": {"user": "USER", "job": "JOB", "script": "train.py"}}
    text = "".join(line(record) for record in records if record["event"] in ("start", "finding"))
    calls = {record["id"] for record in records if record.get("kind") in ("transfer", "sync")}
    one_round = [one for one in records if one["event"] == "count" and one["id"] in calls]
    one_round.append(records[-1] | {"event": "totals"})
    for minute in itertools.count(1):
        time = records[-1]["time"] + 60 * minute
        grown = {"count": 6007 * minute, "bytes": 384448 * minute, "last_time": time}
        grown |= {"wait_seconds": minute / 64, "saving_seconds": minute / 128}
        for record in one_round:
            text += line(record | {"time": time} | (grown if record["event"] == "count" else {}))
        if len(text) >= size:
            break
    return text + line(records[-1] | {"time": time})


def measure(build: Path, *arguments: str | Path, out: Path) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of a Python command."""
    variables = {"PYTHONPATH": environments.with_package(build)}
    command = [sys.executable, "-B", *arguments]
    with out.open("w") as file, subprocess.Popen(command, env=variables, stdout=file) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def compare(build: Path, processes: int, sites: int, size: int, most_megabytes: int) -> None:
    with tempfile.TemporaryDirectory(prefix="cudaguard-bench-") as scratch:
        text = long_job(real_log(build, Path(scratch), sites), size)
        logs, page = Path(scratch, "logs"), Path(scratch, "page")
        logs.mkdir()
        for number in range(processes):
            job, rank = divmod(number, RANKS)
            own = text.replace('"PID"', str(10000 + number)).replace('"RANK"', str(rank))
            own = own.replace('"JOB"', f'"{job}"').replace('"USER"', f'"user{job % USERS}"')
            (logs / f"{number}.jsonl").write_text(own)
        bare, _ = measure(build, "-c", BARE, logs, out=page)
        command = ("-m", "cudaguard", "report", "--format=html", logs)
        seconds, megabytes = measure(build, *command, out=page)
        page_megabytes = page.stat().st_size / 1e6
    what = f"{processes:,} logs of {len(text) / 1000:,.0f} kB"
    show(f"report on {what} / a json.loads loop, in s", seconds, bare, 2)
    show(f"its peak memory in MB / {most_megabytes}", megabytes, most_megabytes, 1)
    show("its page in MB / 5", page_megabytes, 5, 1)


def report_reading(build: Path) -> None:
    compare(build, processes=1000, sites=50, size=1_000_000, most_megabytes=200)


def fleet_reading(build: Path) -> None:
    """Short logs are the worst case for the work on each process, and idle ones for its history."""
    compare(build, processes=10_000, sites=20, size=0, most_megabytes=500)
    compare(build, processes=10_000, sites=0, size=50_000, most_megabytes=500)
