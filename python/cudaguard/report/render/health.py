"""Wording about processes, memory and jobs, shared by all formats."""

from collections.abc import Iterator, Sequence

from cudaguard.report import words
from cudaguard.report.read.processes import Process, State, ranks_of
from cudaguard.report.render import figures, sentences
from cudaguard.report.render.details import MOST_RUNS_OF_RANKS
from cudaguard.report.table import strays
from cudaguard.report.table.groups import grouped
from cudaguard.report.table.report import Name, Report, name_of
from cudaguard.report.words import counted

FEW = 4
_STATES = {
    State.STUCK: "{be} stuck",
    State.DEAD: "{be} dead (killed or crashed)",
    State.UNKNOWN: "never ended (killed, crashed or still running)",
    State.IDLE: "{be} idle",
    State.RUNNING: "{be} running",
    State.ENDED: "called exec, or restarted under the same pid",
}


def job_name(name: Name) -> str:
    parts = (f"job {value}" if label == "job" else value for label, value in name if value)
    return ", ".join(map(words.clipped, parts))


def _ranks(processes: Sequence[Process]) -> str:
    ranks = ranks_of(processes)
    return words.numbered("rank", ranks, MOST_RUNS_OF_RANKS) if ranks else ""


def who(processes: Sequence[Process]) -> str:
    """Names some processes, which must all belong to one job."""
    first, ranks = processes[0], _ranks(processes)
    if len(processes) == 1:
        text = f"{ranks}{', ' if ranks else ''}pid {first.pid} on {words.clipped(first.host)}"
    else:
        text = ranks or counted(len(processes), "process", "processes")
    return f"{text} ({job})" if (job := job_name(name_of(first))) else text


def _whereabouts(processes: list[Process], report: Report) -> Iterator[str]:
    """Many processes are described by job and line. The longest wait comes first."""
    waits = {p: p.gauges.waiting for p in processes if p.gauges.waiting}
    places = {p: sentences.line_and_site(wait.place, report) for p, wait in waits.items()}
    is_stuck, jobs = processes[0].state is State.STUCK, {job.name: job for job in report.jobs}
    is_few = not is_stuck and (len(processes) <= FEW or report.detail == "all")
    ordered = sorted(processes, key=lambda p: -waits[p].seconds if p in waits else 1)
    for group in grouped(ordered, lambda p: (p if is_few else name_of(p), places.get(p))).values():
        one = group[0]
        wait = one in waits and f"waiting {words.duration(waits[one].seconds)} at {places[one]}"
        if not is_stuck:
            seen = words.moment(max(process.last_time for process in group))
            yield f"{who(group)}, last seen {seen}" + (f", after {wait}" if wait else "")
            continue
        # Where most ranks wait, the cause is often one of the few that do not.
        others = [p for p in jobs[name_of(one)].processes if p.state is not State.STUCK]
        ranks = _ranks(others) if len(others) < len(group) else ""
        yield f"{who(group)}, {wait}" + (f"; not waiting: {ranks}" if ranks else "")


def _idlers(processes: list[Process]) -> Iterator[str]:
    """Each job's idle processes get one line. The job that holds the most comes first."""
    jobs = grouped(processes, name_of).values()
    held = [(sum(process.gauges.on_all_devices for process in own), own) for own in jobs]
    for size, own in sorted(held, key=lambda pair: -pair[0]):
        length = words.duration(min(process.gauges.idle_seconds for process in own))
        yield f"{who(own)}, holding {words.size(size)} and using no GPU for {length}"


def notices(report: Report) -> Iterator[tuple[State, str, list[str]]]:
    """A sentence and its details for each way of having no `end` line, the most urgent first."""
    for state, what in _STATES.items():
        if own := [p for p in report.in_state(state) if p.is_replaced or state is not State.ENDED]:
            is_one_job = len(set(map(name_of, own))) == 1
            ranks = f": {_ranks(own)}" if is_one_job and _ranks(own) else ""
            one, many = f"process {what.format(be='is')}", f"processes {what.format(be='are')}"
            named = _idlers(own) if state is State.IDLE else _whereabouts(own, report)
            yield state, counted(len(own), one, many) + ranks, list(named)


def states(job: Report) -> str:
    return ", ".join(f"{len(own):,} {one.value}" for one in State if (own := job.in_state(one)))


def memory(report: Report) -> Iterator[str]:
    if peak := figures.PEAK.shown(report):
        what = "the most that one process held on one device"
        doubt = "which is unreliable, as an uncomputed value decided a size"
        peak += f" ({used} in use)" if (used := figures.PEAK_USED.shown(report)) else ""
        yield f"Peak GPU memory: {peak}, {doubt if report.is_peak_unreliable else what}"
    used, live = figures.USED.shown(report), figures.LIVE.shown(report)
    if used or live:
        held = words.size(report.most("held_bytes") or 0) + (used and f" ({used} in use)")
        live = live and f", and {live} by all live processes"
        yield f"Held when last seen: {held} by one process{live}"
    if pinned := figures.PEAK_PINNED.shown(report):
        last = words.size(report.most("pinned_bytes") or 0)
        yield f"Pinned host memory: {pinned} at one process's peak, and {last} when last seen"


def stray_contexts(report: Report) -> list[str]:
    def key(stray: strays.Stray) -> tuple[Name, int, str]:
        return name_of(stray.row.process), stray.device, str(stray.row.finding.line)

    def whose(own: list[strays.Stray]) -> str:
        if len(own) == 1 and own[0].rank is not None and own[0].row.process.start.rank is None:
            return f"rank {own[0].rank} ({who([own[0].row.process])})"
        return who([one.row.process for one in own])

    return [
        f"A context on GPU {device} launched nothing, in {whose(own)}, from {line}: {own[0].fix}"
        for (_, device, line), own in grouped(strays.find(report.rows), key).items()
    ]


def job_title(job: Report) -> str:
    """Returns the job's name, followed by its scripts if the name does not include them."""
    name = job_name(job.name) or "(none)"
    if job.scripts and not dict(job.name).get("script"):
        name += f" ({words.some([words.clipped(script) for script in job.scripts], 2)})"
    return name


def section_title(section: Report) -> str:
    ((label, value),) = section.name
    return f"{label}={words.clipped(value)}" if value else f"no {label}"
