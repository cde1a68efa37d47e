"""Prints the answers to every question, or to the one that is named."""

import json
import os
import sys
from collections.abc import Callable

from cudaguard import probe
from cudaguard.probe.card import card
from cudaguard.probe.question import Answers, CannotAsk


def answer(ask: Callable[[], Answers]) -> Answers:
    try:
        return {"answers": ask()}
    except CannotAsk as reason:
        return {"not_asked": str(reason)}
    except Exception as error:  # whatever a driver does, it gets a named result
        return {"problem": str(error) or type(error).__name__}


def main(name: str = "") -> None:
    known = {"card": card} | {question.name: question.ask for question in probe.QUESTIONS}
    if name in known:
        print(f"\n{json.dumps(answer(known[name]))}", flush=True)
        os._exit(0)  # a driver that is shutting down waits for any stream that is still held up
    if name:
        sys.exit(f"{name} is not one of the questions: {', '.join(known)}")
    machine = dict(os.environ)
    results = {question.name: probe.ask(question, machine) for question in probe.QUESTIONS}
    print(probe.to_json(probe.run("card", machine), results), end="")


main(*sys.argv[1:2])
