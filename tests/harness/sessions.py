"""Real pytest sessions in a small project, with the package as if it were installed."""

import itertools
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness import environments
from harness.cache import ROOT, cached
from harness.programs import Run

OLDEST, NEWEST = "pytest==8.0.2", environments.PYTEST
XDIST = {OLDEST: "pytest-xdist==3.6.1", NEWEST: "pytest-xdist==3.9.0"}
# The last three are for Python 3.10, so that one folder serves every interpreter.
COMPANIONS = (
    "pytest-cov==7.1.0",
    "coverage==7.18.0",
    "exceptiongroup",
    "tomli",
    "typing-extensions==4.16.0",
)
USAGE_ERROR = 4

_numbers = itertools.count()


def installed(pytest: str) -> Path:
    """A folder for PYTHONPATH with this pytest, xdist and pytest-cov."""
    packages = (pytest, XDIST[pytest], *COMPANIONS)

    def install(folder):
        uv = [environments.tools() / "uv", "--quiet", "--no-config", "pip", "install"]
        options = ["--compile-bytecode", "--python", sys.executable, "--target", folder]
        subprocess.run([*uv, *options, *packages], check=True)
        # pytest rewrites its plugins' assertions, and no session may save the result.
        start = [sys.executable, "-m", "pytest", "--help"]
        subprocess.check_output(start, cwd=folder, env={"PYTHONPATH": str(folder)})

    return cached("pytest", (packages, sys.version_info[:2]), install)


def register_plugin(folder: Path) -> Path:
    """Writes what an installer would of pyproject.toml's entry point, for PYTHONPATH."""
    project = (ROOT / "pyproject.toml").read_text()
    (entry,) = re.findall(r"\[project\.entry-points\.pytest11\]\n(.*)", project)
    metadata = folder / "cudaguard-0.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: cudaguard\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\n" + entry.replace('"', ""))
    return folder


@dataclass
class Session(Run):
    """A finished run. Its tests are known by name, from its JUnit XML."""

    outcomes: dict
    messages: dict

    def findings_by_test(self):
        section = self.out.partition(" cudaguard findings ")[2].split("\n=")[0]
        blocks = re.findall(r"^(\S.*)\n((?:  .*\n?)+)", section, re.MULTILINE)
        return {test: [line.strip() for line in lines.splitlines()] for test, lines in blocks}


class Project:
    """The folder of a Program whose command starts with an interpreter."""

    def __init__(self, program, pytest=None):
        """Without `pytest`, the interpreter's own is used."""
        self.program, self.folder, self.python = program, program.folder, program.command[0]
        self.tools = installed(pytest) if pytest else None
        search = [program.variables["PYTHONPATH"], register_plugin(self.folder / ".site")]
        search += [self.tools] if self.tools else []
        program.variables["PYTHONPATH"] = ":".join(map(str, search))
        program.variables |= {"PYTEST_DEBUG_TEMPROOT": self.folder, "COLUMNS": 200, "CI": None}
        self.configure()

    def write(self, name, source):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(source))

    def configure(self, *lines):
        self.write("pyproject.toml", "\n".join(["[tool.pytest.ini_options]", *lines]))

    def site(self, name, mark):
        """`name:line` of the one line of that file which holds `mark`."""
        lines = (self.folder / name).read_text().splitlines()
        (number,) = (n for n, text in enumerate(lines, 1) if mark in text)
        return f"{name}:{number}"

    def run(self, *arguments, start=("-m", "pytest"), preloaded=False, **options):
        """Runs pytest, by default without the preload. `start` follows the interpreter."""
        report = self.folder / f"junit-{next(_numbers)}.xml"
        self.program.command = [self.python, *start, f"--junitxml={report}"]
        launch = self.program.guarded if preloaded else self.program.unguarded
        run = launch(*arguments, **options)
        outcomes, messages = {}, {}
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            name = case.get("name")
            outcomes.setdefault(name, "passed")
            for problem in case:
                if problem.tag in ("failure", "error", "skipped"):
                    outcomes[name], messages[name] = problem.tag, problem.get("message")
        return Session(**vars(run), outcomes=outcomes, messages=messages)

    def refusal(self, *arguments, **options):
        """The text of a usage error, which must come before any test has run."""
        session = self.run(*arguments, status=USAGE_ERROR, **options)
        assert session.outcomes == {}
        assert "Traceback" not in session.out + session.err
        return session.err


def project_with(framework, name):
    """A Project for the `framework` fixture's CUDA build of `name`."""
    return Project(framework(name, ""))
