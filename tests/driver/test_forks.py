"""No forked child hangs that would not hang unguarded."""

import pytest

pytestmark = pytest.mark.simulator

SETTINGS = {
    "nothing": {},
    "audit": {"GUARD_MODE": "audit", "GUARD_LOG": "/dev/null"},
    "off": {"GUARD_MODE": "off"},
}


@pytest.fixture
def forks(program, compiled):
    return program(compiled("forks.c", "-lcuda"))


def test_a_child_that_inherits_the_loaders_lock_is_unharmed(forks):
    assert forks.unguarded("held", "lists", 1).value == 1, "glibc no longer leaves the lock held"
    for child in ("closes", "cuda", "cuda again"):
        assert forks.unguarded("held", child, 1).value == 0
        for name, settings in SETTINGS.items():
            assert forks.guarded("held", child, 1, **settings).value == 0, (child, name)


def test_such_a_child_starts_the_driver_if_deferral_cannot_load_nvml(forks):
    run = forks.guarded("held", "cuda", 1, GUARD_INIT="defer")
    assert run.value == 0
    run.assert_reached(cuInit=1)


def test_such_a_child_is_guarded_and_its_site_is_named(forks):
    run = forks.guarded("held", "cuda", 1, GUARD_INIT="disallow", log=True)
    assert [found["site"]["function"] for found in run.findings("init")] == ["be_child"]
    run.assert_reached(cuInit=0)


@pytest.mark.parametrize(
    ("child", "settings", "count"),
    [("closes", "nothing", 2000), ("cuda again", "nothing", 2000), ("cuda again", "audit", 1000)],
)
@pytest.mark.stress
def test_5000_forks_beside_threads_that_load_unload_and_list(
    forks, compiled, build, child, settings, count
):
    library = compiled("layer.c", "-shared", "-DNUMBER=1", output="liblayer.so")
    # The idle driver has no lock of its own for a child to inherit.
    idle = {"LD_LIBRARY_PATH": build / "tests/bench", "CUDASIM_RECORD": None}
    assert forks.guarded("busy", child, count, library, **SETTINGS[settings], **idle).value == 0
