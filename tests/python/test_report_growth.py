"""--check by the user's lines, --max-growth, and baselines of earlier releases."""

import json
import re

import pytest
from python.report_logs import Writer, frame

LIBRARY = frame("/venv/site-packages/metrics.py", 40, "update")


def run_of(calls, library=LIBRARY, **totals):
    """`calls` are by the number of a line of the user's, which reads a value through a library."""
    log = Writer()
    for line, count in calls.items():
        for kind in ("transfer", "sync"):
            log.pair(f"{kind}{line}", kind, frame(line=line), library, site_id=kind + str(library))
            log.count(f"{kind}{line}", count, saving_seconds=0)
    return log.end(**{"launches": 1000, "peak_bytes": 1 << 20} | totals)


@pytest.fixture
def check(cudaguard, tmp_path):
    def run(old, new, *flags, status=0, change=lambda baseline: None):
        (tmp_path / "old").write_text(str(old))
        (tmp_path / "new").write_text(str(new))
        baseline = json.loads(cudaguard("report", "old", "--format=json").out)
        change(baseline)
        (tmp_path / "old.json").write_text(json.dumps(baseline))
        return cudaguard("report", "new", "--baseline=old.json", "--check", *flags, status=status)

    return run


def as_the_first_release(baseline):
    for name in ("lines", "has_user_sites", "peak_bytes"):
        del baseline[name]


def test_a_new_line_of_the_users_fails_though_its_site_is_known(check):
    old, new = run_of({4: 1}), run_of({14: 1, 15: 300})
    out = check(old, new, status=1).out
    assert ("train.py:15" in out, "train.py:14" in out) == (True, False)
    assert (
        "\n::error file=train.py,line=15,"
        in "\n" + check(old, new, "--format=github", status=1).out
    )
    check(old, new, change=as_the_first_release)
    check(old, run_of({14: 9}, LIBRARY | {"line": 77}))


def test_a_librarys_new_site_fails_though_the_users_line_is_known(check):
    out = check(run_of({4: 1}), run_of({4: 1}, LIBRARY | {"function": "sync"}), status=1).out
    assert "inside metrics.py:40 in sync" in out


def test_a_package_that_is_installed_in_only_one_run_is_compared_by_sites(check):
    def run(folder, is_own):
        step, main = frame(f"{folder}/steps.py", 3), frame("/app/main.py", 9)
        stack = [LIBRARY, step, main]
        return Writer().pair("a", "sync", step if is_own else main, LIBRARY, python=stack).end()

    checkout, installed = run("/app", True), run("/venv/site-packages", False)
    assert "steps.py was your own code in one run" in check(checkout, installed).err
    assert "name its package in GUARD_PROJECT" in check(installed, checkout).err
    assert check(checkout, run("/venv/site-packages", True)).err == ""


def test_growth_past_the_allowance_fails(check):
    old = run_of({4: 100, 9: 5})
    check(old, run_of({6: 120, 11: 1}, launches=1200), "--max-growth=20%")
    grown = run_of({6: 121, 11: 5}, launches=1201, peak_bytes=1 << 30)
    check(old, grown)
    assert check(old, grown, "--max-growth", " 20 %", status=1).err.splitlines() == [
        "cudaguard: --check fails: calls at train.py:6 in step grew from 100 to 121 (+21%)",
        "cudaguard: --check fails: launches grew from 1,000 to 1,201 (+20%)",
        "cudaguard: --check fails: peak memory grew from 1 MiB to 1 GiB",
    ]
    for form in ("text", "html", "github"):
        assert (
            "from 100 to 121" in check(old, grown, "--max-growth=0", "--format", form, status=1).out
        )
    summary = check(old, grown, "--max-growth=0", "--format=github", status=1).out
    assert "\nNo new sites, but growth past the limit: " in summary
    report = json.loads(check(old, grown, "--max-growth=20.5%", "--format=json", status=1).out)
    assert [one["what"] for one in report["grown"]] == ["calls", "peak memory"]


