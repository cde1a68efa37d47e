"""Rules that let a report's sites through, written for policies/suppressions.cpp to read."""

import re
from collections.abc import Iterator

from cudaguard._messages import printable
from cudaguard.report.read.findings import SHORTAGES, UNKNOWN, Finding
from cudaguard.report.render import sentences
from cudaguard.report.table.report import Report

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


def _visible(character: str) -> str:
    if character.isprintable() and character != "\ufffd":  # the log's mark for a byte it lost
        return character
    # By the program's locale, this is one character or several bytes. A bare * matches too much.
    return "?" if character.isascii() else "[!0-9A-Za-z_./<]*"


def _pattern(name: str) -> str:
    """A glob that matches the name, and that is one line of visible text."""
    return re.sub(" $", "[ ]", "".join(map(_visible, _SPECIAL.sub(r"\\\g<0>", name))))


def _rule(finding: Finding) -> str:
    site = finding.site
    if finding.kind in (*SHORTAGES, UNKNOWN) or not finding.kind.isidentifier():
        where = sentences.at(finding, site)
        return printable(f"# No rule can cover {sentences.subject(finding)} at {where}")
    # Python 3.10 has no qualified names, and `forward` alone would cover every class's.
    if not site.qualname or (site.function or "<").startswith(("<", "top-level scope")):
        return f"{finding.kind}:{_pattern(site.path)}:{site.written_position}"
    return f"{finding.kind}:{_pattern(f'{site.path}:{site.qualname}')}"


def render(report: Report) -> Iterator[str]:
    yield "# For GUARD_SUPPRESSIONS. A rule lets one kind through at one place, for all callers.\n"
    yield from (f"# {printable(note)}\n" for note in sentences.omissions(report))
    found = (finding for site in report.sites for finding in site.distinct("finding"))
    # The rules are sorted by name and not by cost, so the file changes only when the sites do.
    yield from sorted({_rule(finding) + "\n" for finding in found})
