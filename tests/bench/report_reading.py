"""How long `cudaguard report` takes over a fleet's logs, and how much memory."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.ratios import show
from harness import environments
from harness.cache import ROOT

LOGS = 1000
BYTES_EACH = 1_000_000
SITES = 100

AUDITED = f"""
from driver import *
start()
there, here = allocate(64), host()
exec(compile("cu.cuMemcpyDtoH_v2(here, there, 64)\\n" * {SITES}, "/app/train.py", "exec"))
"""
BARE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with path.open() as lines:
        for line in lines:
            json.loads(line)
"""


def real_log(build: Path, folder: Path) -> list[dict]:
    variables = {
        "LD_PRELOAD": build / "libguard.so",
        "LD_LIBRARY_PATH": build / "simulator",
        "PYTHONPATH": ROOT / "tests/driver/programs",
        "GUARD_TRANSFER": "log",
        "GUARD_LOG": folder / "real",
    }
    subprocess.run([sys.executable, "-B", "-c", AUDITED], env=variables, check=True)
    return [json.loads(line) for line in (folder / "real").read_text().splitlines()]


def long_job(records: list[dict]) -> str:
    """The same process, had it gone on writing a round of counts each minute."""

    def line(record: dict) -> str:
        return json.dumps(record | {"pid": "PID"}, separators=(",", ":")) + "\n"

    records[0]["rank"] = "RANK"
    text = "".join(line(record) for record in records if record["event"] in ("start", "finding"))
    one_round = [record for record in records if record["event"] in ("count", "totals")]
    minute = 0
    while len(text) < BYTES_EACH:
        minute += 1
        grown = {"count": 6007 * minute, "bytes": 384448 * minute, "wait_seconds": minute / 64}
        for record in one_round:
            later = record | {"time": record["time"] + 60 * minute}
            text += line(later | grown if record["event"] == "count" else later)
    return text + line(records[-1] | {"time": records[-1]["time"] + 60 * minute})


def measure(build: Path, *arguments: str | Path) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of a Python command."""
    variables = {"PYTHONPATH": environments.with_package(build)}
    command = [sys.executable, "-B", *arguments]
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def report_reading(build: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="cudaguard-bench-") as scratch:
        text, logs = long_job(real_log(build, Path(scratch))), Path(scratch, "logs")
        logs.mkdir()
        for rank in range(LOGS):
            own = text.replace('"PID"', str(10000 + rank)).replace('"RANK"', str(rank))
            (logs / f"{rank}.jsonl").write_text(own)
        bare, _ = measure(build, "-c", BARE, logs)
        seconds, megabytes = measure(build, "-m", "cudaguard", "report", "--format=html", logs)
    show(f"report on {LOGS:,} logs of 1 MB / a json.loads loop, in s", seconds, bare, 2)
    show("its peak memory in MB / 200", megabytes, 200, 1)
