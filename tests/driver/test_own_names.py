"""A library's own functions and variables stay its own, though they have the names of CUDA's."""

import pytest

PLAIN = "from outcomes import *; import ctypes"
MODES = [{}, {"GUARD_MODE": "off"}, {"GUARD_MODE": "audit"}]


def test_a_plugins_pointer_variables_work_and_are_guarded(script, compiled):
    library = compiled("pointer_variables.c", "-shared", output="libpointers.so")
    counts = script(f"\nshow(ctypes.CDLL('{library}').count_gpus())", prelude=PLAIN)
    gpus = counts.unguarded().value
    assert gpus > 0
    assert [counts.guarded(**settings).value for settings in MODES] == [gpus] * 3
    assert counts.guarded(GUARD_CPU_ONLY=1).value == 0


@pytest.mark.parametrize("flags", [[], ["-fPIE", "-pie"], ["-fno-PIC", "-no-pie"]], ids=" ".join)
def test_a_program_shares_such_variables_with_its_library(program, compiled, flags):
    library = compiled("pointer_variables.c", "-shared", output="libpointers.so")
    counts = program(compiled("pointer_user.c", library, *flags))
    gpus = counts.unguarded().value
    assert min(gpus) > 0
    assert [counts.guarded(**settings).value for settings in MODES] == [gpus] * 3
    assert counts.guarded(GUARD_CPU_ONLY=1).value == [0, 0]


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("driver", ["", "ctypes.CDLL('libcuda.so.1').cuInit(0)"], ids=["no", "yes"])
def test_two_libraries_each_get_their_own_functions(script, compiled, driver, binding):
    for number in (7, 8):
        options = ["-shared", f"-DNUMBER={number}", f"-Wl,-z,{binding}"]
        compiled("own_functions.c", *options, output=f"lib{number}.so")
    asks = script(
        f"""
        {driver}
        dlopen = ctypes.CDLL(None).dlopen
        dlopen.restype, results = ctypes.c_void_p, []
        for path in ("./lib7.so", "./lib8.so"):
            library = ctypes.CDLL(path, handle=dlopen(path.encode(), os.RTLD_{binding.upper()}))
            library.ask(answers := (ctypes.c_int * 6)())
            results.append(list(answers))
        show(results)
        """,
        prelude=PLAIN,
    )
    own = [[7] * 5 + [0], [8] * 5 + [0]]
    assert asks.unguarded().value == own
    assert [asks.guarded(**settings).value for settings in MODES] == [own] * 3
