"""Finds out by the guard's refusals whether a call's copies are implicit, explicit or internal."""

import cudaguard

CASES = {}


def case(expected):
    """Lists a function, which sets a case up and returns the call that is judged."""

    def add(function):
        CASES[function.__name__] = expected, function
        return function

    return add


def is_refused(prepare, level):
    call = prepare()
    try:
        with cudaguard.transfer_guard(level):
            call()
    except Exception as error:
        if not any(text in str(error).lower() for text in ("not permitted", "not_permitted")):
            raise
        return True
    return False


def whose(prepare):
    """The strictest level comes first, because some copies are made only once."""
    before = sum(found.count for found in cudaguard.findings())
    if is_refused(prepare, "disallow_explicit"):
        return "implicit" if is_refused(prepare, "disallow") else "explicit"
    return "internal" if sum(found.count for found in cudaguard.findings()) > before else "none"


def judge_all():
    """Each case with what is expected, and with what the guard made of it."""
    if not cudaguard.active():
        for _, prepare in CASES.values():
            prepare()()
        return {}
    return {name: [expected, whose(prepare)] for name, (expected, prepare) in CASES.items()}
