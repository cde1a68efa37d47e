"""A child that is linked to musl inherits the preload, and runs as it would without it."""

import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.simulator, pytest.mark.native]  # the GPU machine has no musl


@pytest.fixture
def musl_child(program, tmp_path):
    source = Path(__file__).with_name("programs") / "musl_child.c"
    subprocess.run(["musl-gcc", source, "-o", tmp_path / "child"], check=True)
    return program(tmp_path / "child")


def test_it_runs_as_before(musl_child):
    assert musl_child.unguarded().value == [3, 4, 0, 1, 0, 5]
    for settings in ({}, {"GUARD_CPU_ONLY": 1}, {"GUARD_MODE": "audit", "log": True}):
        run = musl_child.guarded(**settings)
        assert (run.value, run.err, run.log) == ([3, 4, 0, 1, 0, 5], "", [])


def test_it_is_warned_of_only_if_it_wants_the_driver(musl_child):
    musl_child.variables["LD_LIBRARY_PATH"] = None
    assert "is not linked to glibc" in musl_child.guarded("libcuda.so.1", GUARD_CPU_ONLY=1).err
    assert musl_child.guarded("libcuda.so.1").err == ""
