"""Asks a driver each question on which the guard relies. `python -m cudaguard.probe` prints JSON.

Each question runs in a process of its own, so that a crash or a hang costs only its answers.
"""

import importlib
import json
import signal
import subprocess
import sys
from pathlib import Path

from cudaguard.probe.question import Answers, Question

FORMAT = 1
SECONDS_FOR_EACH = 60
TOPICS = "contexts allocations pools graphs capture pointers waits runtime deferral"
QUESTIONS = [
    value
    for topic in TOPICS.split()
    for value in vars(importlib.import_module(f"{__name__}.{topic}")).values()
    if isinstance(value, Question)
]


def run(name: str, environment: dict[str, str]) -> Answers:
    """Returns an object with `answers`, or with why there are none: `not_asked` or `problem`."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", __name__, name],
            cwd=Path(__file__).parents[2],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS_FOR_EACH,
        )
    except subprocess.TimeoutExpired:
        return {"problem": f"no answer in {SECONDS_FOR_EACH} s"}
    if done.returncode < 0:
        return {"problem": f"the process crashed: {signal.strsignal(-done.returncode)}"}
    # The driver may print too.
    results = [line for line in done.stdout.splitlines() if line.startswith('{"')]
    if not results:
        last_words = "".join(done.stderr.splitlines()[-1:])
        return {"problem": f"the process exited with status {done.returncode} {last_words}".strip()}
    return dict(json.loads(results[-1]))


def ask(question: Question, environment: dict[str, str]) -> Answers:
    """Retries once after an unexpected answer, which another process on the card can cause."""
    result = run(question.name, environment)
    if "answers" in result and question.surprise_in(result):
        return run(question.name, environment)
    return result


def to_json(card: Answers, results: dict[str, Answers]) -> str:
    whole = {"format": FORMAT, "card": card.get("answers", card), "questions": results}
    return json.dumps(whole, indent=1) + "\n"
