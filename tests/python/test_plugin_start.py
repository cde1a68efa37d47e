"""The pytest plugin: staying off, bad input, the restart and CPU-only runs."""

import json
import subprocess
import sys

import pytest
from harness import environments
from harness.sessions import NEWEST, OLDEST, Project

installs = pytest.mark.installs
IS_GUARDED = "import cudaguard\ndef test_it(): assert cudaguard.active()"


@pytest.fixture
def project(program):
    made = Project(program(sys.executable))
    made.write("test_a.py", IS_GUARDED)
    return made


@pytest.fixture(params=[pytest.param(pin, marks=installs) for pin in (OLDEST, NEWEST)])
def each_pytest(request, program):
    made = Project(program(sys.executable), request.param)
    made.write("test_a.py", IS_GUARDED)
    return made


def starts_of(project, *arguments, **options):
    """How often pytest started. A plugin is imported before any restart, so it can count."""
    project.write("counter.py", "with open('starts', 'a') as starts: starts.write('x')")
    project.write("starts", "")
    project.run("-p", "counter", *arguments, **options)
    return len((project.folder / "starts").read_text())


def test_off_it_changes_nothing_and_loads_next_to_nothing(each_pytest):
    each_pytest.configure('markers = ["no_gpu(reason): our own"]', 'filterwarnings = ["error"]')
    each_pytest.write(
        "test_a.py",
        """
        import json, os, pathlib, sys, pytest
        def test_looks(request):
            assert "libguard" not in pathlib.Path("/proc/self/maps").read_text()
            seen = [sorted(os.environ), request.fixturenames, sorted(sys.modules)]
            pathlib.Path("seen").write_text(json.dumps(seen))
        def test_fails(): assert False
        @pytest.mark.no_gpu("a marker that the project has registered itself")
        def test_marked(): pass
        """,
    )

    def look(*arguments):
        session = each_pytest.run(*arguments, status=1, GUARD_INIT="a mistake")
        *seen, modules = json.loads((each_pytest.folder / "seen").read_text())
        assert "cudaguard:" not in session.out
        return [session.outcomes, session.err, seen], set(modules)

    (without, their_modules), (installed, modules) = look("-p", "no:cudaguard"), look()
    assert installed == without
    assert list(installed[0].values()) == ["passed", "failure", "passed"]
    added = modules - their_modules
    assert {name for name in added if name.startswith("cudaguard.") and "._" not in name} == {
        "cudaguard.pytest_plugin",
        "cudaguard.pytest_plugin.markers",
        "cudaguard.pytest_plugin.options",
    }
    assert {name.split(".")[0] for name in added} <= {"cudaguard", *sys.stdlib_module_names}


@pytest.mark.parametrize(
    ("option", "twin", "header"),
    [
        ("--guard", "guard = true", "on"),
        ("--guard-device=cpu", 'guard_device = " CPU"', "device=cpu"),
        (
            "--guard-transfer=log-explicit",
            'guard_transfer = "log_explicit"',
            "transfer=log_explicit",
        ),
    ],
)
def test_each_option_and_its_twin_turn_it_on(project, option, twin, header):
    assert f"\ncudaguard: {header}\n" in project.run(option).out
    project.configure(twin)
    assert f"\ncudaguard: {header}\n" in project.run().out


def test_an_option_wins_over_its_twin_and_may_come_from_addopts(project):
    project.configure('guard_device = "gpu"', 'addopts = "--guard-transfer=log"')
    run = project.run(PYTEST_ADDOPTS="--guard-device=cpu")
    assert "cudaguard: device=cpu, transfer=log\n" in run.out


