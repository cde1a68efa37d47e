"""What --help says."""

import re


def default_of(flag, text):
    return re.search(rf"{flag} \w+\s.*?\(default:\s+(\w+)\)", text, re.DOTALL)[1]


def test_each_command_gives_its_own_defaults_under_headings_with_examples(cudaguard):
    for command, level in [("run", "allow"), ("audit", "log")]:
        text = cudaguard(command, "--help").out
        flags = ("--init", "--context", "--transfer", "--sync", "--storm")
        assert [default_of(flag, text) for flag in flags] == [level] * 5
        assert "\nmemory:\n  --memory-limit" in text
        assert f"\nexamples:\n  cudaguard {command} " in text
