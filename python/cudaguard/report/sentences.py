"""What several formats say. Names are as the log has them, so escape the result."""

import dataclasses

from cudaguard._findings import Frame
from cudaguard.report import words
from cudaguard.report.lines import Line
from cudaguard.report.merging import Grown, Report
from cudaguard.report.records import LONGEST_LINE
from cudaguard.report.sites import UNKNOWN, Site
from cudaguard.report.words import counted

MOST_FILES_NAMED = 5
SUBJECTS = {
    "init": "CUDA initialisation",
    "context": "context creation",
    "device": "context on a device that is not allowed",
    "memory": "allocation past the memory limit",
    "out_of_memory": "out of GPU memory",
    "prealloc": "preallocation",
    "budget": "budget passed",
    "fork": "CUDA used after a fork",
    "late_visibility": "CUDA_VISIBLE_DEVICES changed too late",
    UNKNOWN: "calls whose finding is missing from the logs",
}


def subject(site: Site) -> str:
    finding = site.finding
    parts: list[str | None] = [SUBJECTS.get(finding.kind, finding.kind)]
    if finding.kind == "transfer":
        intent = {True: "explicit", False: "implicit", None: None}[finding.explicit]
        intent = "internal" if finding.internal else intent
        parts = [intent, (finding.direction or "").replace("_", "-"), "transfer"]
    elif finding.kind == "sync":
        parts = ["hidden" if finding.hidden else "explicit", "sync"]
    elif finding.kind == "storm":
        parts = [finding.work, "storm"]
    return " ".join(filter(None, parts))


def shortened(frame: Frame, package_file: str) -> str:
    if frame.file is not None:
        return str(dataclasses.replace(frame, file=package_file))
    return str(dataclasses.replace(frame, module=package_file))


def place(site: Site) -> str:
    if site.finding.kind == UNKNOWN:
        return f"id {site.id}"
    return shortened(site.finding.frame, site.package_file)


def action(site: Site) -> str:
    return "fails" if site.finding.fails else site.finding.action.replace("_", " ")


def amount(site: Site) -> str:
    bound = "at least " if site.is_lower_bound else ""
    calls = bound + ("about " if site.sampled else "") + counted(site.count, "call")
    if site.finding.kind in ("memory", "out_of_memory", "prealloc") and site.bytes > site.count > 1:
        return f"{calls}, {words.size(site.bytes // site.count)} on average"
    return f"{calls}, {words.size(site.bytes)}" if site.bytes else calls


def who(line: Line, most_runs: int) -> str:
    ranks = line.by_rank.ranks
    processes = counted(line.processes, "process", "processes")
    if not ranks:
        return processes
    named = words.numbered("rank", ranks, most_runs)
    return named if len(ranks) == line.processes else f"{named} ({processes})"


def crowding(site: Site, report: Report) -> str | None:
    if report.comparison is None or site not in report.comparison.crowded:
        return None
    then, now = report.comparison.crowded[site]
    return f"its function has {now} such sites and had {then}; this one looks new"


def headline(report: Report) -> str:
    noun = "new site" if report.comparison else "site"
    if not report.processes:
        return "No process was recorded"
    if not report.sites:
        has_grown = report.comparison and report.comparison.grown
        return f"No {noun}s, but growth past the limit" if has_grown else f"No {noun}s"
    is_one_each = len(report.sites) == len(report.lines)
    lines = "" if is_one_each else f" from {counted(len(report.lines), 'line')}"
    return counted(len(report.sites), noun) + lines


def folded(report: Report) -> str | None:
    if not (lines := report.lines_folded()):
        return None
    seconds = sum(line.saving_seconds for line in lines)
    saving = f", and would save {words.duration(seconds)}" if seconds else ""
    return f"{counted(len(lines), 'more line')} stopped after start-up{saving}"


def growth(grown: Grown) -> str:
    then, now = (
        words.size(figure) if grown.what == "peak memory" else f"{figure:,}"
        for figure in (grown.then, grown.now)
    )
    where = f" at {place(grown.site)}" if grown.site else ""
    is_shown = grown.then > 0 and grown.now < 1000 * grown.then
    by = f" (+{words.percentage(grown.now / grown.then - 1)})" if is_shown else ""
    return f"{grown.what}{where} grew from {then} to {now}{by}"


def extent(report: Report) -> str:
    text = counted(report.files, "log")
    if report.processes:
        processes = counted(len(report.processes), "process", "processes")
        text = f"{processes} on {counted(len(report.hosts()), 'host')}, from {text}"
    text += f", where {where}" if (where := str(report.selection)) else ""
    return text if report.since is None else f"{text}, since {words.moment(report.since)}"


def simulation(report: Report) -> str | None:
    if not (count := report.simulated()):
        return None
    everyone = len(report.processes)
    who = (
        "Simulated" if count == everyone else f"{count:,} of {everyone:,} processes were simulated"
    )
    return f"{who}: no kernel ran, so the times are not a GPU's"


def standing(report: Report) -> str | None:
    if (comparison := report.comparison) is None:
        return None
    return f"Against the baseline: {comparison.known:,} known, {len(comparison.gone):,} gone."


def omissions(report: Report) -> list[str]:
    """What the report may lack."""
    damage, notes = report.damage, []
    if damage.lines:
        files = [path for path, _ in damage.lines.most_common()]
        lines = counted(damage.lines.total(), "damaged line")
        notes.append(f"Skipped {lines}, in {words.some(files, MOST_FILES_NAMED)}")
    if damage.too_long:
        notes.append(f"Longer than {words.size(LONGEST_LINE)}: {counted(damage.too_long, 'line')}")
    for paths, what in [
        (damage.broken_archives, "Read only in part, as the gzip data is cut off or corrupt"),
        (damage.missing, "Skipped, as a dangling link or a file that has been removed"),
        (damage.not_logs, "Not a log (one JSON object a line, plain or gzipped)"),
    ]:
        if paths:
            notes.append(f"{what}: {words.some(paths, MOST_FILES_NAMED)}")
    if dropped := report.totals["dropped"]:
        notes.append(
            f"Not shown: {counted(dropped, 'call')} at sites that found no room in a process"
        )
    return notes
