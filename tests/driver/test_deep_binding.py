"""Libraries that are opened so as to escape a preload."""

import pytest

NO_INIT = {"GUARD_INIT": "disallow"}


@pytest.fixture
def opens(script, compiled):
    def make(then, *options):
        compiled(
            "deep_library.c", "-shared", "-fno-builtin", "-lcuda", *options, output="libdeep.so"
        )
        return script(f"\ndeep = ctypes.CDLL('./libdeep.so', os.RTLD_DEEPBIND)\n{then}")

    return make


@pytest.mark.parametrize("options", [["-Wl,-z,lazy"], ["-Wl,-z,now,-z,relro"], ["-fno-plt"]])
def test_a_deeply_bound_library_is_guarded_and_stays_deeply_bound(opens, options):
    calls = opens("show([deep.linked(), deep.by_dlsym(), deep.binds_deeply()])", *options)
    assert calls.unguarded().value == calls.guarded().value == [0, 0, 1]
    run = calls.guarded(**NO_INIT)
    assert (run.value, "warning" in run.err) == ([800, 800, 1], False)


@pytest.mark.parametrize("flags", ["os.RTLD_NOW", "os.RTLD_NOW | os.RTLD_DEEPBIND"])
def test_dlopen_honours_its_callers_runpath_and_origin(opens, compiled, tmp_path, flags):
    (tmp_path / "near").mkdir()
    names = ["libone.so", "$ORIGIN/near/libtwo.so", "libnone.so"]
    for name in ("libone.so", "libtwo.so"):
        compiled("slow_wait.c", "-shared", output=f"near/{name}")
    calls = opens(
        f"show([deep.opens(name.encode(), {flags}) for name in {names}])", "-Wl,-rpath,$ORIGIN/near"
    )
    assert calls.guarded(**NO_INIT).value == calls.unguarded().value == [1, 1, 0]


@pytest.mark.parametrize("constructor", ["cuInit(0)", "kept = look_up()"])
def test_a_constructor_that_reaches_the_driver_unseen_is_warned_of(opens, constructor):
    loads = opens("", f"-DEAGER={constructor}")
    assert "warning: ./libdeep.so is opened with RTLD_DEEPBIND" in loads.guarded(**NO_INIT).err
    assert loads.guarded().err == ""


def test_dlmopen_works_and_is_warned_of(script):
    loads = script("\nshow(process.dlmopen(c_uint64(-1), b'libm.so.6', os.RTLD_NOW) != 0)")
    run = loads.guarded(**NO_INIT)
    assert (run.value, "warning: libm.so.6 is opened with dlmopen" in run.err) == (True, True)