@pytest.mark.parametrize(
    ("argument", "variables", "message"),
    [
        (
            "--guard-device=cuda",
            {},
            "--guard-device=cuda is not known; write one of cpu, gpu, both",
        ),
        ("--guard-device=", {}, "--guard-device= is not known"),
        ("--guard-transfer=forbid", {}, "=forbid is not known; write one of allow, log, disallow"),
        ("--guard", {"GUARD_MEMORY_LIMIT": "8"}, "GUARD_MEMORY_LIMIT=8 "),
        ("--guard", {"GUARD_SUPPRESSIONS": "absent"}, "GUARD_SUPPRESSIONS=absent cannot be used"),
        ("--guard", {"GUARD_MODE": "off"}, "because GUARD_MODE is off; unset it"),
        ("--guard-device=cpu", {"GUARD_CPU_ONLY": "maybe"}, "GUARD_CPU_ONLY=maybe "),
        ("--guard-device=cpu", {"GUARD_MODE": "audit"}, "cannot hold, because GUARD_MODE=audit"),
        ("--guard-device=gpu", {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES is ''; use"),
        ("--guard-device=gpu", {"GUARD_CPU_ONLY": "yes"}, "needs a GPU, but GUARD_CPU_ONLY is set"),
    ],
)
def test_a_bad_option_or_setting_is_a_usage_error(project, argument, variables, message):
    assert message in project.refusal(argument, **variables)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('guard = "perhaps"', "write true or false"),
        ('guard_device = "tpu"', "guard_device = 'tpu' in the configuration is not known; write"),
        ("guard_transfer = true", "write one of allow, log"),
    ],
)
def test_a_bad_twin_is_a_usage_error(each_pytest, line, message):
    each_pytest.configure(line)
    assert message in each_pytest.refusal()


def test_a_bad_setting_stops_a_preloaded_run_but_not_an_audit(project):
    assert "GUARD_INIT=lgo " in project.refusal(preloaded=True, GUARD_INIT="lgo")
    audit = project.run(preloaded=True, GUARD_MODE="audit", GUARD_INIT="lgo", GUARD_CONTXT="log")
    assert "warning: GUARD_INIT=lgo " in audit.out
    assert "warning: GUARD_CONTXT is not a setting" in audit.out


def test_it_restarts_once_and_only_if_it_has_to(project):
    assert starts_of(project, status=1) == 1
    assert starts_of(project, "--guard") == 2
    assert starts_of(project, "--guard", "--help") == 1
    assert starts_of(project, "--guard", preloaded=True) == 1
    assert starts_of(project, "--guard-device=cpu", preloaded=True) == 2
    assert starts_of(project, "--guard-device=cpu", preloaded=True, GUARD_CPU_ONLY="Yes") == 1


def test_a_restart_that_does_not_load_the_library_is_an_error_and_no_loop(project):
    project.write("python", f'#!/bin/sh\nLD_PRELOAD= exec "{sys.executable}" "$@"\n')
    (project.folder / "python").chmod(0o755)
    project.write("wrapped.py", "import os, sys; sys.executable = os.path.abspath('python')")
    assert "did not load it; run `cudaguard doctor`" in project.refusal("-p", "wrapped", "--guard")


def test_the_restart_keeps_the_arguments_the_path_and_the_status(each_pytest):
    each_pytest.write(
        "tests/test_b.py",
        """
        import json, os, sys, cudaguard, pytest
        @pytest.mark.parametrize("word", ["a 'b' $c", "other"])
        def test_it(word):
            seen = [sys.argv[:1], sys.argv[2:], sys.path, sys._xoptions, os.getcwd()]
            json.dump([cudaguard.active(), seen], open("seen", "w"))
            pytest.exit("enough", 7)
        """,
    )
    paths = []
    for start in (["-X", "mine", "-m", "pytest"], [each_pytest.tools / "bin/pytest"]):
        seen = []
        for choice in ("guard=false", "guard=true"):
            each_pytest.configure(choice)
            each_pytest.run("tests/test_b.py::test_it[a 'b' $c]", start=start, status=7)
            seen.append(json.loads((each_pytest.folder / "seen").read_text()))
        assert seen == [[False, seen[0][1]], [True, seen[0][1]]]
        paths.append(seen[1][1][2])
    assert [str(each_pytest.folder) in path for path in paths] == [True, False]
    each_pytest.run("-k", "nothing", status=5)


@pytest.mark.parametrize(
    ("start", "arguments"),
    [
        ("-m pytest", "--cov=subject --cov-report=json"),
        ("-m pytest", "--cov=subject --cov-report=json -n 2"),
        ("-m coverage run --source=subject -m pytest", ""),
    ],
)
def test_the_restart_keeps_coverage(each_pytest, start, arguments):
    each_pytest.write("subject.py", "def used():\n    return 1\ndef unused():\n    return 2\n")
    each_pytest.write("conftest.py", "import subject")
    each_pytest.write("test_b.py", "import subject\ndef test_uses(): assert subject.used()")
    session = each_pytest.run("--guard-device=cpu", *arguments.split(), start=start.split())
    assert session.outcomes == {"test_it": "passed", "test_uses": "passed"}
    if not arguments:
        each_pytest.program.command = [sys.executable, "-m", "coverage", "json"]
        each_pytest.program.unguarded()
    covered = json.loads((each_pytest.folder / "coverage.json").read_text())["files"]["subject.py"]
    assert (covered["executed_lines"], covered["missing_lines"]) == ([1, 2, 3], [4])


