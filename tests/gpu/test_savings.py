"""`saving_seconds` against the time that is really gained by deleting the wait."""

import sys

import pytest
from bench.wait_savings import LOOPS, MISLEADING_LOOPS, PROGRAM, VARIABLES, error_and_tolerance


@pytest.mark.whole_card  # another test's kernels would add to the times
def test_the_predicted_saving_is_the_real_one(program, computes):
    loops = program(sys.executable, PROGRAM, str(5 if computes else 1), *LOOPS, *MISLEADING_LOOPS)
    measured = loops.guarded(**VARIABLES, CUDASIM_RECORD=None).value
    print(measured)
    assert all(0 <= times["predicted"] <= times["run"] for times in measured.values())
    assert measured["balanced"]["predicted"] > 0
    if computes:
        errors = {name: error_and_tolerance(measured[name]) for name in LOOPS}
        assert {name: error for name, (error, most) in errors.items() if error > most} == {}
