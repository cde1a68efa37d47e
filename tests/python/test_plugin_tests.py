"""The pytest plugin: the fixture, the markers and the summary, over the driver alone."""

import sys
import textwrap

import pytest
from harness.sessions import OLDEST, Project

PRELUDE = """import pytest, cudaguard
from driver import *
start(); address, memory, kernel = allocate(4), host(), load_kernel()
"""
DOWN = "cu.cuMemcpyDtoH_v2(memory, address, 4)"
LAUNCH = "cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)"


@pytest.fixture(params=[pytest.param(OLDEST, marks=pytest.mark.installs), None], ids=["8", "own"])
def suite(request, program):
    """Makes a Project whose test_a.py has a context, an allocation and a kernel."""

    def make(source, prelude=PRELUDE):
        project = Project(program(sys.executable), request.param)
        project.write("test_a.py", prelude + textwrap.dedent(source))
        return project

    return make


CHOOSING = """
    import pytest
    def test_plain(): pass
    def test_any(guard_device): print("ran on", guard_device)
    @pytest.mark.parametrize("guard_device", ["gpu"], indirect=True)
    def test_indirect(guard_device): assert guard_device == "gpu"
    @pytest.mark.parametrize("size, guard_device", [(1, "cpu")])
    def test_direct(size, guard_device): assert guard_device == "cpu"
"""


@pytest.mark.parametrize(
    ("option", "has_gpu", "any_device", "ran_on", "gpu_only"),
    [
        ("--guard-device=both", True, {"[cpu]": "passed", "[gpu]": "passed"}, "cpu gpu", "passed"),
        ("--guard-device=both", False, {"[cpu]": "passed", "[gpu]": "skipped"}, "cpu", "skipped"),
        ("--guard-device=cpu", True, {"": "passed"}, "cpu", "skipped"),
        ("--guard-device=gpu", True, {"": "passed"}, "gpu", "passed"),
        ("--guard", True, {"": "passed"}, "gpu", "passed"),
        ("--guard", False, {"": "passed"}, "cpu", "skipped"),
    ],
)
def test_which_legs_run(suite, option, has_gpu, any_device, ran_on, gpu_only):
    hidden = {} if has_gpu else {"CUDA_VISIBLE_DEVICES": ""}
    session = suite(CHOOSING, prelude="").run(option, "-s", **hidden)
    assert session.outcomes == {
        "test_plain": "passed",
        **{f"test_any{leg}": outcome for leg, outcome in any_device.items()},
        "test_indirect[gpu]": gpu_only,
        "test_direct[1-cpu]": "passed",
    }
    assert [part[:3] for part in session.out.split("ran on ")[1:]] == ran_on.split()
    assert all(message.startswith("no GPU: ") for message in session.messages.values())


def test_looking_for_a_gpu_leaves_the_driver_unstarted_and_is_no_finding(suite):
    project = suite(
        """
        from driver import *
        def test_it(guard_device): assert cu.cuDeviceGetCount(words(0)) == 3  # not initialised
        """,
        prelude="",
    )
    session = project.run("--guard-device=both", GUARD_INIT="disallow", log=True)
    assert session.outcomes == {"test_it[cpu]": "passed", "test_it[gpu]": "passed"}
    assert session.findings() == []


def test_a_cpu_leg_fails_at_the_line_that_touches_the_gpu_and_the_next_is_unaffected(suite):
    project = suite(f"""
        def test_launch(guard_device):
            {LAUNCH}  # launch
        def test_allocation(guard_device):
            cu.cuMemAlloc_v2(words(0), 4)  # allocation
        def test_copy(guard_device):
            in_thread(lambda: (start(), {DOWN}))  # copy
        def test_backend(guard_device):
            in_thread(lambda: ok(cu.cuCtxCreate_v2(words(0), 0, 0))), sizes()
        def test_own_failure(guard_device):
            {DOWN}, 1 / 0
        def test_next(guard_device): pass
    """)
    session = project.run("--guard-device=both", "-k", "cpu", status=1)
    assert list(session.outcomes.values()) == [*["failure"] * 3, "passed", "failure", "passed"]
    for kind in ("launch", "allocation", "copy"):
        heading, line, _fix = session.messages[f"test_{kind}[cpu]"].splitlines()
        assert heading.endswith("Violation: the CPU leg touched a GPU:")
        assert line.startswith(f"  1x {kind} at {project.site('test_a.py', f'# {kind}')} in ")
    assert session.messages["test_own_failure[cpu]"].startswith("ZeroDivisionError")
    assert len(project.run("--guard-device=both", "-k", "gpu and not own").outcomes) == 5