def test_a_storms_count_is_not_growth_as_it_is_sampled(check):
    old, new = (Writer().pair("a", "storm", frame()).count("a", n).end() for n in (1000, 9000))
    check(old, new, "--max-growth=0%")


def test_an_older_baseline_checks_what_it_has_and_says_what_it_lacks(check):
    old, flag = run_of({4: 100}), "--max-growth=20%"
    err = check(old, run_of({4: 100}, peak_bytes=1 << 30), flag, change=as_the_first_release).err
    assert "warning: the baseline lacks the peak memory" in err
    err = check(old, run_of({4: 200}), flag, change=as_the_first_release, status=1).err
    assert "calls at metrics.py:40 in update grew from 100 to 200" in err


def test_what_only_a_later_release_sees_is_not_new(check):
    backward = frame("/torch/graph.py", 9, "backward")
    old = Writer().finding("a", site=frame()).end()
    new = Writer().pair("a", "transfer", frame()).pair("c", "later_kind", frame())
    new.pair("d", "sync", frame(), api="PJRT_Event_Await")
    new.pair("e", "storm", frame(), python=[backward, frame()]).end()
    assert ", 0 gone" in check(old, new).out
    assert "1 new site" in check(old, new.pair("f", "sync", frame(line=3)), status=1).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--baseline=b", "--max-growth=0.2"], "is not a percentage; write one such as 20%"),
        (["--baseline=b", "--max-growth=-5%"], "is not a percentage"),
        (["--check", "--max-growth=20%"], "add --baseline=OLD.json"),
    ],
)
def test_a_bad_allowance_is_explained(cudaguard, flags, message):
    assert message in cudaguard("report", *flags, ".", status=2).err


@pytest.mark.stress
def test_a_site_that_found_no_room_fails_the_check(script, cudaguard, tmp_path):
    job = script("""
        start()
        there, here = allocate(4), host()
        for file in range(64):
            source = "cu.cuMemcpyDtoH_v2(here, there, 4)\\n" * 64
            exec(compile(source, f"/app/part{file}.py", "exec"))
        if sys.argv[1] == "new": cu.cuMemcpyHtoD_v2(there, here, 4)
    """)
    for name in ("old", "new"):
        job.guarded(name, GUARD_TRANSFER="log", GUARD_LOG=name)
    (tmp_path / "old.json").write_text(cudaguard("report", "old", "--format=json").out)
    flags = ("--baseline=old.json", "--check")
    assert "4,096 known" in cudaguard("report", "old", *flags).out
    err = cudaguard("report", "new", *flags, status=1).err
    assert "--check fails: a process ran out of room for sites and dropped 1 call" in err


def test_a_new_line_more_calls_and_more_memory_each_fail_a_real_run(script, cudaguard, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/metrics.py").write_text(
        "from driver import *\ndef update(there): cu.cuMemcpyHtoD_v2(there, host(), 4)"
    )
    job = script("""
        sys.path.append("site-packages"); import metrics
        after = sys.argv[1] == "after"
        start()
        there = allocate(4)
        metrics.update(there)
        for step in range(300):
            if after or step == 0: cu.cuMemcpyDtoH_v2(host(), there, 4)  # more often
            if after: metrics.update(there)  # a new line
        allocate(1024 * MiB if after else MiB)
    """)
    for name in ("before", "after"):
        job.guarded(name, GUARD_MODE="audit", GUARD_LOG=name)
    (tmp_path / "old.json").write_text(cudaguard("report", "before", "--format=json").out)
    flags = ("--baseline=old.json", "--check", "--max-growth=20%")
    cudaguard("report", "before", *flags)
    out = cudaguard("report", "after", *flags[:2], status=1).out
    assert re.findall(r"main.py:(\d+)", out) == [str(job.line("# a new line"))]
    err = cudaguard("report", "after", *flags, status=1).err
    assert f"calls at main.py:{job.line('# more often')} in <module> grew from 1 to 300" in err
    assert "peak memory grew from" in err
