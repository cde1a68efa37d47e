"""Checks that could pass for nothing, because of where a call or a rule comes from."""

import shlex
import sys

import pytest

FETCH = "\nstart(); show(cu.cuMemcpyDtoH_v2(host(), allocate(4), 4))"


@pytest.mark.parametrize("copy", ["cuMemcpyDtoD_v2", "cuMemcpyDtoDAsync_v2"])
def test_a_copy_between_device_addresses_is_a_transfer_if_one_is_pinned(script, copy):
    copies = script(f"""
        start()
        on_device, other, pinned = allocate(4), allocate(4), ask(cu.cuMemHostAlloc, c_size_t(4), 2)
        pinned = ask(cu.cuMemHostGetDevicePointer_v2, pinned, 0)
        pairs = [(pinned, on_device), (on_device, pinned), (other, on_device)]
        show([cu.{copy}(*pair, c_size_t(4), None) for pair in pairs])
    """)
    assert copies.unguarded().value == [0, 0, 0]
    assert copies.guarded(GUARD_TRANSFER_DEVICE_TO_HOST="disallow").value == [800, 0, 0]
    assert copies.guarded(GUARD_TRANSFER_HOST_TO_DEVICE="disallow").value == [0, 800, 0]


def test_no_gpu_sees_a_green_context(script):
    makes = script("""
        import cudaguard
        start()
        resource = host(1024)
        ok(cu.cuDeviceGetDevResource(0, resource, 1))
        description = ask(cu.cuDevResourceGenerateDesc, resource, 1)
        with cudaguard.no_gpu():
            ok(cu.cuGreenCtxCreate(byref(c_void_p()), description, 0, 1))  # the context
    """)
    assert f"main.py:{makes.line('# the context')}" in makes.guarded(status=1).err.split("1x")[1]


def test_rules_from_a_pipe_reach_every_process_of_a_run(script, program, tmp_path):
    fetch = shlex.join(map(str, script(FETCH).command))
    run = f"{sys.executable} -m cudaguard run --transfer=disallow"
    job = f"sh -c '{fetch}; {fetch}'"
    shell = program("bash", "-c")
    shell.variables["XDG_CACHE_HOME"] = tmp_path
    assert shell.unguarded(f"{run} -- {job}").out == "800\n800\n"
    rules = "<(echo transfer:main.py)"
    assert shell.unguarded(f"{run} --suppressions {rules} -- {job}").out == "0\n0\n"

    # As a variable it is passed on as it is, so only its first reader gets the rules.
    variables = f"LD_PRELOAD={shell.library} GUARD_TRANSFER=disallow GUARD_SUPPRESSIONS={rules}"
    both = shell.unguarded(f"env {variables} {job}", status=2)
    assert (both.out, "only one process can read it" in both.err) == ("0\n", True)


@pytest.mark.stress
def test_a_new_site_past_the_last_fails_the_baselines_check(script, cudaguard, tmp_path):
    job = script("""
        start()
        address = allocate(4)
        for number in range(int(sys.argv[1])):
            eval(compile("cu.cuMemcpyDtoH_v2(host(), address, 4)", f"cell{number}.py", "eval"))
    """)
    for name, sites in [("old", 4096), ("new", 4097)]:
        job.guarded(sites, GUARD_TRANSFER="log", GUARD_LOG=f"{name}.jsonl", CUDASIM_RECORD=None)
    (tmp_path / "old.json").write_text(cudaguard("report", "--format=json", "old.jsonl").out)
    check = ("report", "--baseline=old.json", "--check")
    cudaguard(*check, "old.jsonl")
    assert "ran out of room for sites" in cudaguard(*check, "new.jsonl", status=1).err