def test_a_leg_covers_the_tests_own_fixtures_however_the_device_was_chosen(suite):
    project = suite(f"""
        def touch(): {DOWN}
        @pytest.fixture
        def before(): touch()
        @pytest.fixture
        def after(): yield; touch()
        @pytest.fixture(scope="module")
        def shared(): touch()
        on_cpu = pytest.mark.parametrize("guard_device", ["cpu"], indirect=True)
        @on_cpu
        def test_setup(before, guard_device): pass
        @on_cpu
        def test_teardown(after, guard_device): pass
        @on_cpu
        def test_shared(shared, guard_device): pass
        @pytest.mark.parametrize("guard_device", ["cpu"])
        def test_direct(guard_device): touch()
        class TestOverridden:
            @pytest.fixture(params=["cpu"])
            def guard_device(self, request): return request.param
            def test_overridden(self, guard_device): touch()
    """)
    assert project.run("--guard-device=both", status=1).outcomes == {
        "test_setup[cpu]": "failure",
        "test_teardown[cpu]": "error",
        "test_shared[cpu]": "passed",
        "test_direct[cpu]": "failure",
        "test_overridden[cpu]": "failure",
    }


def test_no_gpu_fails_the_body_that_touches_a_gpu(suite):
    project = suite(f"""
        @pytest.fixture
        def prepared(): {DOWN}
        def test_unmarked(): ok({LAUNCH})
        @pytest.mark.no_gpu
        class TestMarked:
            def test_launch(self): {LAUNCH}  # here
            def test_context(self): in_thread(lambda: cu.cuCtxCreate_v2(words(0), 0, 0))
            def test_clean(self, prepared): pass
            @pytest.mark.xfail(raises=cudaguard.Violation, strict=True)
            def test_known(self): {DOWN}
    """)
    for session in (project.run("--guard", status=1), project.run(preloaded=True, status=1)):
        assert " ".join(session.outcomes.values()) == "passed failure failure passed skipped"
        site = project.site("test_a.py", "# here")
        assert f"1x launch at {site} in test_launch" in session.messages["test_launch"]


def test_the_transfer_level_holds_for_bodies_and_the_closest_marker_wins(suite):
    project = suite(f"""
        def down(): return {DOWN}
        @pytest.fixture
        def around(): ok(down()); yield; ok(down())
        def test_unmarked(around): ok(down())
        @pytest.mark.transfer_guard("disallow")
        class TestStrict:
            def test_inherits(self, around): assert down() == 800
            @pytest.mark.transfer_guard(level="allow")
            def test_exempt(self): ok(down())
    """)
    project.run("--guard").assert_reached(cuMemcpyDtoH=6)
    session = project.run("--guard-transfer=disallow", status=1)
    assert list(session.outcomes.values()) == ["failure", "passed", "passed"]
    session.assert_reached(cuMemcpyDtoH=5)
    assert "guard[" in session.out.partition("Captured stderr call")[2]


def test_a_sync_marker_refuses_or_fails_the_waits_of_its_body_at_the_users_line(suite):
    project = suite("""
        import sys; sys.path.append("site-packages"); from library import wait
        @pytest.fixture
        def around(): ok(wait(cu)); yield; ok(wait(cu))
        def step(): return wait(cu)  # step
        def test_unmarked(): ok(step())
        @pytest.mark.sync_guard("log")
        def test_logs(): ok(step())
        @pytest.mark.sync_guard("disallow")
        class TestStrict:
            def test_inherits(self, around): assert step() == 800
            @pytest.mark.sync_guard(level="allow")
            def test_exempt(self): ok(step())
            @pytest.mark.sync_guard("fail")
            def test_fails(self): ok(step()), ok(step())
            @pytest.mark.sync_guard("fail")
            def test_after(self, around): pass
        @pytest.mark.gpu_budget(syncs=0)
        def test_budget(): step()
    """)
    project.write("site-packages/library.py", "def wait(cu): return cu.cuCtxSynchronize()")
    session = project.run("--guard", status=1)
    assert session.messages.keys() == {"test_fails", "test_budget"}
    place = f"{project.site('test_a.py', '# step')} in step, inside library.py:1 in wait"
    assert f"waited for the GPU:\n  2x sync at {place}\n  fix: " in session.messages["test_fails"]
    assert place in session.messages["test_budget"]
    assert session.findings_by_test()["test_a.py::test_logs"] == [f"1x logged sync at {place}"]


