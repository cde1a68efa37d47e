"""The simulator answers the probe as real cards did. tests/gpu/answers holds their answers."""

import json
import sys

from harness.cache import ROOT

FILES = sorted((ROOT / "tests/gpu/answers").glob("*.json"))


def test_the_simulator_answers_as_each_card_did(program, simulate):
    probe = simulate(program(sys.executable, "-m", "cudaguard.probe"))
    simulated = json.loads(probe.unguarded(CUDASIM_RECORD=None).out)
    assert simulated["card"]["simulated"] is True
    assert FILES
    for path in FILES:
        measured = json.loads(path.read_text())
        assert measured["card"]["simulated"] is False
        assert "Simulated" not in measured["card"]["name"]
        # A file lacks the answers that the probe has gained since it was written.
        for name, result in measured["questions"].items():
            for key, answer in result.get("answers", {}).items():
                assert simulated["questions"][name]["answers"][key] == answer, (
                    path.name,
                    name,
                    key,
                )
