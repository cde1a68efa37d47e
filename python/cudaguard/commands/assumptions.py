"""The part of `cudaguard doctor` that checks what the guard assumes of the driver."""

from pathlib import Path

from cudaguard.commands.parsing import CommandError, printable


def check(machine: dict[str, str], answers_file: str | None) -> int:
    """Prints a line for each assumption, and returns how many do not hold."""
    from cudaguard import probe  # here, so that no other command pays for loading it

    card = probe.run("card", machine)
    known = card.get("answers")
    driver = f"{known['name']}, driver {known['driver']}" if known else "this driver"
    print(printable(f"Checking what the guard assumes of {driver}:"))
    results, failures = {}, 0
    for question in probe.QUESTIONS:
        result = results[question.name] = probe.ask(question, machine)
        if surprise := question.surprise_in(result):
            failures += 1
            lines = [f"FAILED {question.assumption}", surprise, f"This affects {question.affects}."]
        elif "not_asked" in result:
            lines = [f"note   {question.assumption} Not checked: {result['not_asked']}."]
        else:
            lines = [f"ok     {question.assumption}"]
        print("  " + "\n         ".join(map(printable, lines)), flush=True)
        if answers_file:  # after each question, so that an interrupted run keeps what it has
            write(answers_file, probe.to_json(card, results))
    if failures:
        print(
            "  Another program that is allocating on the card can upset the answers about memory.\n"
            "  If none is, please report this with the file from `cudaguard doctor --answers=FILE`."
        )
    return failures


def write(path: str, text: str) -> None:
    try:
        Path(path).write_text(text)
    except OSError as error:
        raise CommandError(f"cannot write the answers to {path}: {error.strerror}") from error
