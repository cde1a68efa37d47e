"""Building the library and the test programs, through a compiler cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import environments
from harness.cache import CACHE, ROOT, digest

TEST_LIBRARIES = ("gtest", "benchmark")


def use_installed_tools() -> None:
    os.environ["PATH"] = f"{environments.tools()}{os.pathsep}{os.environ['PATH']}"
    # Meson uses ccache wherever it finds it. Checkouts share its results, because each build folder
    # lies directly in its checkout, so the compiler is given the same relative paths.
    os.environ |= {"CCACHE_DIR": str(CACHE / "ccache"), "CCACHE_NOHASHDIR": "1"}
    os.environ["CCACHE_SLOPPINESS"] = "pch_defines,time_macros"  # Precompiled headers need this.


def find_test_libraries() -> list[str]:
    """Meson's options for finding GoogleTest and Google Benchmark, installed if need be."""
    if all(Path("/usr/include", name, f"{name}.h").exists() for name in TEST_LIBRARIES):
        return []
    return [f"-Dtest_libraries={environments.from_conda_forge('google', *TEST_LIBRARIES)}"]


def quietly(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout)


def build(name: str, *options: str, targets: tuple[str, ...] = ()) -> Path:
    if not shutil.which(os.environ.get("CXX", "c++").split()[0]):
        sys.exit("found no C++ compiler; install g++ 12 or later")
    folder = ROOT / f"build-{name}-{digest(options)}"
    print(f"building in {folder}", file=sys.stderr, flush=True)
    if not (folder / "build.ninja").exists():
        shutil.rmtree(folder, ignore_errors=True)
        quietly("meson", "setup", folder, ROOT, *options)
    quietly("ninja", "-C", folder, *targets)
    return folder


def build_for_tests(name: str = "tests", *options: str, targets: tuple[str, ...] = ()) -> Path:
    use_installed_tools()
    headers = f"-Ddriver_headers={environments.toolkit() / 'include'}"
    return build(name, "-Dtests=true", headers, *find_test_libraries(), *options, targets=targets)
