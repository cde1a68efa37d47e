"""One simulated run of the user's command, on a card of a given size."""

import os
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cudaguard.commands import dry_run, installation, simulation
from cudaguard.commands.cards import Card
from cudaguard.commands.run import log_interval, users_environment
from cudaguard.commands.selection import Selection
from cudaguard.commands.supervision import run_to_the_end
from cudaguard.report.read import files
from cudaguard.report.read.findings import Holder, Snapshot
from cudaguard.report.read.logs import Logs
from cudaguard.report.read.processes import Process
from cudaguard.report.table.report import Report

PYTORCHS_CACHE = "libc10_cuda.so"


class Job(NamedTuple):
    command: list[str]
    variables: dict[str, str]
    timeout: float | None


def need_of(process: Process) -> int:
    """The peak of its live tensors or, if no framework says what that is, of its allocations."""
    return process.gauges.peak_used_bytes or process.gauges.peak_bytes or 0


def _beside_cache(peak: Snapshot) -> int | None:
    """What lay outside PyTorch's cache, or None if there was no such cache.

    The log lists the cache as its tensors and its idle part or, if other libraries held more, as
    the allocations that make it up.
    """
    cache = sum(one.bytes for one in peak.holders if one.cached or one.library == PYTORCHS_CACHE)
    cache += peak.used_bytes or 0 if peak.tensors else 0
    return max((peak.held_bytes or 0) - cache, 0) if cache else None


@dataclass(frozen=True)
class Trial:
    code: int | None
    """The exit status, the negated signal, or None after a timeout."""
    progress: list[str]
    """The lines of simulator/values/hooks/trial.py."""
    report: Report
    was_to_train: bool
    """Whether the user gave --steps."""

    @property
    def steps(self) -> int:
        counts = (line.removeprefix("step ") for line in self.progress)
        return max(map(int, filter(str.isdigit, counts)), default=0)

    @property
    def ending(self) -> str:
        if self.code is None:
            return "timeout"
        return "steps" if "stopped" in self.progress else "failure" if self.code else "end"

    @property
    def has_failed(self) -> bool:
        return self.ending == "failure"

    @property
    def is_growing(self) -> bool:
        """Whether a process reached a new peak in the last third of its time."""
        for process in self.report.processes:
            earlier = process.last_time - (process.last_time - process.first_time) / 3
            samples = process.held_samples()
            before = max((held for time, held in samples if time <= earlier), default=0)
            if (process.gauges.peak_bytes or 0) > before:
                return True
        return False

    @property
    def was_short_of_memory(self) -> bool:
        return bool(self.report.shortages)

    @property
    def need(self) -> int:
        return max(map(need_of, self.report.processes), default=0)

    @property
    def holders(self) -> list[Holder]:
        """JAX has none, since the guard sees only the one pool that all its arrays are in."""
        peak = self.report.peak and self.report.peak[1]
        if not peak or (peak.used_bytes is not None and _beside_cache(peak) is None):
            return []
        return [holder for holder in peak.holders if not holder.cached]

    @property
    def beside_tensors(self) -> int:
        """What is allocated outside PyTorch's cache at the peak, such as NCCL's buffers."""
        peak = self.report.peak and self.report.peak[1]
        return _beside_cache(peak) or 0 if peak and peak.used_bytes is not None else 0

    @property
    def failure(self) -> str:
        for process in self.report.processes:
            if process.exception:
                kind, place = process.exception
                return f"it failed with {kind} at {place.line}"
        if self.code and self.code < 0:
            return f"it was killed by a signal ({signal.strsignal(-self.code)})"
        return f"it failed with status {self.code}"


def _environment(job: Job, card: Card, folder: Path) -> dict[str, str]:
    """The user's own policies and simulator settings would change the answer, so they go."""
    wanted = ("GUARD_PROJECT", "CUDASIM_KEEP")
    environment = {
        name: value
        for name, value in users_environment().items()
        if name in wanted or not name.startswith(("GUARD_", "CUDASIM_"))
    }
    environment |= card.variables() | job.variables
    environment |= {
        "CUDASIM_VALUES": "small",
        "CUDASIM_TRIAL": str(folder / "progress"),
        "GUARD_LOG": str(folder / "log").replace("%", "%%"),
    }
    if job.timeout:
        environment["GUARD_LOG_INTERVAL"] = log_interval(job.timeout)
    return simulation.followed(simulation.simulated(installation.with_preload(environment)))


def _downloads(environment: dict[str, str]) -> list[str]:
    """The caches of downloaded models, which a search would otherwise fill again in each run."""
    cache = installation.cache_home(environment)
    hub = f"{environment.get('HF_HOME') or f'{cache}/huggingface'}/hub"
    torchs = f"{environment.get('TORCH_HOME') or f'{cache}/torch'}/hub"
    return list(map(os.path.expanduser, [environment.get("HF_HUB_CACHE") or hub, torchs]))


def run(job: Job, card: Card) -> Trial:
    with tempfile.TemporaryDirectory(prefix="cudaguard-fit-") as name:
        folder = Path(name).resolve()
        for file in "progress", "log":
            (folder / file).touch()
        environment = _environment(job, card, folder)
        environment = dry_run.begin_dry(environment, [str(folder), *_downloads(environment)])
        try:
            code = run_to_the_end(job.command, environment, job.timeout, stdout=2)
        finally:
            dry_run.discard(environment)
        report = Selection().report(Logs(files.find([str(folder / "log")])))
        return Trial(
            code,
            (folder / "progress").read_text().splitlines(),
            report,
            "CUDASIM_STEPS" in job.variables,
        )
