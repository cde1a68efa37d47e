"""What every format says of one line. Names are as the log has them, so escape the result."""

from collections.abc import Iterator

from cudaguard.report import sentences, words
from cudaguard.report.lines import Line
from cudaguard.report.merging import Report
from cudaguard.report.sites import Site
from cudaguard.report.source_text import source_of

MOST_CALLS_SHOWN = 4
MOST_RUNS_OF_RANKS = 12
MARKS = {"measured": "", "estimate": "~", "bound": "<"}

Call = list[Site]


def place(line: Line, report: Report | None = None) -> str:
    """With the report, it says whose line it is, if there are several users."""
    whose = f" ({words.clipped(line.user)})" if report and report.has_several_users else ""
    if line.is_users:
        text = sentences.shortened(line.frame, line.package_file)
    else:
        text = sentences.place(line.pairs[0])
    return text + whose if line.user else text


def saving(line: Line) -> str:
    seconds = line.saving_seconds
    return MARKS[line.saving_basis] + words.duration(seconds) if seconds else "-"


def share(line: Line) -> str:
    if not (line.saving_seconds and line.run_seconds):
        return "-"
    return words.percentage(min(line.saving_seconds / line.run_seconds, 1))


def rate(line: Line) -> str:
    if line.count < 2 or not line.run_seconds:
        return "-"
    return words.number(line.count / line.run_seconds)


def heading(line: Line, report: Report) -> str:
    figures = [] if saving(line) == "-" else [f"would save {saving(line)}"]
    figures += [] if share(line) == "-" else [f"{share(line)} of the run"]
    figures += [] if rate(line) == "-" else [f"{rate(line)} calls a second"]
    return place(line, report) + (f": {', '.join(figures)}" if figures else "")


def subject(call: Call) -> str:
    return " with ".join(map(sentences.subject, call))


def action(call: Call) -> str | None:
    """Only if it is more than logged."""
    notable = [site for site in call if site.is_violation or site.finding.action == "deferred"]
    return ", ".join(dict.fromkeys(map(sentences.action, notable))) or None


def inside(call: Call) -> str | None:
    finding = call[0].finding
    return None if finding.line == finding.frame else f"inside {sentences.place(call[0])}"


def devices(line: Line) -> str | None:
    return words.numbered("GPU", line.devices) if len(line.devices) > 1 else None


def advice(line: Line) -> str | None:
    """For its costliest call. Making a transfer explicit does not cure its wait."""
    calls = sorted(line.calls(), key=lambda call: not any(site.is_violation for site in call))
    for call in calls:
        waits = [
            pair
            for pair in line.pairs
            if pair.finding.kind == "sync" and pair.place == call[0].place
        ]
        refused = [site for site in call if site.is_violation]
        candidates = [*reversed(refused), *(waits if call[0].finding.kind == "transfer" else [])]
        if fix := (candidates or call)[0].finding.fix:
            return fix
    return None


def calls_shown(line: Line, report: Report) -> tuple[list[Call], int]:
    """And how many are left out. Those that fail a check never are."""
    calls = line.calls()
    if report.shows_all or report.comparison or len(calls) <= MOST_CALLS_SHOWN + 1:
        return calls, 0
    shown = calls[:MOST_CALLS_SHOWN]
    shown += [call for call in calls[MOST_CALLS_SHOWN:] if any(s.is_violation for s in call)]
    return shown, len(calls) - len(shown)


def details(line: Line, report: Report) -> Iterator[str]:
    """The plain text beneath a line's heading."""
    if source := source_of(line):
        yield f"> {source}"
    calls, left_out = calls_shown(line, report)
    for call in calls:
        what = subject(call) + (f" ({action(call)})" if action(call) else "")
        facts = [sentences.amount(call[0])]
        if call is calls[0]:
            facts += filter(None, [devices(line), sentences.who(line, MOST_RUNS_OF_RANKS)])
        yield f"{what}: {'; '.join(facts)}"
        for note in (inside(call), sentences.crowding(call[0], report)):
            if note:
                yield f"  {note}"
    if left_out:
        yield f"and {left_out:,} more, which --all shows"
    if fix := advice(line):
        yield f"fix: {fix}"
