"""cudaguard check-import, with no framework."""

import pytest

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
    limit = "--timeout=3" if "sleep" in source else "--timeout=120"
    assert cause in cudaguard("check-import", limit, "json", "odd", status=2).out


def test_a_framework_that_cannot_be_watched_is_status_2(cudaguard, tmp_path):
    (tmp_path / "torch.py").write_text("")
    assert "torch cannot be watched" in cudaguard("check-import", "torch", status=2).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pkg/mod.py"], "write one such as pkg.mod"),
        (["--python=absent", "json"], "cannot run absent"),
        (["--timeout=0", "json"], "invalid seconds value"),
    ],
)
def test_a_bad_argument_is_status_2(cudaguard, arguments, message):
    assert message in cudaguard("check-import", *arguments, status=2).err
