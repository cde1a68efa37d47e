"""What every format says of processes, memory and jobs. Escape the result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudaguard._findings import Frame
from cudaguard.report import packages, sentences, words
from cudaguard.report.holders import Holder
from cudaguard.report.jobs import Job, Name, name_of
from cudaguard.report.merging import Report, Shortage
from cudaguard.report.processes import Fate, Process
from cudaguard.report.states import State, state_of
from cudaguard.report.words import counted

CACHE_NOTE = (
    "Under a caching allocator, such as PyTorch's, a holder is the line that grew the cache."
)
MOST_RUNS_OF_RANKS = 12
FEW = 4


class Notice(NamedTuple):
    state: State
    sentence: str
    details: list[str]


def line_at(user_frame: Frame | None, frame: Frame | None, report: Report) -> str:
    """The user's line, or else the site."""
    frame = user_frame or frame or Frame()
    known = frame.file and report.package_files.get(frame.file)
    return sentences.shortened(frame, known or packages.guessed(frame))


def place(user_frame: Frame | None, frame: Frame | None, report: Report) -> str:
    text = line_at(user_frame, frame, report)
    is_beneath = user_frame and frame and user_frame != frame
    return f"{text}, inside {line_at(None, frame, report)}" if is_beneath else text


def job_name(name: Name) -> str:
    parts = (f"job {value}" if label == "job" else value for label, value in name if value)
    return ", ".join(map(words.clipped, parts))


def _ranks(processes: Sequence[Process]) -> str:
    ranks = sorted({process.rank for process in processes if process.rank is not None})
    return words.numbered("rank", ranks, MOST_RUNS_OF_RANKS) if ranks else ""


def who(processes: Sequence[Process]) -> str:
    """They are of one job."""
    first, ranks = processes[0], _ranks(processes)
    if len(processes) == 1:
        text = f"{ranks}{', ' if ranks else ''}pid {first.pid} on {words.clipped(first.host)}"
    else:
        text = ranks or counted(len(processes), "process", "processes")
    return f"{text} ({job})" if (job := job_name(name_of(first))) else text


def _last_seen(processes: list[Process], report: Report) -> Iterator[str]:
    """Many are told by job. Those that were last seen in a wait come first."""
    groups, is_few = defaultdict(list), len(processes) <= FEW or report.shows_all
    for process in sorted(processes, key=lambda process: process.gauges.waiting is None):
        wait = process.gauges.waiting
        at = wait and place(wait.user_frame, wait.frame, report)
        groups[process if is_few else name_of(process), at].append(process)
    for (_, at), group in groups.items():
        text = f"{who(group)}, last seen {words.moment(max(p.last_time for p in group))}"
        waits = [p.gauges.waiting.seconds for p in group if p.gauges.waiting]
        yield f"{text}, after waiting {words.duration(max(waits))} at {at}" if waits else text


def _stuck(processes: list[Process], report: Report) -> Iterator[str]:
    """By job and line, the longest wait first."""
    groups, seconds = defaultdict(list), defaultdict[tuple[Name, str], float](float)
    for process in processes:
        if waiting := process.gauges.waiting:
            key = name_of(process), place(waiting.user_frame, waiting.frame, report)
            groups[key].append(process)
            seconds[key] = max(seconds[key], waiting.seconds)
    jobs = {job.name: job for job in report.jobs}
    for name, at in sorted(groups, key=lambda key: -seconds[key]):
        group, job = groups[name, at], jobs[name]
        text = f"{who(group)}, waiting {words.duration(seconds[name, at])} at {at}"
        # Where most ranks wait, the cause is often one of the few that do not.
        others = [p for p in job.processes if state_of(p, report.now) is not State.STUCK]
        if 0 < len(others) < len(group) and (ranks := _ranks(others)):
            text += f"; not waiting: {ranks}"
        yield text


def notices(report: Report) -> Iterator[Notice]:
    """One for each way of having no `end` line, the most urgent first."""
    for state, one, many in [
        (State.STUCK, "is stuck", "are stuck"),
        (State.DEAD, "is dead (killed or crashed)", "are dead (killed or crashed)"),
        (State.UNKNOWN, "never ended (killed, crashed or still running)", ""),
        (State.RUNNING, "is running", "are running"),
        (State.ENDED, "called exec, or restarted under the same pid", ""),
    ]:
        is_ended = state is State.ENDED
        processes = report.with_fate(Fate.REPLACED) if is_ended else report.in_state(state)
        if not processes:
            continue
        sentence = counted(len(processes), f"process {one}", f"processes {many or one}")
        if len(set(map(name_of, processes))) == 1 and (ranks := _ranks(processes)):
            sentence += f": {ranks}"
        details = (_stuck if state is State.STUCK else _last_seen)(processes, report)
        yield Notice(state, sentence, list(details))


