"""Audit mode on whole programs and whole jobs."""

import json
from collections import Counter

import pytest
from harness import environments

STRICTEST = {
    "GUARD_MODE": "audit",
    "GUARD_INIT": "disallow",
    "GUARD_CONTEXT": "disallow",
    "GUARD_DEVICES": "1",
    "GUARD_CPU_ONLY": 1,
    "GUARD_MEMORY_LIMIT": "1B",
    "GUARD_PREALLOC_LIMIT": "1B",
    "GUARD_TRANSFER": "disallow_explicit",
    "GUARD_SYNC": "fail",
    "GUARD_STORM": "fail",
    "GUARD_STORM_THRESHOLD": 1,
    "GUARD_BUDGET": "launches=0,syncs=0,allocations=0,transfers=0,memory=0",
    "GUARD_ON_VIOLATION": "abort",
}
# What the guard asks for itself. None of these changes anything.
QUERIES = {
    *("cuPointerGetAttributes", "cuStreamIsCapturing", "cuCtxGetCurrent", "cuCtxGetDevice"),
    *("cuDeviceGetUuid_v2", "cuDeviceGetCount", "cuDevicePrimaryCtxGetState"),
}


@pytest.mark.simulator
@pytest.mark.devices(2)
@pytest.mark.parametrize("name", ["torch", "cupy", "numba", "jax"])
def test_the_strictest_audit_changes_no_result_and_no_driver_call(framework, name):
    cases = framework(
        name,
        f"""
        import transfer_cases as all
        prepared = all.prepare_{name}()
        for case, _, _ in all.cases_of("{name}"):
            names, read_both_sides = next(prepared)
            exec(case, vars(all) | names)
            print(read_both_sides())
        """,
    )

    def calls(run):
        made = [(c["api"], c["result"], c.get("bytes")) for c in run.calls]
        if name != "jax":
            return [call for call in made if call[0] not in QUERIES]
        # XLA's threads race: how many events, streams, polls and pool blocks they need, and in
        # which order, depends on timing. Its copies and kernels are the program's own.
        return Counter(call for call in made if call[0].startswith(("cuMemcpy", "cuLaunchKernel")))

    cases.unguarded()  # fills the compilers' caches
    plain, run = cases.unguarded(), cases.guarded(**STRICTEST, log=True)
    assert run.out == plain.out
    assert calls(run) == calls(plain)
    assert calls(plain)
    kinds = {"init", "context", "device", "memory", "transfer", "budget"}
    assert {found["kind"] for found in run.findings()} >= kinds


RANKS = """
        import time
        rank = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
        start()
        address = allocate(4)
        for _ in range(10): cu.cuMemcpyDtoH_v2(host(), address, 4)  # all
        if rank % 2: cu.cuMemcpyHtoD_v2(address, host(), 4)  # odd
        import glob
        logs = lambda: [open(path).read() for path in glob.glob("logs/*")]
        def wait_for(text, times):
            while sum(text in log for log in logs()) < times: time.sleep(0.02)
        if rank == 3:
            wait_for('"event":"end"', 3), wait_for('"transfers":11', 2)
            os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(
    "launcher", ["torchrun", pytest.param("mpirun", marks=pytest.mark.installs)]
)
def test_one_report_merges_four_ranks_and_names_the_one_that_was_killed(
    framework, cudaguard, launcher
):
    job = framework("torch", "\n        from driver import *" + RANKS)
    if launcher == "torchrun":
        job.command[1:1] = [
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            "--nproc-per-node=4",
        ]
    else:
        job.command[:0] = [
            environments.mpirun(),
            "--allow-run-as-root",
            "--oversubscribe",
            "-n",
            "4",
        ]
    settings = {
        "GUARD_LOG": "logs/%h-%r-%p.jsonl",
        "GUARD_LOG_INTERVAL": 0.05,
        "GUARD_TRANSFER": "log",
    }
    assert job.guarded(**settings, status=None).status != 0

    report = json.loads(cudaguard("report", "logs", "--format=json").out)
    assert [process["rank"] for process in report["never_ended"]] == [3]
    assert {site["site"]["line"]: (site["ranks"], site["count"]) for site in report["sites"]} == {
        job.line("# all"): ([0, 1, 2, 3], 40),
        job.line("# odd"): ([1, 3], 2),
    }