def test_the_restart_keeps_the_debugger_and_its_input(each_pytest):
    each_pytest.write("test_a.py", "import cudaguard\ndef test_it(guard_device): assert False")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--guard-device=cpu", "--pdb"],
        input="p (guard_device, cudaguard.active())\ncontinue\n",
        env=each_pytest.program.environment([], {}),
        cwd=each_pytest.folder,
        capture_output=True,
        text=True,
    )
    assert "(Pdb) ('cpu', True)" in done.stdout
    assert done.returncode == 1


@pytest.mark.parametrize("call", ["pytest.main()", "runpy.run_module('pytest', {}, '__main__')"])
def test_inside_a_program_the_error_says_what_to_run_instead(each_pytest, call):
    each_pytest.write("program.py", f"import pytest, runpy, sys\nprint('began')\nsys.exit({call})")
    error = each_pytest.refusal("--guard-device=cpu", start=["program.py"])
    assert "run `cudaguard run --cpu-only -- python" in error
    assert " program.py " in error

    advised = ["-m", "cudaguard", "run", "--cpu-only", "--", sys.executable, "program.py"]
    session = each_pytest.run("--guard-device=cpu", start=advised)
    assert (session.outcomes, session.out.count("began")) == ({"test_it": "passed"}, 1)


def test_a_setting_made_after_the_library_loaded_does_not_pass_for_being_in_force(project):
    program = "import os, pytest; os.environ['GUARD_CPU_ONLY'] = '1'; exit(pytest.main())"
    error = project.refusal("--guard-device=cpu", start=["-c", program], preloaded=True)
    assert "cudaguard run --cpu-only" in error


def test_loaded_by_a_conftest_it_is_too_late_and_says_so(project):
    project.write("conftest.py", "pytest_plugins = ['cudaguard.pytest_plugin']")
    error = project.refusal("--guard", PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    assert "too late to restart" in error
    project.write("conftest.py", "")
    project.run("-p", "cudaguard", "--guard", PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)


STARTS_CUDA = {
    "conftest.py": "from driver import *; cu.cuInit(0)",
    "subprocess": """
        import subprocess, sys
        def test_it():
            subprocess.run([sys.executable, "-c", "from driver import *; cu.cuInit(0)"], check=True)
    """,
    "visibility": """
        import subprocess, sys
        from driver import *
        def test_it(monkeypatch):
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
            cu.cuInit(0)
            subprocess.run([sys.executable, "-c", "from driver import *; cu.cuInit(0)"], check=True)
    """,
    "worker": """
        from driver import *
        def test_it(worker_id):
            assert worker_id == "gw0"
            cu.cuInit(0)
    """,
}


@pytest.mark.simulator
@pytest.mark.parametrize("place", STARTS_CUDA)
def test_on_the_cpu_no_cuinit_reaches_the_driver(each_pytest, place):
    each_pytest.write("test_a.py", "def test_it(): pass")
    each_pytest.write(place if place == "conftest.py" else "test_a.py", STARTS_CUDA[place])
    arguments = ["-n", "1"] if place == "worker" else []
    each_pytest.run(*arguments).assert_reached(cuInit=2 if place == "visibility" else 1)
    each_pytest.run("--guard-device=cpu", *arguments).assert_reached(cuInit=0)


@pytest.mark.simulator
def test_only_the_command_covers_a_plugin_that_is_imported_first(project):
    project.write("eager.py", "from driver import *; cu.cuInit(0)")
    arguments = ["-p", "eager", "--guard-device=cpu"]
    project.run(*arguments).assert_reached(cuInit=1)
    command = ["-m", "cudaguard", "run", "--cpu-only", "--", sys.executable, "-m", "pytest"]
    project.run(*arguments, start=command).assert_reached(cuInit=0)


@installs
@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_it_works_on_the_oldest_and_the_newest_python(program, version):
    project = Project(program(environments.interpreter(version)), NEWEST)
    project.write(
        "test_a.py", "from driver import *\ndef test_it(guard_device): start(); allocate(4)"
    )
    session = project.run("--guard-device=both", "-p", "no:cov", "-Werror", status=1)
    assert session.outcomes == {"test_it[cpu]": "failure", "test_it[gpu]": "passed"}
