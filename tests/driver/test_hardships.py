"""The host runs out of memory, or the program changes what is around the guard."""

import pytest

pytestmark = pytest.mark.simulator

SHORT = "warning: the host is out of memory"


@pytest.mark.parametrize("when", [[], ["from the start"]], ids=["later", "from the start"])
def test_an_audit_outlasts_the_hosts_memory(program, compiled, build, when):
    starved = program(compiled("no_host_memory.c", "-lcuda"))
    starved.variables["LD_LIBRARY_PATH"] = build / "tests/bench"  # a driver that needs no memory
    assert starved.unguarded(*when).value == 0
    run = starved.guarded(*when, GUARD_MODE="audit", log=True)
    assert (run.value, run.err.count(SHORT)) == (0, 1)
    assert run.findings("transfer")[-1]["site"]["function"] == "fetch_after_recovery"
    assert run.events("end")[0]["dropped"] > 0
    run = starved.guarded(*when, GUARD_TRANSFER="log", GUARD_STRICT=1, status=1)
    assert (run.value, run.err.count(SHORT)) == (0, 1)


def test_the_logs_thread_takes_no_descriptor_of_the_programs(program, compiled):
    redirects = program(compiled("redirects.c", "-lcuda"))
    run = redirects.guarded(GUARD_MODE="audit", GUARD_LOG_INTERVAL=0.001, log=True)
    assert (run.value, run.events("end")[0]["syncs"]) == (0, 2000)


def test_a_rule_matches_a_library_that_was_opened_from_another_folder(script, compiled, tmp_path):
    compiled("fetching_library.c", "-shared", "-lcuda", output="known.so")
    (tmp_path / "rules").write_text("transfer:under known.so:fetch")
    fetches = script("""
        library = ctypes.CDLL("./known.so")
        os.chdir("/")
        start()
        show(library.fetch(allocate(4)))
    """)
    assert fetches.guarded(GUARD_TRANSFER="disallow").value == 800
    assert fetches.guarded(GUARD_TRANSFER="disallow", GUARD_SUPPRESSIONS="rules").value == 0
