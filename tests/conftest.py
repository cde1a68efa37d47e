"""Fixtures that run programs over the simulator or, with --gpu, over the machine's own driver."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from harness import environments
from harness.cache import ROOT
from harness.hardware import gpu_count
from harness.programs import Program
from standins.recipes import RECIPES

PROGRAMS = ROOT / "tests/driver/programs"


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the machine's own driver")


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if not config.getoption("--gpu"):
            return True
        left_out = item.get_closest_marker("simulator") or item.get_closest_marker("installs")
        return not left_out and item.path.parent.name != "simulator"

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def simulated(pytestconfig):
    return not pytestconfig.getoption("--gpu")


@pytest.fixture(scope="session")
def build():
    if "CUDAGUARD_BUILD" not in os.environ:
        pytest.exit("start the tests with tests/run, which builds the library first")
    return Path(os.environ["CUDAGUARD_BUILD"])


@pytest.fixture
def program(request, build, simulated, tmp_path):
    """Makes a Program of a command."""
    marker = request.node.get_closest_marker("devices")
    devices = marker.args[0] if marker else 1
    least = marker.kwargs.get("least", devices) if marker else 1
    if not simulated and gpu_count() < least:
        pytest.skip(f"needs {devices} GPUs, and this machine has {gpu_count()}")
    search = f"{PROGRAMS}:{environments.with_package(build)}"
    variables = {"PYTHONPATH": search, "PYTHONDONTWRITEBYTECODE": 1}
    if simulated:
        variables |= {
            "LD_LIBRARY_PATH": build / "simulator",
            "CUDASIM_DEVICES": devices,
            "CUDA_VISIBLE_DEVICES": None,
        }

    def make(*command, source=""):
        library = build / "libguard.so"
        return Program(list(command), tmp_path, library, dict(variables), simulated, source)

    return make


@pytest.fixture
def cudaguard(program):
    """The command, on a machine as the user has it: with no simulator unless it brings its own."""
    command = program(sys.executable, "-m", "cudaguard")
    command.variables.pop("LD_LIBRARY_PATH", None)
    return command.unguarded


@pytest.fixture
def script(program, tmp_path):
    """Makes a Program of Python source, which can use all that programs/driver.py has."""

    def make(source, python=sys.executable, prelude="from driver import *"):
        source = prelude + textwrap.dedent(source)
        (tmp_path / "main.py").write_text(source)
        return program(python, "main.py", source=source)

    return make


@pytest.fixture
def framework(script, build, simulated):
    """Makes a Program of Python source that uses a framework's CUDA build."""

    def make(name, source):
        prelude = "from outcomes import *"
        if not simulated:
            if importlib.util.find_spec(name) is None:
                pytest.skip(f"{name} is not installed")
            return script(source, prelude=prelude)
        made = script(source, environments.framework(name), prelude)
        made.preloads = [build / "tests/standins" / file for file in RECIPES[name].standins]
        made.variables |= RECIPES[name].variables
        return made

    return make


@pytest.fixture
def compiled(build, tmp_path):
    """Compiles a file in programs/ and returns the result. It can link `-lcuda`."""

    def make(name, *options, output=None):
        source, output = PROGRAMS / name, tmp_path / (output or Path(name).stem)
        compiler = "c++" if source.suffix == ".cpp" else "cc"
        includes = [f"-I{ROOT}/include", "-isystem", environments.toolkit() / "include"]
        flags = ["-O1", "-fno-inline", "-fPIC", "-Wall", "-Werror", f"-L{build}/simulator"]
        command = [compiler, source, "-o", output, *includes, *flags, *options, "-ldl", "-pthread"]
        subprocess.run(command, check=True)
        return output

    return make


@pytest.fixture
def with_runtime(program, tmp_path):
    """Makes a Program of a CUDA source file, with NVIDIA's runtime `shared` or `static`."""

    def make(source, linking, *options):
        toolkit, output = environments.toolkit(), tmp_path / source.stem
        libraries = next(toolkit.glob("lib*/libcudart.so.13")).parent
        runtime = ["--cudart=none", "-l:libcudart.so.13"] if linking == "shared" else []
        search = [f"-I{ROOT}/include", f"-L{libraries}", f"-Xlinker=-rpath={libraries}"]
        nvcc = [toolkit / "bin/nvcc", source, "-o", output, "-Xcompiler=-fno-inline"]
        subprocess.run([*nvcc, *runtime, *search, *options], check=True)
        return program(output)

    return make