def test_a_budget_fails_the_body_that_passes_it(suite):
    project = suite(f"""
        def launches(count):
            for _ in range(count): {LAUNCH}  # loop
        @pytest.fixture
        def warm(): launches(10)
        def test_unmarked(): launches(4)
        @pytest.mark.gpu_budget(launches=3, memory="1MiB")
        class TestMarked:
            def test_within(self, warm): launches(3)
            def test_launches(self): launches(4)
            def test_memory(self): allocate(2 * MiB)
            @pytest.mark.gpu_budget(launches=4)
            def test_own_budget(self): launches(4)
    """)
    session = project.run("--guard", status=1)
    assert " ".join(session.outcomes.values()) == "passed passed failure failure passed"
    assert project.site("test_a.py", "# loop") in session.messages["test_launches"]


def test_nothing_passes_unguarded(suite):
    project = suite("""
        @pytest.mark.no_gpu
        def test_no_gpu(): pass
        @pytest.mark.transfer_guard("log")
        def test_transfer_guard(): pass
        @pytest.mark.sync_guard("disallow")
        def test_sync_guard(): pass
        @pytest.mark.gpu_budget(memory="1GiB")
        def test_gpu_budget(): pass
        def test_fixture(guard_device): pass
        @pytest.mark.parametrize("guard_device", ["cpu"])
        def test_direct(guard_device): pass
        @pytest.mark.transfer_guard("allow")
        @pytest.mark.sync_guard("allow")
        def test_needs_no_guard(): assert "libguard" not in open("/proc/self/maps").read()
    """)
    session = project.run("--strict-markers", status=1)
    assert session.outcomes.pop("test_needs_no_guard") == "passed"
    assert set(session.outcomes.values()) == {"error"}
    for message in session.messages.values():
        assert "libguard.so is not preloaded; run pytest with --guard, or set" in message
    off = project.run("-k", "not needs_no_guard", preloaded=True, GUARD_MODE="off", status=1)
    assert off.messages.keys() == session.messages.keys()
    assert all("because GUARD_MODE is off" in message for message in off.messages.values())


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("no_gpu(True)", "bad no_gpu marker: "),
        ("transfer_guard", '(for example, @pytest.mark.transfer_guard("disallow"))'),
        ("transfer_guard('forbid')", "'forbid' is not a transfer level; write one of allow, log"),
        ("sync_guard('forbid')", "'forbid' is not a sync level; write one of allow, log"),
        ("gpu_budget(100)", "bad gpu_budget marker: it names no limit"),
        ("gpu_budget(kernels=1)", "bad gpu_budget marker: "),
        ("gpu_budget(memory='lots')", "lots"),
        ("parametrize('guard_device', ['cuda'])", "is 'cuda', which is not a device; write"),
    ],
)
def test_a_bad_marker_is_a_usage_error(suite, marker, message):
    project = suite(f"def test_a(): pass\n@pytest.mark.{marker}\ndef test_b(guard_device): pass")
    error = project.refusal("--guard")
    assert "test_a.py::test_b" in error
    assert message in error


@pytest.mark.installs
@pytest.mark.parametrize("arguments", [[], ["--guard", "-n", "2"]], ids=["off", "xdist"])
def test_a_bad_marker_is_a_usage_error_when_off_and_in_workers(suite, arguments):
    project = suite("def test_a(): pass\n@pytest.mark.transfer_guard(3)\ndef test_b(): pass")
    assert "test_b: bad transfer_guard marker: 3 is not" in project.refusal(*arguments)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.installs)])
def test_the_summary_lists_findings_by_test(suite, workers):
    project = suite(f"""
        def down(): {DOWN}  # copies
        def test_once(): down()
        def test_quiet(): pass
        def test_thrice(): down(), down(), down()
    """)
    arguments = ["-n", workers] if workers else []
    session = project.run("--guard-transfer=log", *arguments, GUARD_INIT="log")
    copy = f"logged device-to-host transfer at {project.site('test_a.py', '# copies')} in down"
    found = session.findings_by_test()
    (init,) = found.pop("collecting test_a.py")
    assert init.startswith(f"{workers or 1}x logged init at ")
    assert found == {
        "test_a.py::test_once": [f"1x {copy}"],
        "test_a.py::test_thrice": [f"3x {copy}"],
    }
    assert "cudaguard findings" not in project.run("--guard", *arguments).out


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.installs)])
def test_a_swallowed_violation_still_gives_the_chosen_exit_code(suite, workers):
    project = suite(f"def test_swallows(): {DOWN}; cu.cuCtxSynchronize()")
    arguments = ["-n", workers] if workers else []
    project.run("--guard-transfer=log", *arguments, GUARD_EXIT_CODE=42, status=0)
    project.run("--guard", *arguments, GUARD_SYNC="fail", status=1)
    session = project.run("--guard-transfer=disallow", *arguments, GUARD_EXIT_CODE=42, status=42)
    assert session.outcomes == {"test_swallows": "passed"}
