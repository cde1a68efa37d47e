"""Logs for the report's tests, where the library cannot be made to write the one that is needed."""

import json
import random

START = 1_700_000_000


def frame(file="/app/train.py", line=1, function="step"):
    return {"file": file, "line": line, "function": function}


class Writer:
    """The lines of one process. Each is a second after the last, unless it is given a time."""

    def __init__(self, pid=10, host="node", time=START, rank=None, ppid=5):
        self.pid, self.host, self.time, self.lines = pid, host, time - 1, []
        self.add("start", version="0.1.0", ppid=ppid, rank=rank, program="/usr/bin/python3")

    def add(self, event, time=None, **fields):
        self.time = self.time + 1 if time is None else time
        record = {"v": 1, "event": event, "time": self.time, "host": self.host, "pid": self.pid}
        self.lines.append(json.dumps(record | fields, separators=(",", ":")) + "\n")
        return self

    def finding(self, id, kind="transfer", **fields):
        site = fields.pop("site", None) or frame(function=id)
        usual = {"action": "logged", "api": "cuMemcpyDtoH_v2", "device": 0, "bytes": 4}
        if kind == "transfer":
            usual |= {"direction": "device_to_host", "explicit": False}
        usual |= {"reason": "GUARD_MODE=audit", "python": [site] if "file" in site else []}
        return self.add("finding", id=id, kind=kind, site=site, **usual | fields)

    def count(self, id, count, bytes=0, wait_seconds=0, **fields):
        return self.add(
            "count", id=id, count=count, bytes=bytes, wait_seconds=wait_seconds, **fields
        )

    def pair(self, id, kind, user_site, site=None, **fields):
        """A finding as the library writes it now; `finding` writes one of the first release."""
        site = site or user_site
        files = [place and place["file"].rpartition("/")[2] for place in (site, user_site)]
        usual = {"package_file": files[0], "user_package_file": files[1], "site_id": id}
        return self.finding(id, kind, site=site, user_site=user_site, **usual | fields)

    def end(self, **totals):
        return self.add("totals", **totals).add("end", **totals)

    def __str__(self):
        return "".join(self.lines)


JOB_SITES = [
    # kind, place, calls, bytes and seconds waited for each, other fields
    ("sync", ("trainer/loop.py", 212, "train_step"), 48000, 0, 9e-4, {"hidden": True}),
    ("storm", ("model/jacobian.py", 57, "columns"), 4100000, 0, 0, {"work": "launch"}),
    ("sync", ("trainer/metrics.py", 31, "flush"), 4800, 0, 2e-3, {"hidden": False}),
    ("transfer", ("data/loader.py", 140, "collate"), 9600, 6 << 20, 0, {}),
    ("transfer", ("trainer/loop.py", 212, "train_step"), 48000, 4, 0, {"action": "would_refuse"}),
    ("prealloc", ("model/defaults.py", 9, "<module>"), 1, 60 << 30, 0, {}),
    ("init", ("model/defaults.py", 9, "<module>"), 1, 0, 0, {"api": "cuInit"}),
]


def job(ranks, straggler, killed):
    """A training job. Only its even ranks flush metrics, and all but one wait about as long."""
    chance = random.Random(0)
    installed = "/opt/venv/lib/python3.12/site-packages/"
    for rank in range(ranks):
        writer = Writer(pid=4000 + rank % 8, host=f"node{rank // 8}", rank=rank)
        for number, (kind, (file, *place), calls, size, wait, fields) in enumerate(JOB_SITES):
            if "metrics" in file and rank % 2:
                continue
            site = frame(installed + file, *place)
            python = [frame(installed + "torch/_tensor.py", 1071, "item"), site, frame()]
            native = [{"module": "/usr/lib/libcudart.so.13", "offset": 4096, "function": None}]
            writer.finding(
                f"{number:016x}", kind, site=site, python=python, native=native, **fields
            )
            calls = max(1, calls // 3) if rank == killed else calls
            wait *= 3 if rank == straggler else chance.uniform(0.7, 1.1)
            writer.count(f"{number:016x}", calls, calls * size, calls * wait)
        totals = {"launches": 5_200_000, "transfers": 57600, "syncs": 52800, "violations": 48000}
        yield writer.add("totals", **totals) if rank == killed else writer.end(**totals)


def report_of(cudaguard, *arguments, **options):
    return json.loads(cudaguard("report", "--format=json", *arguments, **options).out)


def counts_in(report):
    """The calls at each site, by its function."""
    return {site["site"]["function"]: site["count"] for site in report["sites"]}