def states(job: Job) -> str:
    return ", ".join(f"{job.states[state]:,} {state.value}" for state in State if job.states[state])


def memory(report: Report) -> Iterator[str]:
    most = report.everyone.memory
    if most.peak_bytes:
        size = words.size(most.peak_bytes)
        yield f"Peak GPU memory: {size}, the most that one process held on one device"
    if most.held_bytes is None or not (most.peak_bytes or most.peak_pinned_bytes):
        return
    used = "" if most.used_bytes is None else f" ({words.size(most.used_bytes)} in use)"
    live = f", and {words.size(most.live_bytes)} by all live processes" if most.live_bytes else ""
    yield f"Held when last seen: {words.size(most.held_bytes)}{used} by one process{live}"
    if most.peak_pinned_bytes:
        peak, last = words.size(most.peak_pinned_bytes), words.size(most.pinned_bytes or 0)
        yield f"Pinned host memory: {peak} at one process's peak, and {last} when last seen"
    else:
        yield "Pinned host memory: none"


def shortage_heading(shortage: Shortage, report: Report) -> str:
    pair = shortage.pair
    what = "Out of GPU memory" if pair.finding.kind == "out_of_memory" else "Over the memory limit"
    times = ("at least " if pair.is_lower_bound else "") + counted(pair.count, "time")
    return f"{what} {times} at {line_at(pair.finding.user_frame, pair.finding.frame, report)}"


def shortage_moment(shortage: Shortage) -> str:
    return f"last at {words.moment(shortage.last_time)} in {who([shortage.process])}"


def shortage_sizes(shortage: Shortage) -> str:
    snapshot = shortage.snapshot
    parts = [f"asked for {words.size(snapshot.asked_bytes)}"] if snapshot.asked_bytes else []
    parts += [] if snapshot.held_bytes is None else [f"held {words.size(snapshot.held_bytes)}"]
    device = "" if snapshot.device is None else f" on GPU {snapshot.device}"
    return f"it {' and '.join(parts)}{device}" if parts else ""


def holder_place(holder: Holder, report: Report) -> str:
    text = place(holder.user_frame, holder.frame, report)
    return f"{text} ({holder.library})" if holder.library else text


def _held_at(process: Process, time: float) -> float:
    if not process.first_time <= time <= process.last_time + (process.interval or 0):
        return 0
    samples = (pair for one in process.histories for pair in zip(one.times, one.held, strict=True))
    # A sample covers the time up to it.
    later = min((sample for sample in samples if sample[0] >= time), default=None)
    return later[1] if later else process.gauges.held_bytes or 0


def neighbour(shortage: Shortage, report: Report) -> str | None:
    """A process that held little may have been crowded out by another."""
    victim, own = shortage.process, shortage.snapshot.held_bytes
    if shortage.pair.finding.kind != "out_of_memory" or own is None:
        return None
    on_host = (p for p in report.processes if p.host == victim.host and p is not victim)
    held = {process: _held_at(process, shortage.last_time) for process in on_host}
    other = max(held, key=held.__getitem__, default=None)
    if other is None or held[other] <= 2 * own:
        return None
    return f"{who([other])} held {words.size(int(held[other]))} on one of that host's GPUs then"


def job_figures(job: Job) -> dict[str, str]:
    """The columns of the table of jobs."""
    saving, most = job.saving_seconds, job.memory
    share = saving and job.run_seconds and words.percentage(min(saving / job.run_seconds, 1))
    sizes = {"held": most.held_bytes, "peak": most.peak_bytes, "pinned": most.peak_pinned_bytes}
    return {
        "saving": words.duration(saving) if saving else "-",
        "of run": share or "-",
        **{name: words.size(size) if size else "-" for name, size in sizes.items()},
        "OOM": words.roughly(job.out_of_memory) if job.out_of_memory else "-",
    }


def job_title(job: Job) -> str:
    """With its scripts, where its name does not give them."""
    name, scripts = job_name(job.name) or "(none)", job.scripts()
    if scripts and not dict(job.name).get("script"):
        name += f" ({words.some([words.clipped(script) for script in scripts], 2)})"
    return name


def section_title(section: Report) -> str:
    ((label, value),) = section.everyone.name
    return f"{label}={words.clipped(value)}" if value else f"no {label}"


def table_of(report: Report) -> tuple[str, list[Job]]:
    """Its jobs, or with `--by` its sections."""
    if report.sections and report.selection.by:
        return report.selection.by, [section.everyone for section in report.sections]
    return "job", report.jobs
