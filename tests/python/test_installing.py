"""The wheel, an install from git, and meson install."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from harness import environments, lint, odd_stacks, wheels
from harness.cache import ROOT
from harness.programs import clean_environment

pytestmark = pytest.mark.installs

# What differs from run to run, or is left out: a pid, a row's times, pytest's time, and "...".
VARIES = re.compile(r"^guard\[\d+|^ +\d+ +~.*\d  | in [\d.]+s$|\.\.\.$")


def run(*command, status=0, cwd=None, **variables):
    done = subprocess.run(
        command,
        cwd=cwd,
        env=clean_environment() | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, which knows of no CUDA toolkit."""
    copy = tmp_path / "repository"
    for name in lint.files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    search = copy / "tools/find_cuda_headers.py"
    search.write_text(search.read_text().replace("in toolkits()", "in ()"))
    assert "in ()" in search.read_text()
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Copy"]):
        run(*git, *step)
    return copy


def install(python, requirement, folder):
    run(python, "-m", "venv", folder)
    run(folder / "bin/pip", "install", requirement)
    return folder / "bin/cudaguard"


def check_frameworks(command, folder):
    assert "FAILED" not in run(command, "doctor", cwd=folder)
    (folder / "asks.py").write_text("import torch\ntorch.cuda.is_available()\n")
    for environment in (lambda _: environments.frameworks(), environments.cpu_build):
        for name, module, site in [
            ("jax", "diffrax", "optimistix/_misc.py:138"),
            ("torch", "asks", "asks.py:2"),
        ]:
            check = [command, "check-import", "--python", environment(name), module]
            output = run(*check, cwd=folder, status=1, PYTHONPATH=environments.greedy_diffrax())
            assert f"  at {site} in " in output


def printed_steps(text):
    """Each command of a page's console blocks, with the lines shown for it and its status.

    A command must succeed, unless the page follows it with `echo $?`.
    """
    steps = []
    sessions = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    for step in re.split(r"^\$ ", sessions, flags=re.MULTILINE)[1:]:
        line, *shown = step.splitlines()
        if line == "echo $?":
            steps[-1][2] = int(shown[0])
        else:
            steps.append([line, shown, 0])
    return steps


def check_steps(steps, command, folder, **variables):
    """Runs the steps beside a copy of examples/, and looks for each line that is shown.

    `python` has the frameworks and lacks the package, which only pytest's plugin is given.
    """
    shutil.copytree(ROOT / "examples", folder / "examples")
    package = Path(run(command, "path", "--include").strip()).parents[1]
    variables["PATH"] = f"{environments.frameworks().parent}:{command.parent}:{os.environ['PATH']}"
    variables |= {"HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1}
    with_package = variables | {"PYTHONPATH": f"{package}:{variables.get('PYTHONPATH', package)}"}
    for line, shown, status in steps:
        if line.startswith("cd "):
            folder /= line.removeprefix("cd ")
            continue
        given = with_package if line.startswith("pytest ") else variables
        output = run("sh", "-c", line, cwd=folder, status=status, **given)
        for expected in shown:
            assert VARIES.sub("", expected) in output, f"$ {line}\n{output}\nlacks: {expected}"


def check_page(page, command, folder, **variables):
    steps = printed_steps((ROOT / page).read_text())
    assert steps, page
    check_steps(steps, command, folder, **variables)


def check_the_readme_and_the_tutorial(command, folder):
    first_screen = re.search(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    steps = [[line, [], 0] for line in re.findall(r"^cudaguard .*", first_screen, re.MULTILINE)]
    assert steps
    check_steps(steps, command, folder / "first-screen")
    check_page("README.md", command, folder / "readme")
    check_page("docs/tutorial.md", command, folder / "tutorial")


def check_projects(folder, pkgconfig_folder, cmake_option):
    project = ROOT / "examples/project"
    run("meson", "setup", folder / "m", project, PKG_CONFIG_PATH=pkgconfig_folder)
    run("meson", "test", "-C", folder / "m")
    run(folder / "m/guarded_test", status=1)

    run("cmake", "-GNinja", "-B", folder / "c", project, cmake_option)
    run("cmake", "--build", folder / "c")
    assert "100% tests passed" in run("ctest", "--test-dir", folder / "c")
    run(folder / "c/guarded_test", status=1)


def check_odd_stacks(command, program, compiled, script):
    """The wheel's own libunwind has to serve, as the system's is hidden."""
    library = Path(run(command, "path").strip())

    def from_wheel(made):
        (made.folder / "hidden").mkdir(exist_ok=True)
        (made.folder / "hidden/libunwind.so.8").write_text("not a library")
        made.library = library
        made.variables["LD_LIBRARY_PATH"] = f"{made.folder}/hidden:{library.parent}/simulator"
        return made

    for frames in odd_stacks.FRAME_OPTIONS:
        stacks = compiled("stacks.c", "-lcuda", "-O2", "-Wl,-z,now", frames)
        odd_stacks.check_native(from_wheel(program(stacks)))
    odd_stacks.check_greenlets(lambda *arguments: from_wheel(script(*arguments)))


def test_one_wheel_built_from_the_sdist_serves_every_python(
    repository, tmp_path, program, compiled, script
):
    wheel = wheels.build(repository, "x86_64", tmp_path / "dist")
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    contents = ZipFile(wheel).namelist()
    assert not any("cudaguard.libs/" in name for name in contents), "it needs more than glibc"
    assert any(name.endswith("cudaguard/report/render/templates/page.css") for name in contents)
    assert b"Permission is hereby granted" in ZipFile(wheel).read(
        ".cudaguard.mesonpy.libs/libguard-unwind.licence"
    )
    for version in ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.14t"]:
        command = install(environments.interpreter(version), wheel, tmp_path / f"my {version}")
        python = command.with_name("python")
        assert run(python, "-m", "pip", "freeze").count("\n") == 1
        assert " note " not in run(command, "doctor")
        assert "did you mean --init?" in run(command, "run", "--inti=log", "true", status=2)
        scope = "import cudaguard; cudaguard.no_gpu()(lambda: print(cudaguard.active()))()"
        assert run(command, "run", "--", python, "-c", scope) == "True\n"
    check_odd_stacks(command, program, compiled, script)
    check_frameworks(command, tmp_path)
    check_the_readme_and_the_tutorial(command, tmp_path)
    alias = "import ctypes; print(ctypes.CDLL('libcuda.so').cuInit(0))"
    assert run(command, "run", "--simulate", sys.executable, "-c", alias).endswith("\n0\n")


def test_it_installs_from_a_git_url(repository, tmp_path):
    command = install(sys.executable, f"git+file://{repository}", tmp_path / "environment")
    assert Path(run(command, "path").strip()).with_name("libguard-unwind.so").exists()
    check_the_readme_and_the_tutorial(command, tmp_path)
    folders = (
        run(command, "path", flag).strip() for flag in ("--pkgconfig", "--cmake", "--include")
    )
    pkgconfig, cmake, include = map(Path, folders)
    assert (include / "guard/guard.hpp").exists()
    check_projects(tmp_path, pkgconfig, f"-Dcudaguard_DIR={cmake}")


def test_cmake_and_meson_projects_find_the_installed_files(build, tmp_path):
    run("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path)
    (package,) = tmp_path.glob("usr/local/**/cudaguard.pc")
    check_projects(tmp_path, package.parent, f"-DCMAKE_PREFIX_PATH={tmp_path}/usr/local")
