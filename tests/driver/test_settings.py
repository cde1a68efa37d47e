"""What becomes of settings in a process: mistakes, modes, suppressions and the exit status."""

import signal

import pytest


@pytest.fixture
def endings(program, compiled):
    return program(compiled("endings.c", "-lcuda"))


@pytest.fixture
def starts(script):
    return script("""
        def setup():
            return cu.cuInit(0)
        print("running")
        show(setup())
    """)


@pytest.mark.parametrize("first", ["cuInit(0)", "cuDeviceGet(words(0), 0)", "cuCtxSynchronize()"])
def test_a_bad_value_stops_the_process_at_its_first_call(script, first):
    run = script(f"\nshow(1); cu.{first}; show(2)").guarded(GUARD_TRANSFER="disalow", status=2)
    (message,) = run.err.splitlines()
    assert "GUARD_TRANSFER=disalow cannot be used" in message
    assert message.endswith("write disallow")
    assert run.value == 1
    run.assert_reached(cu=0)


def test_in_audit_a_bad_value_is_a_warning_and_keeps_its_default(starts):
    run = starts.guarded(GUARD_MODE="audit", GUARD_INIT="never", log=True)
    assert run.value == 0
    assert "warning: GUARD_INIT=never cannot be used" in run.err
    assert run.events("start")[0]["settings"]["GUARD_INIT"] == "log"


def test_a_misspelt_name_is_warned_of(starts):
    run = starts.guarded(GUARD_TRANSFERS="log", GUARD_ANIMAL="fido")
    (warning,) = run.err.splitlines()
    assert "GUARD_TRANSFERS" in warning
    assert "did you mean GUARD_TRANSFER?" in warning


def test_a_setting_that_comes_too_late_is_warned_of(script):
    run = script("\nos.environ['GUARD_INIT'] = 'disallow'; show(cu.cuInit(0))").guarded()
    assert run.value == 0
    assert "GUARD_INIT was changed after the program started" in run.err


def test_verbose_prints_the_settings_the_driver_and_the_hints(starts):
    run = starts.guarded(GUARD_VERBOSE="yes", GUARD_CPU_ONLY=1)
    for text in ["GUARD_CPU_ONLY=1 ", "GUARD_INIT=allow ", "/libcuda.so", "hint JAX_PLATFORMS=cpu"]:
        assert text in run.err


def test_audit_refuses_nothing_and_says_what_it_would(starts):
    run = starts.guarded(GUARD_MODE="audit", GUARD_INIT="disallow", GUARD_ON_VIOLATION="abort")
    assert run.value == 0
    assert "would refuse CUDA initialisation" in run.err
    starts.guarded(GUARD_MODE="audit", GUARD_INIT="disallow", GUARD_EXIT_CODE=7, status=7)


def test_abort_stops_at_the_violation_with_the_log_complete(starts):
    run = starts.guarded(
        GUARD_INIT="disallow", GUARD_ON_VIOLATION="abort", status=-signal.SIGABRT, log=True
    )
    assert "refused CUDA initialisation" in run.err
    assert run.events("end")[0]["violations"] == 1


@pytest.mark.parametrize("way", ["return", "exit", "_exit", "_Exit", "quick_exit"])
def test_the_exit_code_replaces_only_a_success_after_a_violation(endings, way):
    settings = {"GUARD_INIT": "disallow", "GUARD_EXIT_CODE": 42}
    run = endings.guarded(way, 0, **settings, status=42, log=True)
    assert run.out == ("800\n" if way in ("return", "exit") else "")
    assert len(run.events("end")) == 1
    endings.guarded(way, 3, **settings, status=3)
    endings.guarded(way, 0, GUARD_INIT="log", GUARD_EXIT_CODE=42, status=0)
    endings.guarded(way, 0, GUARD_INIT="disallow", status=0)


def test_a_child_does_not_answer_for_its_parents_violation(script):
    run = script("""
        import subprocess
        cu.cuInit(0)
        if os.fork() == 0:
            sys.exit(0)
        show([os.wait()[1], subprocess.run(["true"]).returncode])
    """).guarded(GUARD_INIT="disallow", GUARD_EXIT_CODE=42, status=42, log=True)
    assert run.value == [0, 0]
    assert len(run.events("end")) == 1


@pytest.mark.parametrize(
    ("rules", "result"),
    [
        ("init:main.py:setup", 0),
        ("# known\r\n  *:*.py:set*  # at start-up\r\n", 0),
        ("init:under main.py:<module>", 0),
        ("init:main.py:<module>", 800),
        ("init:ain.py:setup", 800),
        ("transfer:main.py:setup", 800),
    ],
)
def test_a_suppressed_site_is_allowed_silently(starts, tmp_path, rules, result):
    (tmp_path / "rules").write_bytes(rules.encode())
    run = starts.guarded(GUARD_INIT="disallow", GUARD_SUPPRESSIONS="rules")
    assert (run.value, run.err == "") == (result, result == 0)


def test_a_suppression_file_that_cannot_be_used_stops_the_process(starts, tmp_path):
    assert "No such file" in starts.guarded(GUARD_SUPPRESSIONS="rules", status=2).err
    (tmp_path / "rules").write_text("init:*\ntranfser:*\n")
    run = starts.guarded(GUARD_SUPPRESSIONS="rules", status=2)
    assert "GUARD_SUPPRESSIONS=rules cannot be used: line 2" in run.err
    assert "write transfer" in run.err
