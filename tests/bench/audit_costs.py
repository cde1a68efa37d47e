"""What an audit adds to real frameworks and workloads, with the library that the wheel holds."""

import contextlib
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from bench.ratios import show
from harness import environments
from harness.cache import ROOT

JOBS = ROOT / "tests/workloads/jobs"
ONE_RANK = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_PORT": "0"}
OFFLINE = {"MASTER_ADDR": "127.0.0.1", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

# The real driver has threads, and without one glibc's and C++'s locks take a short cut.
LOOP = """
import threading, added
threading.Thread(target=threading.Event().wait, daemon=True).start()
{}
while True:
    added.take_turn()
    for _ in range(1000):
        {}
"""
TORCH = "import torch; x = torch.ones(1).cuda()"
JAX = "import jax; double = jax.jit(lambda a: a + a); x = double(jax.device_put(1.0))"

# This is the whole model of 124 million parameters, with one read of its loss in each step.
GPT2 = """
import threading, added, torch, transformers
threading.Thread(target=threading.Event().wait, daemon=True).start()
with torch.device("cuda"):
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.ones(4, 256, dtype=torch.long)
while True:
    batch = tokens.cuda()
    loss = model(input_ids=batch, labels=batch).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    added.read(loss)
"""


def library_of_wheel(folder: str) -> str:
    for wheel in ROOT.glob(f"dist/*{os.uname().machine}.whl"):
        ZipFile(wheel).extract(".cudaguard.mesonpy.libs/libguard-unwind.so", folder)
        return ZipFile(wheel).extract(".cudaguard.mesonpy.libs/libguard.so", folder)
    sys.exit("this benchmark needs the wheel; run tests/run --wheels first")


@contextlib.contextmanager
def started(
    build: Path, arguments: list[str], audited: bool
) -> Iterator[tuple[socket.socket, int]]:
    """A job that makes one step for each byte that it is sent, and answers with its time."""
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryDirectory() as folder:
        variables = ONE_RANK | OFFLINE | {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]}
        variables |= {"JOB_STEPS": "400", "JOB_CHANNEL": str(theirs.fileno())}
        variables["PYTHONPATH"] = f"{JOBS}:{ROOT}/examples"
        if audited:
            variables |= {"GUARD_MODE": "audit", "GUARD_LOG": f"{folder}/log"}
            variables["LD_PRELOAD"] = library_of_wheel(folder)
        with theirs:
            process = subprocess.Popen(
                [environments.frameworks(), "-B", *arguments],
                env=environments.simulating(build, variables),
                cwd=folder,
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        with process, ours:
            yield ours, process.pid


def paired_steps(
    build: Path, arguments: list[str], pairs: int, steps: int
) -> list[list[tuple[float, float]]]:
    """Returns the audited and the plain seconds of each step, for each pair of processes.

    Two processes differ by a few percent through their memory layout alone, so there are several
    pairs. They share a processor and take turns, as its speed drifts.
    """

    def step(channel: socket.socket) -> float:
        channel.send(b"\n")
        return float(channel.recv(64))

    rounds = []
    for _ in range(pairs):
        with started(build, arguments, True) as audited, started(build, arguments, False) as plain:
            for channel, pid in (audited, plain):
                assert channel.recv(64), f"{arguments} failed before its first step"
                os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])
            rounds.append([(step(audited[0]), step(plain[0])) for _ in range(steps)])
    return rounds


def typical(pairs: list[list[tuple[float, float]]], steps: slice) -> tuple[float, float]:
    """Returns the audited and the plain milliseconds, by the median ratio of neighbouring steps."""
    rounds = [times for pair in pairs for times in pair[steps]]
    plain = 1000 * statistics.median(seconds for _, seconds in rounds)
    return plain * statistics.median(a / b for a, b in rounds), plain


def audited_loops(build: Path) -> None:
    def microseconds(setup: str, statement: str) -> tuple[float, float]:
        pairs = paired_steps(build, ["-c", LOOP.format(setup, statement)], pairs=11, steps=25)
        return typical(pairs, slice(10, None))

    tiny = microseconds(TORCH, "(x * x + x).relu_()")
    show("three tiny PyTorch operations, audited / not, in us", *tiny, 1.01)
    audited, plain = microseconds(TORCH, "x.item()")
    show(f"what an audit adds to an .item() of {plain:.1f} us / 3 us", audited - plain, 3, 1)
    show("a tiny jitted call, audited / not, in us", *microseconds(JAX, "double(x)"), 1.02)
    # JAX keeps an array's value once it has been read, so each read needs a new array.
    audited, plain = microseconds(JAX, "float(double(x))")
    show(
        f"what it adds to a jitted call and a read of {plain:.0f} us / 20 us",
        audited - plain,
        20,
        1,
    )


def audited_workloads(build: Path) -> None:
    jobs = {"GPT-2": (["-c", GPT2], 21, 1.02)}
    for job in sorted(set(JOBS.glob("*.py")) - {JOBS / "added.py"}):
        jobs[job.stem] = [str(job)], 5, 1.05
    for name, (arguments, count, target) in jobs.items():
        pairs = paired_steps(build, arguments, count, steps=200)
        # The search for storms samples a thread's first 65,000 calls more often than the rest.
        for first, last in (15, 100), (100, 200):
            times = typical(pairs, slice(first, last))
            show(f"steps {first} to {last} of {name}, audited / not, in ms", *times, target)
