"""Rules that let a report's sites through, written for policies/suppressions.cpp to read."""

import re
from collections.abc import Iterator

from cudaguard.commands.parsing import printable
from cudaguard.report import holders, sentences
from cudaguard.report.merging import Report
from cudaguard.report.sites import KINDS, Site

_SPECIAL = re.compile(
    r"""
      [][*?\\]              # to a glob
    | (?<=[ ])\#            # would begin a comment
    | (?<=:)\d(?=\d*(:|$))  # would be taken for a line number
    | ^[ '"]                # would be trimmed
    | ^u(?=nder[ ])         # would be taken for the keyword
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# One character or several bytes, by the program's locale. A bare `*` could match every site.
_BEYOND_ASCII = "[!0-9A-Za-z_./<]*"


def _visible(character: str) -> str:
    if character.isprintable() and character != "\ufffd":  # the log's mark for a byte it lost
        return character
    return "?" if character.isascii() else _BEYOND_ASCII


def pattern_for(name: str) -> str:
    """A glob that matches the name, and that is one line of visible text."""
    pattern = "".join(map(_visible, _SPECIAL.sub(r"\\\g<0>", name)))
    return pattern[:-1] + "[ ]" if pattern.endswith(" ") else pattern


def _rule(site: Site) -> str:
    finding = site.finding
    if finding.kind in holders.KINDS or finding.kind not in KINDS:
        return printable(
            f"# No rule can cover {sentences.subject(site)} at {sentences.place(site)}"
        )
    return finding.kind + ":" + pattern_for(f"{site.package_file}:{finding.frame.function or ''}")


def cautions(report: Report) -> Iterator[str]:
    """Of the rules that leave nothing in a flat script guarded."""
    top_level = {
        _rule(site)
        for site in report.sites
        if site.finding.kind in ("transfer", "sync") and site.finding.frame.function == "<module>"
    }
    for rule in sorted(top_level):
        yield (
            f"the rule {rule} also lets new calls through anywhere in that file's top-level code; "
            "move the known ones into a function"
        )


def render(report: Report) -> Iterator[str]:
    yield "# For GUARD_SUPPRESSIONS. A rule lets one kind through in a function, for all callers.\n"
    for note in sentences.omissions(report):
        yield f"# {printable(note)}\n"
    # By name and not by cost, so that the file changes only when the sites do.
    for rule in sorted(set(map(_rule, report.sites))):
        yield rule + "\n"
