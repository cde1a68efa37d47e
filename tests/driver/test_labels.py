"""Whose a process is: its labels, and the path of its log."""

import getpass
import os
import socket
import stat
import sys

import pytest
from harness.programs import read_lines

STARTS = "from driver import cu; cu.cuInit(0)"
NO_JOB = dict.fromkeys(["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID", "FLUX_JOB_ID"])


@pytest.fixture
def starts(script):
    return script("\nok(cu.cuInit(0))")


@pytest.mark.parametrize(
    ("arguments", "script"),
    [
        (["./jobs/train.py"], "train.py"),
        (["-u", "-X", "utf8", "-Wignore", "--", "jobs/train.py"], "train.py"),
        (["-um", "jobs.train"], "jobs.train"),
        (["-c", f"{STARTS}  # hunter2"], "-c"),
    ],
)
def test_the_script_is_named_and_its_arguments_are_not(program, tmp_path, arguments, script):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/train.py").write_text(STARTS)
    run = program(sys.executable, *arguments, "--token", "hunter2").guarded(**NO_JOB, log=True)
    assert run.log[0]["labels"] == {"user": getpass.getuser(), "script": script}
    assert "hunter2" not in str(run.log)


def test_a_native_program_is_its_own_script(program, compiled):
    run = program(compiled("routes.c", "-lcuda")).guarded("linked", log=True)
    assert run.log[0]["labels"]["script"] == "routes"


def test_given_labels_stay_text_and_override_the_defaults(starts):
    forged = '"}}\n{"v":1\\\x1b<b>=é'
    labels = f"user=ada, script= ,note={forged},run=1,run=2"
    run = starts.guarded(GUARD_LABELS=labels, SLURM_JOB_ID=77, log=True)
    assert run.log[0]["labels"] == {"user": "ada", "job": "77", "note": forged, "run": "2"}


@pytest.mark.parametrize(
    "labels", ["team", "=x", "a b=x", "1st=x", "a=b,c", ",", "a=" + "x" * 2000]
)
def test_a_malformed_label_is_a_bad_value(starts, labels):
    assert "cannot be used" in starts.guarded(GUARD_LABELS=labels, status=2).err


@pytest.mark.parametrize(
    ("value", "part"),
    [
        ("job-7.1", "job-7.1"),
        ("../../etc/x", "_._.._etc_x"),
        ("..", "_."),
        ("/a\nb%p", "_a_b_p"),
        ("", "unset"),
        (None, "unset"),
        ("x" * 300, "x" * 100),
    ],
)
def test_a_variable_is_one_harmless_part_of_the_path(starts, tmp_path, value, part):
    starts.guarded(GUARD_LOG="logs/%q{RUN}/%q{RUN}.jsonl", RUN=value)
    assert read_lines(tmp_path / f"logs/{part}/{part}.jsonl")[0]["event"] == "start"


@pytest.mark.parametrize("path", ["%q", "%q{}", "%q{RUN", "%q{A/B}"])
def test_a_malformed_variable_is_a_bad_value(starts, path):
    assert "stands for nothing" in starts.guarded(GUARD_LOG=path, status=2).err


@pytest.mark.parametrize(("parent", "made"), [(0o1777, 0o1777), (0o2770, 0o2770), (0o755, 0o700)])
def test_a_new_folder_is_shared_if_its_parent_is_unless_it_is_one_users(
    script, tmp_path, parent, made
):
    (tmp_path / "audit").mkdir()
    (tmp_path / "audit").chmod(parent)
    script("\nos.umask(0o077); cu.cuInit(0)").guarded(GUARD_LOG="audit/%h/%u/%p.jsonl")
    host = tmp_path / "audit" / socket.gethostname()
    assert stat.S_IMODE(host.stat().st_mode) == made
    assert (host / getpass.getuser()).stat().st_mode & 0o777 == 0o700


@pytest.mark.native  # it needs a second user
def test_a_second_user_logs_in_the_folder_that_the_first_made(script, tmp_path):
    (tmp_path / "audit").mkdir()
    (tmp_path / "audit").chmod(0o1777)
    users = script("""
        folder = os.open("audit", os.O_RDONLY)
        os.dup2(folder, 9), os.umask(0o022)
        if os.getuid() == 0: os.setuid(int(sys.argv[1]))
        cu.cuInit(0)
    """)
    # Only root can be two users. The path goes round pytest's folders, which are closed to them.
    for user in (60001, 60002):
        run = users.guarded(user, GUARD_LOG="/proc/self/fd/9/%h/%p.jsonl", CUDASIM_RECORD=None)
        assert run.err == ""
    logs = list(tmp_path.glob("audit/*/*.jsonl"))
    assert len(logs) == 2
    assert {log.stat().st_uid for log in logs} == ({os.getuid()} if os.getuid() else {60001, 60002})
