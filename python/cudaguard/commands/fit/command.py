"""The steps of `cudaguard fit`."""

import argparse
import json
import re
import signal
import sys

from cudaguard.commands import cards, quantities, simulation
from cudaguard.commands.fit import output, search, verdicts
from cudaguard.commands.fit.trial import Job
from cudaguard.commands.parsing import CommandError
from cudaguard.commands.run import command_in, is_in_reach

MOST_STEPS = 1_000_000


def _cards(options: argparse.Namespace) -> list[cards.Card]:
    if not options.card:
        raise CommandError(f"--card is missing; write one of {', '.join(cards.CARDS)}")
    chosen = [cards.named("--card", name) for name in ",".join(options.card).split(",")]
    if options.memory is not None:
        memory = simulation.memory_size("--memory", options.memory)
        if memory <= max(
            card.context + verdicts.margin_of(card._replace(memory=memory)) for card in chosen
        ):
            raise CommandError(
                f"--memory={options.memory} leaves no room beside the card's context"
            )
        chosen = [card._replace(memory=memory) for card in chosen]
    return chosen


def _range(typed: str, command: list[str]) -> range:
    if not (bounds := re.fullmatch(r"([0-9]{1,15}):([0-9]{1,15})", typed)):
        raise CommandError(f"--search={typed} is not a range; write one such as 1:256")
    if not (numbers := range(int(bounds[1]), int(bounds[2]) + 1)):
        raise CommandError(f"--search={typed} is empty; write the lower number first")
    if not any(search.BLANK in word for word in command):
        raise CommandError("--search needs {} in the command, as in train.py --batch-size={}")
    return numbers


def _job(options: argparse.Namespace) -> Job:
    command = command_in(options)
    is_in_reach(command[0], simulate=True)
    variables: dict[str, str] = {}
    if options.ranks is not None:
        variables |= simulation.rank_variables("--ranks", options.ranks, command)
    if options.steps is not None:
        steps = simulation.whole_number("--steps", options.steps, MOST_STEPS)
        variables["CUDASIM_STEPS"] = str(steps)
    timeout = None if options.timeout is None else quantities.seconds("--timeout", options.timeout)
    return Job(command, variables, timeout)


def run(options: argparse.Namespace) -> int:
    chosen, job = _cards(options), _job(options)
    numbers = None if options.search is None else _range(options.search, job.command)
    for ending in signal.SIGTERM, signal.SIGHUP:  # The job is then ended, and its files put back.
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))

    # The answers are printed last, so that the program's own output does not come between them.
    answers = [
        search.largest(job, card, numbers) if numbers else verdicts.judge(job, card)
        for card in chosen
    ]
    if options.format == "json":
        print("\n".join(json.dumps(output.as_json(answer)) for answer in answers))
    else:
        print("\n\n".join("\n".join(output.as_text(answer)) for answer in answers))
    return max(verdicts.STATUSES[answer.verdict] for answer in answers)
