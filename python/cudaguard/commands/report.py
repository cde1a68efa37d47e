"""`cudaguard report`: its flags. Its steps are in reporting.py, which is slower to import."""

import argparse

from cudaguard.commands.parsing import Commands


def add_to(commands: Commands) -> None:
    summary = "merge logs, and rank your lines by what fixing them would save"
    parser = commands.add_parser("report", help=summary, description=summary)
    add = parser.add_argument
    add("logs", nargs="+", metavar="LOG", help="a log, a folder of logs, or - for standard input")
    formats = ("text", "json", "html", "github", "prometheus", "suppressions", "baseline")
    add("--format", choices=formats, default="text", type=str.lower, help="(default: text)")
    add("--since", metavar="AGE", help="only what happened since, as in 1h or 2026-01-31T08:00")
    sections = "one section for each value, as in user or job; device shows who is on each card"
    add("--by", metavar="LABEL", help=sections)
    matching = "only the processes with that label; it can be repeated"
    add("--where", metavar="LABEL=VALUE", action="append", default=[], help=matching)
    excluded = "leave out the lines in those files, as in 'tests/*'; it can be repeated"
    add("--exclude", metavar="GLOB", action="append", default=[], help=excluded)
    copied = "judge who is running at the time of the logs' last line, not now"
    add("--copied", action="store_true", help=copied)
    add("--baseline", metavar="OLD.json", help="only the sites that this baseline or report lacks")
    add("--max-growth", metavar="20%", help="with --baseline, also what has grown by more")
    add("--all", action="store_true", help="fold nothing away, not even the lines of start-up")
    check = "exit 1 if anything is left, and 2 if the logs cannot show that nothing is"
    add("--check", action="store_true", help=check)
    parser.set_defaults(act=report)


def report(options: argparse.Namespace) -> int:
    from cudaguard.commands import reporting

    return reporting.run(options)
