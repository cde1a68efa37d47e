"""The report in Prometheus's text format, for a textfile collector.

Every metric is a gauge: a sum over the logs falls when one is deleted or leaves the window.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from cudaguard.commands.parsing import printable
from cudaguard.report import health, jobs, labels, rows, words
from cudaguard.report.jobs import Job, Name
from cudaguard.report.merging import Report
from cudaguard.report.processes import Process
from cudaguard.report.states import State

MOST_JOBS = 50
MOST_LINES = 100
MOST_STUCK = 50
MOST_HOLDERS = 50
LONGEST_VALUE = 200
OTHERS = "(others)"

# Prometheus gives these to every series, or our metrics use them.
TAKEN = ("instance", "state", "line", "library", "pid", "le", "quantile", "job_id")

HELP = {
    "report_timestamp_seconds": "When the report was made.",
    "logs": "Log files that were read.",
    "missing_logs": "Log files that vanished before they were read.",
    "damaged_lines": "Lines of the logs that were skipped.",
    "processes": "Processes in each state.",
    "run_seconds": "How long the processes ran, summed.",
    "saving_seconds": "The time that they should gain without their waits.",
    "launches": "Kernels and graphs that they launched.",
    "syncs": "Their waits for a device.",
    "transfers": "Their transfers.",
    "violations": "Their calls that broke a policy.",
    "out_of_memory_errors": "Allocations that the driver or the memory limit refused.",
    "held_bytes": "GPU memory that running and stuck processes hold, summed.",
    "peak_bytes": "The most GPU memory that one process has held on one device.",
    "pinned_bytes": "The most pinned host memory that one process held when last seen.",
    "peak_pinned_bytes": "The most pinned host memory that one process has held.",
    "line_saving_seconds": "The time that the run should gain without this line's waits.",
    "line_calls": "Calls at this line.",
    "stuck_seconds": "How long this process has been in one wait.",
    "holder_bytes": "What this line held when memory last ran out.",
}


def _label(name: str) -> str:
    if name == "job":  # Prometheus's own `job` names the scraper
        return "job_id"
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return f"label_{name}" if name in (*TAKEN, "job") or name.startswith("_") else name


def _value(text: str) -> str:
    return printable(words.clipped(text, LONGEST_VALUE)).replace("\\", "\\\\").replace('"', '\\"')


class _Series:
    def __init__(self) -> None:
        self._values: dict[str, dict[str, float]] = defaultdict(dict)

    def add(
        self,
        metric: str,
        value: float,
        job: Name = (),
        combine: Callable[[float, float], float] = operator.add,
        **own: object,
    ) -> None:
        """Names that are the same once clipped share a series, as a duplicate fails the scrape."""
        named = {_label(name): text for name, text in job} | own
        key = ",".join(
            f'{name}="{_value(str(text))}"' for name, text in named.items() if text != ""
        )
        self._values[metric][key] = combine(self._values[metric].get(key, 0), value)

    def lines(self) -> Iterator[str]:
        for metric in filter(self._values.__contains__, HELP):
            name = f"cudaguard_{metric}"
            yield f"# HELP {name} {HELP[metric]}\n# TYPE {name} gauge\n"
            for key, value in self._values[metric].items():
                yield f"{name}{f'{{{key}}}' if key else ''} {round(value, 6)}\n"


def _add_job(series: _Series, job: Job, name: Name) -> None:
    for state in State:
        series.add("processes", job.states[state], name, state=state.value)
    series.add("run_seconds", job.run_seconds, name)
    series.add("saving_seconds", job.saving_seconds, name)
    for total in ("launches", "syncs", "transfers", "violations"):
        series.add(total, sum(process.totals[total] for process in job.processes), name)
    series.add("out_of_memory_errors", job.out_of_memory, name)
    series.add("held_bytes", job.memory.live_bytes, name)
    for most in ("peak_bytes", "pinned_bytes", "peak_pinned_bytes"):
        series.add(most, getattr(job.memory, most) or 0, name, max)


def _add_lines(series: _Series, report: Report) -> None:
    parts = [(line, part) for part in report.sections or [report] for line in part.lines]
    for line, part in sorted(parts, key=lambda pair: -pair[0].saving_seconds)[:MOST_LINES]:
        name, place = (("user", line.user), *part.everyone.name), rows.place(line)
        series.add("line_saving_seconds", line.saving_seconds, name, line=place)
        series.add("line_calls", line.count, name, line=place)


def render(report: Report) -> Iterator[str]:
    series, by = _Series(), report.selection.by

    def name_of(process: Process) -> Name:
        return ((by, labels.value_of(process, by)),) if by else jobs.name_of(process)

    series.add("report_timestamp_seconds", report.now)
    series.add("logs", report.files)
    series.add("missing_logs", len(report.damage.missing))
    series.add("damaged_lines", report.damage.lines.total())
    _, every = health.table_of(report)
    named = set(jobs.foremost(every, MOST_JOBS))
    for job in every:
        _add_job(series, job, job.name if job in named else ((job.name[0][0], OTHERS),))
    _add_lines(series, report)

    waits = [(wait, p) for p in report.in_state(State.STUCK) if (wait := p.gauges.waiting)]
    for wait, process in sorted(waits, key=lambda pair: -pair[0].seconds)[:MOST_STUCK]:
        where = [(name, labels.value_of(process, name)) for name in ("host", "rank")]
        line = health.line_at(wait.user_frame, wait.frame, report)
        name = (*name_of(process), *where)
        series.add("stuck_seconds", wait.seconds, name, max, pid=process.pid, line=line)

    held = [(one, s.process) for s in report.shortages for one in s.snapshot.holders]
    for holder, process in sorted(held, key=lambda pair: -pair[0].bytes)[:MOST_HOLDERS]:
        line, library = health.place(holder.user_frame, holder.frame, report), holder.library or ""
        series.add("holder_bytes", holder.bytes, name_of(process), max, line=line, library=library)
    return series.lines()
