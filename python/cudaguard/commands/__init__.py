"""The `cudaguard` command."""

import signal
import sys

from cudaguard.commands import check_import, doctor, fit, installation, kernel, path, report, run
from cudaguard.commands.parsing import CommandError, Parser
from cudaguard.commands.signals import die_by


def make_parser() -> Parser:
    parser = Parser(
        prog="cudaguard", description="Make a CUDA program answer for what it does with the GPU."
    )
    parser.add_argument("--version", action="version", version=installation.describe()["version"])
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (run, fit, check_import, report, doctor, kernel, path):
        module.add_to(commands)
    return parser


def act() -> int:
    try:
        options = make_parser().parse_args()
        return int(options.act(options))
    finally:
        if sys.stdout:
            sys.stdout.flush()  # here, where a reader that has gone away is dealt with


def main() -> int:
    try:
        return act()
    except BrokenPipeError:
        return die_by(signal.SIGPIPE)
    except CommandError as error:
        return error.show()
    except KeyboardInterrupt:
        return 130
