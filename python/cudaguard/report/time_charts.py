"""Memory and savings over time, as inline SVG. A few jobs have a colour, and the rest are grey."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cudaguard.report import health, history, jobs, markup, words
from cudaguard.report.jobs import Job
from cudaguard.report.merging import Report

COLUMNS = 120
HEIGHT = 100
COLOURS = 5
GREY = COLOURS
DAY = 86400


def _path(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:g} {y:.1f}" for x, y in points)


def _steps(values: Sequence[float], top: float, first: int = 0) -> list[tuple[float, float]]:
    points: list[tuple[float, float]] = []
    for y, run in itertools.groupby(round(HEIGHT * (1 - value / top), 1) for value in values):
        end = first + len(list(run))
        points += [(first, y), (end, y)]
        first = end
    return points


def _lost(rate: float) -> str:
    amount = f"{words.number(rate)} s" if rate >= 1 else words.duration(rate)
    return f"{amount} lost each second" if rate > 1e-9 else "nothing lost"


class TimeCharts:
    def __init__(self, report: Report, every: list[Job]) -> None:
        self.colours = {job: index for index, job in enumerate(jobs.foremost(every, COLOURS))}
        self._begin = max(min(p.first_time for p in report.processes), report.since or 0.0)
        self._end = max(max(p.last_time for p in report.processes), self._begin + 1e-3)
        self._step = (self._end - self._begin) / COLUMNS
        self._held: dict[int, dict[tuple[int, int], float]] = defaultdict(dict)
        self._rate_changes: dict[int, list[float]] = defaultdict(lambda: [0.0] * (COLUMNS + 2))
        self._failures: dict[int, Job] = {}
        for job in every:
            self._add(job, self.colours.get(job, GREY))

    def _position(self, moment: float) -> float:
        return min(max((moment - self._begin) / self._step, 0.0), COLUMNS - 1e-9)

    def _add(self, job: Job, colour: int) -> None:
        most, changes = self._held[colour], self._rate_changes[colour]
        for process in job.processes:
            for begin, end, held, rate in history.spans(process.histories, process.interval or 0):
                left, right = self._position(begin), self._position(end)
                first, last = int(left), int(right)
                if held > most.get((first, last), 0):
                    most[first, last] = held
                if rate:  # a column that the span covers in part gets that part
                    changes[first] += rate * (first + 1 - left)
                    changes[first + 1] += rate * (left - first)
                    changes[last] -= rate * (last + 1 - right)
                    changes[last + 1] -= rate * (right - last)
            for moment in (moment for one in process.histories for moment in one.failures):
                if moment >= self._begin:
                    self._failures[int(self._position(moment))] = job

    def _clock(self, column: float) -> str:
        length = self._end - self._begin
        form = "%b %d %H:%M" if length > DAY / 2 else "%H:%M:%S"
        return time.strftime(form, time.gmtime(self._begin + column * self._step))

    def _card(self, name: str, title: str, top: str, shapes: str, readings: Iterable[str]) -> str:
        said = "|".join(f"{self._clock(x + 0.5)}: {text}" for x, text in enumerate(readings))
        scale = (self._clock(0), self._clock(COLUMNS / 2), f"{self._clock(COLUMNS)} UTC")
        return (
            f'<section class="card" id="{name}"><h2>{title}</h2><small>{markup.text(top)}</small>'
            f'<svg class="times" viewBox="0 0 {COLUMNS} {HEIGHT}" preserveAspectRatio="none" '
            f'role="img" aria-label="{name.replace("-", " ")}" '
            f'data-readings="{markup.text(said)}">{shapes}</svg>'
            f'<p class="axis">{"".join(f"<span>{text}</span>" for text in scale)}</p></section>'
        )

    def memory(self) -> str:
        """For each job, the most that one of its processes held on one device."""
        columns = {colour: [0.0] * COLUMNS for colour in sorted(self._held, reverse=True)}
        for colour, values in columns.items():
            for (first, last), held in self._held[colour].items():
                values[first : last + 1] = [max(held, own) for own in values[first : last + 1]]
        highest = [max(values) for values in zip(*columns.values(), strict=True)]
        if not (top := max(highest)):
            return ""
        marks = "".join(f"M{x + 0.5} 0v{HEIGHT}" for x in sorted(self._failures))
        shapes = f'<path class="failures" d="{marks}"/>'
        for colour, values in columns.items():
            runs = itertools.groupby(enumerate(values), lambda column: column[1] > 0)
            held_runs = (list(run) for is_held, run in runs if is_held)
            path = "".join(_path(_steps([v for _, v in run], top, run[0][0])) for run in held_runs)
            shapes += f'<path class="held" data-colour="{colour}" d="{path}"/>'
        readings = [words.size(int(value)) for value in highest]
        for x, job in self._failures.items():
            name = health.job_name(job.name).replace("|", "/")
            readings[x] += f"; out of memory{name and f' in {name}'}"
        key = '<span class="key">out of memory</span>' if self._failures else ""
        top_text = f"{words.size(int(top))} on one device"
        return self._card("memory-over-time", f"Memory over time{key}", top_text, shapes, readings)

    def savings(self) -> str:
        """Stacked, in seconds that could be saved for each second that passed."""
        stack, layers = [0.0] * COLUMNS, {}
        for colour in sorted(self._rate_changes):
            rates = itertools.accumulate(self._rate_changes[colour][:COLUMNS])
            stack = layers[colour] = [a + max(b, 0) for a, b in zip(stack, rates, strict=True)]
        if (top := max(stack)) < 1e-6:
            return ""
        shapes = "".join(
            f'<path class="saved" data-colour="{colour}" '
            f'd="{_path([(0, HEIGHT), *_steps(layers[colour], top), (COLUMNS, HEIGHT)])}"/>'
            for colour in reversed(layers)
        )
        readings = list(map(_lost, stack))
        return self._card(
            "savings-over-time", "Measured savings over time", _lost(top), shapes, readings
        )
