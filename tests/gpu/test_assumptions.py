"""The probe. It runs first, and leaves the driver's answers among the results."""

import json

import pytest


@pytest.mark.whole_card
def test_every_policy_bites_and_every_assumption_holds(cudaguard, results_folder, computes):
    answers = results_folder / ("answers.json" if computes else "simulated-answers.json")
    run = cudaguard("doctor", f"--answers={answers}", status=None)
    assert run.status == 0, run.out + run.err
    assert json.loads(answers.read_text())["card"]["simulated"] != computes
