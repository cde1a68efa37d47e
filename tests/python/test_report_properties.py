"""The log reader, on logs and damage that Hypothesis makes up. The same cases run each time."""

import gzip
import json
import sys
import time
from collections import Counter

import pytest
from harness.cache import CACHE, ROOT
from python.report_logs import START, Beating, Writer, frame, server

pytest.importorskip("hypothesis")
sys.path.append(str(ROOT / "python"))

from cudaguard._messages import CommandError
from cudaguard.commands.reporting import RENDERERS
from cudaguard.commands.selection import Selection
from cudaguard.report.compare import comparison, stored
from cudaguard.report.read import files
from cudaguard.report.read.logs import Logs
from hypothesis import HealthCheck, configuration, given, settings
from hypothesis import strategies as st

configuration.set_hypothesis_home_dir(CACHE / "hypothesis")
seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
) | st.sampled_from([10**400, 2**64 - 1, 5e-324, -1, "\ud800", ""])


@pytest.fixture
def read(tmp_path):
    def merged(*contents, since=None):
        paths = [tmp_path / str(number) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Selection().report(Logs(files.find(map(str, paths)), since))

    return merged


@st.composite
def jobs(draw):
    """The lines of one shared log, each call's time and site, and how many were killed."""
    lines, calls, killed, free_at = [], [], 0, {}
    for number in range(draw(st.integers(1, 4))):
        host, pid = draw(st.sampled_from("ab")), draw(st.integers(1, 2))
        begin = free_at.get((host, pid), START) + draw(st.integers(1, 99))
        log, totals = Writer(pid, host, begin, rank=number, ppid=number), Counter()
        for site, more in draw(st.lists(st.tuples(st.sampled_from("xyz"), st.integers(0, 9)))):
            if not totals[site]:
                calls.append((log.finding(site).time, site))
                totals[site] = 1
            if more:
                totals[site] += more
                log.count(site, totals[site], time=log.time + draw(st.integers(1, 99)))
                calls += [(log.time, site)] * more
        if draw(st.booleans()):
            log.end()
        else:
            killed += 1
        free_at[host, pid] = log.time
        lines += log.lines
    return sorted(lines, key=lambda line: json.loads(line)["time"]), calls, killed


def counts_of(report):
    return {site.finding.id: site.calls for site in report.sites}


@seeded
@given(jobs(), st.integers(0, 600), st.data())
def test_the_counts_are_the_calls_however_the_log_is_rotated(read, job, seconds, data):
    lines, calls, killed = job
    cuts = sorted(data.draw(st.lists(st.integers(0, len(lines)), max_size=3)))
    parts = ["".join(lines[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    parts = data.draw(st.permutations(parts))
    report = read(*parts)
    assert counts_of(report) == Counter(site for _, site in calls)
    assert (sum(not p.has_end for p in report.processes), report.logs.damage.lines.total()) == (
        killed,
        0,
    )
    recent = Counter(site for time, site in calls if time >= START + seconds)
    assert counts_of(read(*parts, since=START + seconds)) == recent


@seeded
@given(jobs(), st.data())
def test_foreign_lines_and_torn_writes_are_counted_and_change_nothing(read, job, data):
    lines, calls, _ = job
    places = data.draw(st.sets(st.integers(0, len(lines) - 1), max_size=4))
    content = b""
    for number, line in enumerate(map(str.encode, lines)):
        if number in places:
            torn = st.integers(1, len(line) - 2).map(lambda size, line=line: line[:size])
            foreign = st.binary().map(lambda junk: b"?" + junk.translate(None, b"\r\n") + b"\n")
            content += data.draw(torn | foreign)
        content += line
    report = read(gzip.compress(content) if data.draw(st.booleans()) else content)
    assert counts_of(report) == Counter(site for _, site in calls)
    assert report.logs.damage.lines.total() == len(places)


@seeded
@given(jobs(), st.booleans(), st.data())
def test_a_log_that_is_cut_off_anywhere_invents_nothing(read, job, zipped, data):
    lines, calls, _ = job
    content = "".join(lines).encode()
    content = gzip.compress(content) if zipped else content
    report = read(content[: data.draw(st.integers(0, len(content)))])
    assert Counter(counts_of(report)) <= Counter(site for _, site in calls)
    assert report.logs.damage.lines.total() <= 1


def objects_in(record):
    items = (item for v in record.values() for item in (v if type(v) is list else [v]))
    return [item for item in items if type(item) is dict and item]


@settings(seeded, max_examples=400)
@given(st.data())
@pytest.mark.stress
def test_any_value_in_any_field_gives_a_report_that_is_its_own_baseline(read, tmp_path, data):
    logs = [Writer(pid=rank, rank=rank).finding("x").count("x", 2, 8) for rank in (0, 1)]
    logs[0].add("totals", launches=1)
    logs.append(server(Beating(pid=9, time=time.time() - 60, job="7"), beats=2, failures=1))
    logs[-1].beat(waiting={"site": frame(), "user_site": frame(), "api": "cu", "seconds": 60})
    records = [json.loads(line) for log in logs for line in log.lines]
    for _ in range(data.draw(st.integers(1, 3))):
        record = data.draw(st.sampled_from(records))
        while (inner := objects_in(record)) and data.draw(st.booleans()):
            record = data.draw(st.sampled_from(inner))
        record[data.draw(st.sampled_from(sorted(record)))] = data.draw(values)
    try:
        report = read("".join(json.dumps(record) + "\n" for record in records))
    except CommandError as error:
        assert "newer" in str(error)
        return
    outputs = {form: "".join(render(report)) for form, render in RENDERERS.items()}
    assert all(text.replace("\n", "").isprintable() for text in outputs.values())
    for form in ("json", "baseline"):
        (tmp_path / "old.json").write_text(outputs[form])
        compared = comparison.compared(report, stored.read(str(tmp_path / "old.json")))
        assert (compared.sites, compared.comparison.gone) == ([], [])
