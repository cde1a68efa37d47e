"""Fixtures that run programs over the simulator or, with --gpu, over the machine's own driver."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from harness import environments, hardware
from harness.cache import ROOT
from harness.programs import Program
from harness.results import Results

PROGRAMS = ROOT / "tests/driver/programs"


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the machine's own driver")
    parser.addoption("--tier", help="with --gpu, leave out the tests in any other folder")
    parser.addoption("--whole-card", action="store_true", help="with --gpu, run only such tests")
    parser.addoption("--results", type=Path, help="append each result to this file")


def pytest_configure(config):
    if config.getoption("--results") and not hasattr(config, "workerinput"):
        driver = (
            "hardware" if config.getoption("--gpu") and not hardware.is_rehearsal() else "simulator"
        )
        config.pluginmanager.register(Results(config.getoption("--results"), driver))


def pytest_itemcollected(item):
    if "with_runtime" in item.fixturenames:  # nvcc builds for the machine itself
        item.add_marker("native")


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if not config.getoption("--gpu"):
            return True
        if hasattr(item, "callspec") and item.callspec.params.get("stack") == "newest":
            return False  # the machine has one version of each framework
        left_out = item.get_closest_marker("simulator") or item.get_closest_marker("installs")
        return (
            not left_out
            and item.path.parent.name == config.getoption("--tier")
            and bool(item.get_closest_marker("whole_card")) == config.getoption("--whole-card")
        )

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def simulated(pytestconfig):
    return not pytestconfig.getoption("--gpu")


@pytest.fixture(scope="session")
def computes(simulated):
    """Whether kernels run. They do not in a rehearsal of --gpu over the simulator."""
    return not simulated and not hardware.is_rehearsal()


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
    if not simulated and hardware.gpu_count() < least:
        pytest.skip(f"needs {devices} GPUs, and this machine has {hardware.gpu_count()}")
    search = f"{PROGRAMS}:{environments.with_package(build)}"
    variables = {"PYTHONPATH": search, "PYTHONDONTWRITEBYTECODE": 1}
    if simulated:
        variables |= {
            "LD_LIBRARY_PATH": build / "simulator",
            "CUDASIM_DEVICES": devices,
            "CUDA_VISIBLE_DEVICES": None,
        }
    else:
        # Tests share the card, and each JAX process would take 75% of it.
        variables["XLA_PYTHON_CLIENT_MEM_FRACTION"] = 0.04
        variables |= hardware.simulators_variables()

    def make(*command, source=""):
        library = build / "libguard.so"
        made = Program(list(command), tmp_path, library, dict(variables), simulated, source)
        made.preloads = [] if simulated else hardware.machines_preloads()
        made.on_start = lambda: request.node.user_properties.append(("process_start", 1))
        return made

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
def simulate(build, tmp_path):
    """Gives a Program the environment that `--simulate` would, on cards of 16 GiB."""

    def apply(program):
        given = {"CUDASIM_MEMORY": str(16 << 30), "XDG_CACHE_HOME": str(tmp_path / ".cache")}
        given["CUDASIM_DEVICES"] = str(program.variables["CUDASIM_DEVICES"])
        variables = environments.simulating(build, given)
        program.preloads = variables.pop("LD_PRELOAD").split(":")
        program.variables |= variables
        return program

    return apply


@pytest.fixture(params=environments.STACKS)
def stack(request):
    """Runs a test on the GPU machine's versions of the frameworks, and on the newest."""
    return request.param


@pytest.fixture
def framework(script, simulate, simulated):
    """Makes a Program of Python source that uses a framework's CUDA build."""

    def make(name, source, stack="hardware"):
        prelude = "from outcomes import *"
        if name == "numba":  # numba-cuda needs a function that NumPy 2.5 removed
            prelude += "; import numpy; numpy.row_stack = numpy.vstack"
        if not simulated:
            if importlib.util.find_spec(name) is None:
                pytest.skip(f"{name} is not installed")
            return script(source, prelude=prelude)
        return simulate(script(source, environments.frameworks(stack), prelude))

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
