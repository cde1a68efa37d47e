"""The guard beside NVIDIA's own tools, which look the driver up for themselves."""

import pytest


@pytest.mark.parametrize("settings", [{"GUARD_MODE": "off"}, {}, {"GUARD_INIT": "log"}])
def test_a_tool_that_answers_for_the_driver_still_finds_itself(script, compiled, settings):
    starts = script("\nshow(cu.cuInit(0))")
    starts.preloads.insert(0, compiled("answers_for_driver.c", "-shared"))
    assert starts.unguarded().err == "the tool saw cuInit\n"
    run = starts.guarded(**settings, log=True)
    assert (run.value, run.err) == (0, "the tool saw cuInit\n")
    assert [run.count_of(found) for found in run.findings()] == [1] * ("GUARD_INIT" in settings)
    assert starts.guarded(GUARD_INIT="disallow").value == 800


@pytest.mark.parametrize(("name", "logs"), [("libnvidia-ml.so.1", False), ("libmine.so", True)])
def test_nvmls_own_question_to_the_driver_starts_no_log(script, compiled, name, logs):
    library = compiled("asking_nvml.c", "-shared", output=name)
    asks = script(f"\nshow(ask(ctypes.CDLL('{library}').nvmlSystemGetCudaDriverVersion_v2).value)")
    run = asks.guarded(GUARD_MODE="audit", log=True)
    assert (run.value, bool(run.log)) == (asks.unguarded().value, logs)
