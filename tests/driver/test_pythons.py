"""Every Python whose frames the library reads, against its own headers and its own answers."""

import re
import subprocess
import sys

import pytest
from harness import environments
from harness.cache import ROOT

LAYOUTS = (ROOT / "shim/stack/python_layouts.hpp").read_text()
CONSTANTS = {name: int(value, 0) for name, value in re.findall(r"int (\w+) = (\w+);", LAYOUTS)}
FIELDS = re.findall(r"^  int (\w+);", LAYOUTS, re.MULTILINE)[2:]
ROWS = {
    f"3.{minor}{'t' * free_threaded}": dict(zip(FIELDS, offsets, strict=True))
    for row in re.findall(r"^ +\{(.*)\},$", LAYOUTS, re.MULTILINE)
    for minor, free_threaded, *offsets in [map(int, row.split(","))]
}
# Its headers are those of the ordinary build, with one more macro.
NOT_PACKAGED = "3.15t"
VERSIONS = [pytest.param(v, marks=pytest.mark.installs) for v in ROWS if v != NOT_PACKAGED]


@pytest.fixture(params=[None, *VERSIONS])
def python(request):
    return environments.interpreter(request.param) if request.param else sys.executable


def test_the_table_has_every_version():
    assert " ".join(ROWS) == "3.10 3.11 3.12 3.13 3.14 3.15 3.13t 3.14t 3.15t"


@pytest.mark.installs
@pytest.mark.parametrize("version", ROWS)
def test_the_offsets_are_those_of_the_versions_own_headers(compiled, version):
    packaged = version[:-1] if version == NOT_PACKAGED else version
    headers = environments.interpreter(packaged).parents[1] / f"include/python{packaged}"
    macros = ["-DPy_GIL_DISABLED=1"] if version == NOT_PACKAGED else []
    printer = compiled("python_layout.c", "-isystem", headers, *macros)
    printed = subprocess.check_output([printer], text=True).splitlines()
    facts = {(name, int(value)) for name, value in map(str.split, printed)}
    assert facts - CONSTANTS.items() == {item for item in ROWS[version].items() if item[1] != -1}


def test_frames_are_those_that_python_reports(program, python):
    run = program(python, "-m", "python_stacks").guarded(GUARD_INIT="log", log=True)
    assert len(run.value) >= 15
    assert [found["python"] for found in run.findings()] == run.value


def test_a_hidden_read_is_refused_at_its_line_on_every_thread(script, python):
    # Without the GIL they run at once, and each on its own copy of the instructions.
    source = """
        context, address, gate, results = start(), allocate(4), threading.Barrier(20), set()
        def read():
            ok(cu.cuCtxSetCurrent(context)), gate.wait()
            for _ in range(100):
                results.add(cu.cuMemcpyDtoH_v2(host(), address, 4))  # the read
        threads = [threading.Thread(target=read) for _ in range(gate.parties)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        show(list(results))
    """
    reads = script(source, python)
    assert reads.unguarded().value == [0]
    run = reads.guarded(GUARD_TRANSFER="disallow", log=True)
    (finding,) = run.findings()
    assert (run.value, finding["site"]["line"]) == ([800], reads.line("# the read"))
    assert run.count_of(finding) == 2000


@pytest.mark.installs
def test_a_python_whose_frames_cannot_be_read_says_so(script):
    source = "\nstart(); show(cu.cuMemcpyDtoH_v2(host(), allocate(4), 4))"
    too_old = script(source, environments.interpreter("3.9"))
    run = too_old.guarded(GUARD_TRANSFER="disallow", log=True)
    assert run.value == 0
    assert re.search(r"frames of Python 3\.9\.\d+, so sites are native functions", run.err)
    assert "module" in run.findings()[0]["site"]
