"""What users stored with the first release keeps working.

first_release/ holds an audit of job.py over the simulator, with the baseline and the suppressions
that the same release made of it. Never regenerate them.
"""

import json
import sys

import pytest
from harness.cache import ROOT
from harness.programs import read_lines

STORED = ROOT / "tests/driver/first_release"
BASELINE = json.loads((STORED / "baseline.json").read_text())


@pytest.fixture
def job(program):
    made = program(sys.executable, STORED / "job.py")
    made.variables["PYTHONPATH"] = STORED / "site-packages"
    return made


def test_the_stored_log_reports_the_same_calls(cudaguard):
    report = json.loads(cudaguard("report", STORED / "log.jsonl", "--format=json").out)

    def calls(sites):
        fields = ("kind", "api", "site", "package_file", "action", "count", "bytes")
        return {site["id"]: [site[field] for field in fields] for site in sites}

    assert calls(report["sites"]) == calls(BASELINE["sites"])
    assert BASELINE["totals"].items() <= report["totals"].items()


def test_a_new_audit_has_the_stored_ids(job):
    stored = {line["id"] for line in read_lines(STORED / "log.jsonl") if "id" in line}
    assert len(stored) == 6
    found = job.guarded(GUARD_MODE="audit", log=True).findings()
    assert {one["site_id"] for one in found} == stored


def test_a_new_audit_passes_the_check_against_the_stored_baseline(job, cudaguard, tmp_path):
    job.guarded(GUARD_MODE="audit", GUARD_LOG=tmp_path / "now.jsonl")
    cudaguard("report", "now.jsonl", "--check", status=1)
    cudaguard("report", "now.jsonl", "--check", "--baseline", STORED / "baseline.json")


def test_the_stored_suppressions_let_the_job_through(job):
    assert job.guarded(GUARD_TRANSFER="disallow").value == [800, 800, 800]
    run = job.guarded(GUARD_TRANSFER="disallow", GUARD_SUPPRESSIONS=STORED / "known.supp")
    assert (run.value, run.err) == ([0, 0, 0], "")
