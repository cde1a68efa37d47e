"""The tools, interpreters and frameworks that the tests use."""

import contextlib
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import debian
from harness.cache import ROOT, cached

PYTEST = "pytest==9.2.0"
TOOLS = (
    "hypothesis==6.177.3",
    "meson==1.13.1",
    "mypy==2.5.0",
    "ninja==1.13.2",
    "py-rattler==0.30.0",
    "pytest-xdist==3.9.0",
    "ruff==0.17.8",
    "uv==0.13.15",
    PYTEST,
)
STACKS = ("hardware", "newest")  # the files in tests/environments
JAX_ON_CPU = (
    "jax jaxlib ml-dtypes numpy opt-einsum scipy "
    "diffrax equinox jaxtyping lineax optimistix typing-extensions wadler-lindig"
)
TOOLKIT = ("cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.0.2",)


def tools() -> Path:
    """The folder with Meson, pytest and the linters."""

    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, *TOOLS], check=True)

    return cached("tools", TOOLS, install) / "bin"


def from_conda_forge(name: str, *packages: str, platform: str = "") -> Path:
    def install(folder: Path) -> None:
        script = Path(__file__).with_name("conda_forge.py")
        subprocess.run([tools() / "python", script, folder, platform, *packages], check=True)

    return cached(name, packages, install)


def interpreter(version: str) -> Path:
    """Such as `3.12`, or `3.14t` for the free-threaded build."""
    packages = (f"python={version.rstrip('t')}", f"python_abi * *_cp{version.replace('.', '')}")
    return from_conda_forge(f"python{version}", *packages) / "bin/python"


def compile_bytecode(python: str | Path, *folders: Path) -> None:
    """The tests write no bytecode, so each of their programs would compile what it imports."""
    hardly_used = r"site-packages/(.*/tests/|transformers/models/(?!auto/|gpt2/|__init__))"
    subprocess.run([python, "-m", "compileall", "-qq", "-j0", "-x", hardly_used, *folders])


def make_environment(
    folder: Path, packages: Sequence[str], *options: str, version: str = "3.12"
) -> Path:
    """Install into a new virtual environment, and return its interpreter."""
    base = interpreter(version)
    uv = [tools() / "uv", "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--python", base, folder], check=True)
    python = folder / "bin/python"
    subprocess.run([*uv, "pip", "install", "--python", python, *options, *packages], check=True)
    if "--no-compile-bytecode" not in options:
        compile_bytecode(python, folder / "lib")
    return python


def from_pypi(name: str, packages: Sequence[str], *options: str) -> Path:
    return cached(name, packages, lambda to: make_environment(to, packages, *options))


def pins(stack: str) -> tuple[str, ...]:
    lines = (ROOT / f"tests/environments/{stack}.txt").read_text().splitlines()
    return tuple(line for line in lines if not line.startswith("#"))


def frameworks(stack: str = "hardware") -> Path:
    """An interpreter with the CUDA builds of the frameworks in one file of tests/environments."""
    return from_pypi(stack, pins(stack), "--no-deps") / "bin/python"


def pytorch_on(version: str) -> Path:
    """An interpreter of this version with the newest PyTorch, and only what its import needs."""
    packages = [pin for pin in pins("newest") if pin.startswith(("torch=", "nvidia-", "typing-ex"))]
    options = ("--no-deps", "--no-compile-bytecode")

    def install(folder: Path) -> None:
        make_environment(folder, packages, *options, version=version)

    return cached(f"torch{version}", packages, install) / "bin/python"


def cpu_build(name: str) -> Path:
    """An interpreter that has the framework's CPU-only build."""
    if name == "torch":  # PyPI has only the CUDA build
        packages = ("python=3.12", "python_abi * *_cp312", "pytorch 2.10.* cpu_generic*")
        return from_conda_forge("torch-cpu", *packages) / "bin/python"
    packages = [pin for pin in pins("hardware") if pin.partition("==")[0] in JAX_ON_CPU.split()]
    return from_pypi(f"{name}-cpu", packages, "--no-deps") / "bin/python"


def greedy_diffrax() -> Path:
    """A folder for PYTHONPATH with a release of diffrax that makes an array as it is imported."""
    packages = ("diffrax==0.7.0", "lineax==0.0.8", "optimistix==0.0.11")
    return next(from_pypi("diffrax", packages, "--no-deps").glob("lib/*/site-packages"))


def with_greedy_diffrax(program):
    program.variables["PYTHONPATH"] += f":{greedy_diffrax()}"
    return program


def with_package(build: Path) -> Path:
    """A folder for PYTHONPATH in which the checkout's package finds this build, as if installed."""
    site = build / "site"
    site.mkdir(exist_ok=True)
    links = {"cudaguard": ROOT / "python/cudaguard", ".cudaguard.mesonpy.libs": build}
    for name, target in links.items():
        with contextlib.suppress(FileExistsError):
            (site / name).symlink_to(target)
    return site


def simulating(build: Path, environment: dict[str, str]) -> dict[str, str]:
    """What `--simulate` makes of an environment, with this build's simulator.

    Unless the environment has CUDASIM_VALUES, no value is computed or tracked, which is fastest.
    """
    if str(ROOT / "python") not in sys.path:
        sys.path.append(str(ROOT / "python"))
    from cudaguard.commands import simulation

    simulated = simulation.simulated(environment, build / "simulator")
    return simulated | {"CUDASIM_VALUES": environment.get("CUDASIM_VALUES", "")}


def toolkit() -> Path:
    """The folder with `bin/nvcc` and `include`: the machine's CUDA 13, else NVIDIA's wheels."""
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
    if nvcc and "release 13." in subprocess.check_output([nvcc, "--version"], text=True):
        return Path(nvcc).resolve().parent.parent
    return next(from_pypi("toolkit", TOOLKIT).glob("lib/*/site-packages/nvidia/cu13"))


def nvidia_driver() -> Path:
    """The folder with NVIDIA's own libcuda.so.1, which runs up to cuInit without a GPU."""
    return from_conda_forge("driver", "cuda-compat=13.2") / "cuda-compat"


def libunwind(machine: str) -> Path:
    """The libunwind.so.8 that a wheel for this machine carries."""
    if machine == "aarch64":  # Debian 12's cannot follow signed return addresses.
        return debian.for_arm("libunwind8", "trixie") / "libunwind.so.8"
    prefix = from_conda_forge("libunwind", "libunwind=1.8.3")
    record = json.loads(next(prefix.glob("conda-meta/libunwind-*.json")).read_text())
    if not (prefix / "info").exists():  # The licence is in there.
        shutil.copytree(Path(record["extracted_package_dir"], "info"), prefix / "info")
    return prefix / "lib/libunwind.so.8"


def oldest_pytorch() -> Path:
    """An interpreter with the oldest PyTorch that the manual names."""
    return (
        from_pypi("oldest_torch", ("torch==2.8.0", "numpy"), "--no-compile-bytecode") / "bin/python"
    )


def newest_header() -> Path:
    """The cuda.h of the newest CUDA 13 that pip installs."""
    folder = from_pypi("header", ("nvidia-cuda-runtime==13.5.76",), "--no-deps")
    return next(folder.glob("lib/*/site-packages/nvidia/cu13/include/cuda.h"))


def julia() -> Path:
    return from_conda_forge("julia", "julia=1.12") / "bin/julia"


def mpirun() -> Path:
    return from_conda_forge("openmpi", "openmpi=5") / "bin/mpirun"
