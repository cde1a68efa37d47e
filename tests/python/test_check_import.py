"""cudaguard check-import, with no framework."""

import json
import os
import sys

import pytest
from harness import environments
from harness.cache import ROOT

STARTS = (
    "import ctypes\ntry:\n    ctypes.CDLL('libcuda.so.1').cuInit(0)\nexcept Exception:\n    pass\n"
)


def test_it_names_the_line_and_the_chain(cudaguard, tmp_path):
    (tmp_path / "outer.py").write_text("\nimport inner\n")
    (tmp_path / "inner.py").write_text(STARTS)
    assert cudaguard("check-import", "json", "outer", status=1).out.splitlines() == [
        "import json does not start CUDA",
        "import outer starts CUDA",
        "  at inner.py:3 in <module>",
        "  during these imports:",
        "    outer.py:2",
        "    inner.py:3",
        "  fix: move it out of the import, into the code that needs it",
    ]


def test_an_extension_linked_to_the_driver_is_named(cudaguard, compiled, tmp_path):
    compiled("eager_extension.c", "-shared", "-lcuda", output="eager_extension.so")
    (tmp_path / "package.py").write_text("import eager_extension\n")
    run = cudaguard("check-import", "package", status=1)
    assert "  at package.py:1 in <module>\n  through eager_extension.so+0x" in run.out
    assert (
        " in PyInit_eager_extension\n" in cudaguard("check-import", "eager_extension", status=1).out
    )


def test_the_users_own_settings_hide_nothing(cudaguard, tmp_path):
    (tmp_path / "eager.py").write_text(STARTS)
    cudaguard("check-import", "eager", GUARD_MODE="off", CUDA_VISIBLE_DEVICES="", status=1)


def test_a_suppressed_site_passes(cudaguard, tmp_path):
    (tmp_path / "eager.py").write_text(STARTS)
    (tmp_path / "rules").write_text("init:under eager.py")
    cudaguard("check-import", "--suppressions=rules", "eager")
    assert "No such file" in cudaguard("check-import", "--suppressions=x", "eager", status=2).err


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


def lines_in(run):
    starts = [start for module in json.loads(run.out)["modules"] for start in module["starts"]]
    return [f"{s['site']['file'].rpartition('/')[2]}:{s['site']['line']}" for s in starts]


def test_a_start_after_a_suppressed_one_is_named(cudaguard, tmp_path):
    write(tmp_path, {"dependency.py": STARTS, "own.py": "import dependency\n" + STARTS * 2})
    (tmp_path / "rules").write_text("init:under dependency.py")
    run = cudaguard("check-import", "--format=json", "--suppressions=rules", "own", status=1)
    assert lines_in(run) == ["own.py:4", "own.py:9"]


def test_recursive_reaches_every_submodule_past_one_that_fails(cudaguard, tmp_path):
    files = {"__init__.py": "", "broken.py": "import absent", "__main__.py": STARTS}
    files |= {"deep/__init__.py": "", "deep/eager.py": STARTS, "plain/bare.py": STARTS}
    write(tmp_path / "src/package", files)
    assert cudaguard("check-import", "src/package").out == "import package does not start CUDA\n"
    run = cudaguard("check-import", "--recursive", "--format=json", "src/package", status=1)
    assert lines_in(run) == ["eager.py:3", "bare.py:3"]
    assert json.loads(run.out)["modules"][0]["problems"] == [
        "the import of package.broken raised ModuleNotFoundError: No module named 'absent'"
    ]
    left_out = ["--exclude=*.broken", "--exclude=package.deep", "--exclude=*.bare"]
    cudaguard("check-import", "--recursive", *left_out, "src/package")


def test_a_file_belongs_to_its_package_across_a_folder_with_no_init(cudaguard, tmp_path):
    files = {"__init__.py": STARTS, "plain/first.py": "", "plain/second.py": "from . import first"}
    write(tmp_path / "src/package", files | {"vendored/setup.py": "", "vendored/apart.py": ""})
    run = cudaguard("check-import", "src/package/plain/second.py", status=1)
    assert run.out.startswith("import package.plain.second starts CUDA\n")
    assert "import apart does not" in cudaguard("check-import", "src/package/vendored/apart.py").out


@pytest.mark.parametrize("name", ["src/package/inner.py", "tools/json.py", "my-script.py"])
def test_a_file_is_imported_itself_whatever_its_name(cudaguard, tmp_path, name):
    write(tmp_path, {"src/package/__init__.py": "", "src/package/other.py": ""})
    write(tmp_path, {name: ("from . import other; " if "package" in name else "") + STARTS})
    assert f"  at {name}:3 in <module>\n" in cudaguard("check-import", name, status=1).out


