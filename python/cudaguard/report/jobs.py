"""Processes taken together: a job, or all that share a label's value."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cudaguard.report.processes import Process
from cudaguard.report.states import LIVE, State, state_of

Name = tuple[tuple[str, str], ...]
"""Labels and their values."""


def name_of(process: Process) -> Name:
    """With no scheduler to name jobs, one user's runs of one script are a job."""
    job = process.labels.get("job", "")
    return ("user", process.user), ("job", job), ("script", "" if job else process.script)


@dataclass(slots=True)
class Memory:
    """Each is the most of any one process, and None if no log has it."""

    peak_bytes: int = 0
    held_bytes: int | None = None
    used_bytes: int | None = None
    """Of the process that held the most."""
    pinned_bytes: int | None = None
    peak_pinned_bytes: int | None = None
    live_bytes: int = 0
    """But this is a sum: all that running and stuck processes hold, on all devices."""

    def add(self, process: Process, state: State) -> None:
        gauges = process.gauges
        self.peak_bytes = max(self.peak_bytes, gauges.peak_bytes)
        if gauges.held_bytes is not None and gauges.held_bytes >= (self.held_bytes or 0):
            self.held_bytes, self.used_bytes = gauges.held_bytes, gauges.used_bytes
        if gauges.pinned_bytes is not None:
            self.pinned_bytes = max(self.pinned_bytes or 0, gauges.pinned_bytes)
        if gauges.peak_pinned_bytes is not None:
            self.peak_pinned_bytes = max(self.peak_pinned_bytes or 0, gauges.peak_pinned_bytes)
        self.live_bytes += gauges.total_held_bytes if state in LIVE else 0


@dataclass(slots=True, eq=False)
class Job:
    name: Name
    processes: list[Process] = field(default_factory=list)
    states: Counter[State] = field(default_factory=Counter)
    memory: Memory = field(default_factory=Memory)
    saving_seconds: float = 0.0
    run_seconds: float = 0.0
    out_of_memory: int = 0
    """Failed allocations, those at our limit included."""

    def add(self, process: Process, now: float) -> None:
        state = state_of(process, now)
        self.processes.append(process)
        self.states[state] += 1
        self.memory.add(process, state)
        self.saving_seconds += process.saving_seconds
        self.run_seconds += process.run_seconds
        self.out_of_memory += process.out_of_memory

    def scripts(self) -> list[str]:
        return sorted({process.script for process in self.processes} - {""})


def together(name: Name, processes: Iterable[Process], now: float) -> Job:
    job = Job(name)
    for process in processes:
        job.add(process, now)
    return job


def grouped(
    processes: Iterable[Process], now: float, name: Callable[[Process], Name] = name_of
) -> list[Job]:
    """The largest saving first."""
    groups: dict[Name, list[Process]] = {}
    for process in processes:
        groups.setdefault(name(process), []).append(process)
    jobs = (together(key, members, now) for key, members in groups.items())
    return sorted(jobs, key=lambda job: (-job.saving_seconds, job.name))


def foremost(jobs: list[Job], most: int) -> list[Job]:
    """Those with the largest saving, but up to half the places go to jobs in trouble."""

    def trouble(job: Job) -> tuple[bool, ...]:
        return job.states[State.STUCK] > 0, job.out_of_memory > 0, job.states[State.DEAD] > 0

    troubled = sorted((job for job in jobs if any(trouble(job))), key=trouble, reverse=True)
    chosen = set(list(dict.fromkeys([*troubled[: most // 2], *jobs]))[:most])
    return [job for job in jobs if job in chosen]
