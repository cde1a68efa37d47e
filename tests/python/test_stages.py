"""What `tests/run --gpu` selects, and what it leaves when it is killed."""

import json
import sys

from harness.cache import ROOT

KILLED = """
import os, pytest
def test_passes(): pass
def test_fails(): assert 1 + 1 == 3, "the reason"
def test_skips(): pytest.skip("needs two GPUs")
def test_is_killed(): os.kill(os.getpid(), 9)
def test_never_starts(): pass
"""


def test_a_killed_run_keeps_each_finished_result_and_each_reason(program, tmp_path):
    (tmp_path / "test_killed.py").write_text(KILLED)
    session = program(sys.executable, "-m", "pytest", "-p", "conftest", "test_killed.py")
    session.unguarded("--results=results", status=-9, PYTHONPATH=ROOT / "tests")
    lines = map(json.loads, (tmp_path / "results").read_text().splitlines())
    last = {line["test"].split("::test_")[1]: line for line in lines}
    assert {name: line["outcome"] for name, line in last.items()} == {
        "passes": "passed",
        "fails": "failed",
        "skips": "skipped",
        "is_killed": "started",
    }
    assert "the reason" in last["fails"]["reason"]
    assert "needs two GPUs" in last["skips"]["reason"]
    assert {line["driver"] for line in last.values()} == {"simulator"}


def test_extra_arguments_narrow_a_stage_and_add_no_other_tier(program):
    collect = program(sys.executable, "-m", "pytest", "-q", "--collect-only", "--gpu", "--tier=gpu")
    paths = [ROOT / "tests/gpu", ROOT / "tests/driver/test_memory.py", __file__]
    listed = collect.unguarded(*paths, "-k", "limit or killed").out.splitlines()
    assert {line.split("/")[1] for line in listed if "::" in line} == {"gpu"}