def test_a_package_that_another_hides_is_status_2(cudaguard, tmp_path):
    write(tmp_path, {"src/json/__init__.py": STARTS})
    assert "Python finds json in /" in cudaguard("check-import", "src/json", status=2).out


def test_annotations_stand_at_the_line(cudaguard, tmp_path):
    write(tmp_path, {"a,b.py": STARTS, "odd.py": "raise OSError('%0A::error::x')"})
    run = cudaguard("check-import", "--format=github", "a,b.py", "odd.py", status=2)
    start, doubt = run.out.splitlines()
    assert start.startswith("::error file=a%2Cb.py,line=3,title=import a%2Cb starts CUDA::at a,b")
    assert doubt.startswith("::error file=odd.py,") and doubt.endswith("%250A::error::x")


def test_a_thread_that_the_import_started_counts(cudaguard, tmp_path):
    (tmp_path / "eager.py").write_text(STARTS)
    (tmp_path / "later.py").write_text(
        "import threading\nthreading.Timer(0.2, __import__, ['eager']).start()"
    )
    cudaguard("check-import", "later", status=1)


def test_a_start_is_reported_even_if_the_import_then_fails(cudaguard, tmp_path):
    (tmp_path / "eager.py").write_text(STARTS + "raise OSError('no GPU')")
    assert "raised OSError: no GPU" in cudaguard("check-import", "eager", status=1).out


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent", "raised ModuleNotFoundError: No module named 'absent'"),
        ("raise ValueError('\\x1b[2J')", "raised ValueError: \\x1b[2J"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("import os; os._exit(0)", "exited during the import, with status 0"),
        ("import ctypes; ctypes.string_at(0)", "crashed: Segmentation fault"),
        ("import time; time.sleep(600)", "did not end within 3 s"),
        (
            "from ctypes import *; find = CDLL('libdl.so.2').dlsym; find.restype = c_void_p\n"
            "CFUNCTYPE(c_int)(find(c_void_p(CDLL('libcuda.so.1')._handle), b'cuInit'))(0)",
            "a route that the guard does not see",
        ),
    ],
)
def test_what_cannot_be_observed_is_status_2(cudaguard, tmp_path, source, cause):
    (tmp_path / "odd.py").write_text(source)
    limit = "--timeout=3" if "sleep" in source else "--timeout=2m"
    assert cause in cudaguard("check-import", limit, "json", "odd", status=2).out


def test_a_framework_that_cannot_be_watched_is_status_2(cudaguard, tmp_path):
    (tmp_path / "torch.py").write_text("")
    assert "torch cannot be watched" in cudaguard("check-import", "torch", status=2).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pkg/mod.py"], "pkg/mod.py does not exist"),
        (["mod.py"], "neither a file nor a module's name"),
        (["."], "is not a Python file or a package's folder"),
        (["--python=absent", "json"], "cannot run absent"),
        (["--timeout=0", "json"], "--timeout=0: it is zero"),
    ],
)
def test_a_bad_argument_is_status_2(cudaguard, arguments, message):
    assert message in cudaguard("check-import", *arguments, status=2).err


@pytest.mark.installs
def test_the_pre_commit_hook_stops_a_commit_that_starts_cuda(program, tmp_path):
    tools = environments.from_pypi("pre-commit", ("pre-commit==4.3.0",)) / "bin"
    write(
        tmp_path,
        {
            "hooks/.pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_text(),
            "bin/cudaguard": f'#!/bin/sh\nexec {sys.executable} -m cudaguard "$@"\n',
            "project/src/own/__init__.py": "",
            "project/src/own/__main__.py": STARTS,
            "project/src/own/model.py": "from . import layers\n",
            "project/src/own/layers.py": "",
        },
    )
    (tmp_path / "bin/cudaguard").chmod(0o755)
    commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@a commit -qm a"
    program("sh", "-c", f"(cd hooks && {commit}) && cd project && {commit}").unguarded()
    check = program("sh", "-c", "cd project && pre-commit try-repo ../hooks --all-files").unguarded
    variables = {"PATH": f"{tmp_path}/bin:{tools}:{os.environ['PATH']}", "HOME": tmp_path}
    assert "Passed" in check(**variables).out
    write(tmp_path, {"project/src/own/layers.py": STARTS})
    assert "at src/own/layers.py:3 in <module>" in check(status=1, **variables).out
