"""JAX's downloads, waits, devices and pool, on the oldest and the newest version."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.cache import ROOT

pytestmark = pytest.mark.simulator
GiB = 1 << 30


@pytest.fixture(params=["oldest_jax", "newest"])
def version(request):
    return request.param


@pytest.fixture
def jax(framework, version):
    return lambda source: framework("jax", source, version)


def noise(run):
    """Standard error, less what the oldest XLA says of any card that it does not know."""
    return [line for line in run.err.splitlines() if "No SoL config" not in line]


def test_a_refused_download_is_a_finding_like_any_other(jax, tmp_path):
    reads = jax("""
        import cudaguard, jax, numpy as np
        def attempt(action):
            try:
                return np.asarray(action()).size
            except jax.errors.JaxRuntimeError as error:
                return str(error).partition(";")[0]
        def known(array):
            return np.asarray(array)
        def upload():
            return jax.jit(lambda a: a)(np.ones((2, 256), "int16"))  # upload
        new = lambda size: jax.device_put(np.ones((2, size), "f"))
        with cudaguard.transfer_guard("disallow") if cudaguard.active() else open(os.devnull):
            x = new(128)  # JAX starts inside a scope
            seen = [attempt(lambda: np.asarray(x))]  # swallowed
        seen += [attempt(lambda: known(new(128))), attempt(lambda: np.asarray(new(127)))]
        show([*seen, attempt(upload), float(jax.device_get(x).sum())])
    """)
    assert reads.unguarded().value == [256, 256, 254, 512, 256]
    (tmp_path / "rules").write_text("transfer:main.py:known\n")
    run = reads.guarded(
        GUARD_TRANSFER="disallow",
        GUARD_TRANSFER_MIN_SIZE="1K",
        GUARD_SUPPRESSIONS="rules",
        GUARD_EXIT_CODE=3,
        status=3,
        log=True,
    )
    swallowed, upload = reads.line("# swallowed"), reads.line("# upload")
    refusal = "PERMISSION_DENIED: Disallowed {} transfer of {} at main.py:{} in {}".format
    assert run.value == [
        refusal("device-to-host", "float32[2,128]", swallowed, "<lambda>"),
        256,
        254,
        refusal("host-to-device", "int16[2,256]", upload, "upload"),
        256,
    ]
    found = [(f["action"], f["user_site"]["line"], f["bytes"]) for f in run.findings()]
    assert found == [("refused", swallowed, 1024), ("refused", upload, 1024)]
    assert "fix: fetch it explicitly (jax.device_get())" in run.err
    assert "warning" not in run.err


def test_a_version_that_the_hooks_do_not_fit_gets_one_warning_and_fails(framework):
    reads = framework(
        "jax",
        """
        import contextlib, cudaguard, jax, numpy as np
        del jax._src.dispatch.RuntimeTokenSet
        def read(scope):
            x = jax.device_put(np.ones(1, "f4"))
            with scope, contextlib.suppress(jax.errors.JaxRuntimeError):
                return np.asarray(x).tolist()
        scopes = contextlib.nullcontext(), cudaguard.explicit(), jax.transfer_guard("allow")
        show([read(scope) for scope in scopes])
        jax.jit(lambda a: a)(jax.device_put(np.ones(1, "f4")))
        """,
    )
    run = reads.guarded(GUARD_TRANSFER="disallow", GUARD_EXIT_CODE=3, GUARD_SYNC="log", status=3)
    assert run.value == [[1]] * 3
    assert run.err.count("warning: the guard's hooks do not fit this version of JAX") == 1
    assert run.err.count("failed on an implicit device-to-host transfer") == 1


@pytest.mark.devices(2)
def test_each_call_that_waits_is_one_event_under_scopes_and_budgets(jax):
    waits = jax("""
        import cudaguard, jax, numpy as np
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        mesh = Mesh(np.array(jax.devices()), ("rows",))
        new = lambda to=None: jax.device_put(np.ones(2, "f"), to)
        same = lambda a: a
        calls_back = jax.jit(lambda a: jax.pure_callback(same, a, a))
        on_both = jax.jit(jax.shard_map(calls_back, mesh=mesh, in_specs=P(), out_specs=P()))
        prints = jax.jit(lambda a: jax.debug.callback(same, a))
        plain, cpu = jax.jit(lambda a: a + a), jax.devices("cpu")[0]
        cases = [
            lambda: new().block_until_ready(),  # asked: method
            lambda: jax.block_until_ready([new(), new(), jax.random.key(0)]),  # asked: tree
            lambda: jax.device_get([new(), new()]),  # asked: download
            lambda: new().tolist(),  # hidden: download
            lambda: calls_back(new()),  # hidden: callback
            lambda: on_both(new(NamedSharding(mesh, P()))),  # hidden: callbacks
            lambda: prints(new()),  # hidden: effect
            lambda: plain(new()),
            lambda: new().copy_to_host_async(),
            lambda: new(cpu).block_until_ready().tolist(),
        ]
        def outcome(case):
            with cudaguard.budget() as used:
                case()
            with cudaguard.sync_guard("allow"), cudaguard.budget(syncs=0):
                case()
            try:
                with cudaguard.sync_guard("disallow"):
                    case()
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                return used.syncs, str(error).partition(" at main.py:")[0].split()[-1]
            return used.syncs, None
        outcomes = [outcome(case) for case in cases]
        jax.effects_barrier()  # asked: barrier
        prints(new())  # hidden: its token is awaited at exit
        x = new()
        try:
            with cudaguard.budget(syncs=0):
                for _ in range(100): x.block_until_ready()  # asked: loop
        except cudaguard.Violation as violation:
            show([outcomes, str(violation)])
    """)
    run = waits.guarded(GUARD_SYNC="log", log=True)
    outcomes, violation = run.value
    apis = ["jax.block_until_ready"] * 2 + ["jax.Array._value"] * 2 + ["jax.jit"] * 3
    assert outcomes == [[1, api] for api in apis] + [[0, None]] * 3
    assert re.search(f"100x at .*main.py:{waits.line('# asked: loop')} in <module>", violation)

    lines = list(enumerate(waits.source.splitlines(), 1))
    expected = {(n, "# hidden" in text) for n, text in lines if re.search("# (asked|hid)", text)}
    assert {(f["user_site"]["line"], f["hidden"]) for f in run.findings("sync")} == expected
    assert all("saving_seconds" in count for count in run.events("count") if "seconds" in count)
    assert "a host callback stops the device" in run.err


@pytest.mark.devices(4)
def test_a_rank_makes_one_context_quietly(jax):
    uses = jax("\nimport jax\nshow([len(jax.devices()), jax.device_get(jax.device_put(1)).item()])")
    plain = uses.unguarded()
    assert plain.value == [4, 1]
    assert sum("created" in call for call in plain.calls) == 4
    run = uses.guarded(GUARD_DEVICES="local_rank", LOCAL_RANK=2, GUARD_EXIT_CODE=1)
    assert (run.value, run.err) == ([1, 1], "")
    run.assert_contexts(2)


def test_a_pool_that_grows_holds_as_much_and_the_log_says_what_is_used(jax, version):
    fit = 15 if version == "newest" else 11
    fills = jax(f"""
        import jax
        statistics = jax.devices()[0].memory_stats
        new = jax.jit(lambda: jax.numpy.zeros(GiB, "u1"))
        held = [new().block_until_ready()]
        first = statistics()["pool_bytes"]
        held += [new().block_until_ready() for _ in range({fit} - 1)]
        del held[2:]
        show([first, statistics()["bytes_limit"]])
    """)
    first, capacity = fills.unguarded().value
    assert first == 12 * GiB
    run = fills.guarded(GUARD_PREALLOC_LIMIT="256M", log=True)
    assert run.value == [GiB, capacity]
    assert (noise(run), run.findings()) == ([], [])
    (end,) = run.events("end")
    # JAX has released its pool by now, although two arrays were in it at the last reading.
    assert (end["held_bytes"], end["used_bytes"], end["peak_used_bytes"]) == (0, 0, fit * GiB)
    assert end["peak_bytes"] >= fit * GiB


def test_a_full_pool_is_an_out_of_memory_error(jax):
    exhausts = jax("""
        import jax, numpy as np
        def attempt(action):
            try:
                action()
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                return str(error).partition(":")[0]
        new = jax.jit(lambda: jax.numpy.zeros(2 * GiB - MiB, "u1"))
        computes = attempt(lambda: new().block_until_ready())  # computes
        uploads = attempt(lambda: jax.device_put(np.zeros(GiB + 1, "u1")).tolist())  # uploads
        show([computes, uploads])
    """)
    exhausts.variables |= {"CUDASIM_MEMORY": GiB}
    assert exhausts.unguarded().value == ["RESOURCE_EXHAUSTED"] * 2
    run = exhausts.guarded(GUARD_MODE="audit", log=True)
    assert run.value == ["RESOURCE_EXHAUSTED"] * 2
    found = run.findings("out_of_memory")
    assert [(f["site"]["line"], round(f["bytes"] / GiB, 1), f["device"]) for f in found] == [
        (exhausts.line("# computes"), 2, 0),
        (exhausts.line("# uploads"), 1, 0),
    ]


@pytest.mark.simulator
def test_a_pool_that_settles_for_less_has_not_run_out(jax):
    shares = jax("""
        import driver, jax
        driver.start(), driver.allocate(2 * GiB)
        show(jax.numpy.zeros(MiB).block_until_ready().size)
    """)
    run = shares.guarded(CUDASIM_MEMORY=4 * GiB, log=True)
    assert (run.value, run.findings("out_of_memory")) == (1 << 20, [])
    assert any(call["result"] == 2 for call in run.calls)


def test_a_pool_that_settles_for_less_has_not_exceeded_a_limit(jax):
    shares = jax("""
        import driver, jax
        driver.start(), driver.allocate(2 * GiB)
        show(jax.numpy.zeros(MiB).block_until_ready().size)
    """)
    assert shares.unguarded().most_held > 4 * GiB
    run = shares.guarded(GUARD_MEMORY_LIMIT="4G", GUARD_EXIT_CODE=1, log=True)
    assert (run.value, run.findings("memory")) == (1 << 20, [])
    assert 3 * GiB < run.most_held <= 4 * GiB


def test_a_map_that_reads_each_leaf_waits_for_each_and_tiny_copies_are_a_storm_at_their_line(jax):
    copies = jax("""
        import cudaguard, jax, numpy as np
        tree = [jax.device_put(np.ones(4, "f")) for _ in range(10)]
        with cudaguard.budget() as used:
            jax.tree.map(np.asarray, tree)
        for _ in range(300):
            jax.device_put(np.ones(4, "f")).block_until_ready()  # uploads
        show(used.syncs)
    """)
    run = copies.guarded(GUARD_STORM="log", GUARD_STORM_THRESHOLD=100, log=True)
    assert run.value == 10
    (storm,) = run.findings("storm")
    assert storm["user_site"]["line"] == copies.line("# uploads")


def test_a_budget_of_transfers_names_the_line_and_counts_callbacks(jax):
    spends = jax("""
        import cudaguard, jax, numpy as np
        double = jax.jit(lambda a: a + np.ones(64, "f").cumsum())
        calls_back = jax.jit(lambda a: jax.pure_callback(lambda b: b, a, a))
        new = lambda: jax.device_put(np.ones(64, "f"))
        x = new()
        def count(action):
            with cudaguard.budget() as used:
                jax.block_until_ready(action())
            return used.transfers
        counts = [count(lambda: double(x)), count(new), count(lambda: np.asarray(new()))]
        try:
            with cudaguard.budget(transfers=0):
                np.asarray(double(x))  # reads
        except AssertionError as error:
            show([counts, count(lambda: calls_back(x)), str(error)])
    """)
    counts, by_callback, error = spends.guarded().value
    assert (counts, by_callback) == ([0, 1, 2], 2)
    assert f"main.py:{spends.line('# reads')}" in error


def test_a_site_is_never_our_hook_or_a_wrapper_of_jit(framework):
    uploads = framework(
        "flax",
        """
        import jax, numpy as np
        from concurrent.futures import ThreadPoolExecutor
        from flax import nnx
        nnx.jit(lambda a: a + a)(np.ones(4, "f"))  # uploads
        list(ThreadPoolExecutor(1).map(np.asarray, [jax.device_put(np.ones(4, "f"))]))
    """,
        "newest",
    )
    upload, download = uploads.guarded(GUARD_TRANSFER="log", log=True).findings()
    assert upload["site"]["line"] == uploads.line("# uploads")
    assert download["site"]["file"].endswith("jax/_src/array.py")


def test_three_workers_in_a_group_take_what_they_need(jax, tmp_path):  # scipy#25002
    works = jax("""
        import glob, time, jax
        held = jax.jit(lambda: jax.numpy.zeros(GiB, "u1"))().block_until_ready()
        open(f"holds-{os.getpid()}", "w").close()
        show(jax.devices()[0].memory_stats()["pool_bytes"])
        while len(glob.glob("holds-*")) < 3: time.sleep(0.05)
    """)
    group = f"jax-test-{os.getpid()}"

    def work(number):
        try:
            return works.guarded(GUARD_MEMORY_LIMIT="8G", GUARD_MEMORY_GROUP=group)
        finally:
            (tmp_path / f"holds-ended-{number}").touch()  # so that a failure holds nobody up

    try:
        with ThreadPoolExecutor(3) as threads:
            runs = list(threads.map(work, range(3)))
    finally:
        Path(f"/dev/shm/cudaguard-{os.geteuid()}-{group}").unlink(missing_ok=True)
    assert [(run.value, noise(run)) for run in runs] == [(GiB, [])] * 3
    assert works.guarded(GUARD_MEMORY_LIMIT="8G").value == 6 * GiB


def test_a_flax_loop_goes_from_an_audit_to_refusing_what_is_new(framework, cudaguard, tmp_path):
    job = (ROOT / "tests/workloads/jobs/flax_optax.py").read_text()
    source = "\n" + job[job.index("import jax") : job.index("def train")]
    source += """
def batches():
    for _ in range(3):
        yield np.ones((4, 8, 8, 3), np.float32), np.arange(4, dtype=np.int32)

def fit(state, batch):
    return step(state, *batch)  # known upload

def record(loss):
    return float(loss)  # known download

state = create(jax.device_put(next(batches())[0]))
for batch in batches():
    state, loss = fit(state, batch)
    if sys.argv[1:]:
        try:
            print(loss)  # new
        except Exception:
            pass
    record(loss)
"""
    loop = framework("flax", source, "newest")
    loop.variables |= {
        "JAX_COMPILATION_CACHE_DIR": tmp_path / "compiled",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    loop.guarded(GUARD_MODE="audit", GUARD_LOG="audit.jsonl")
    rules = cudaguard("report", "audit.jsonl", "--format=suppressions").out
    assert {"transfer:main.py:fit", "transfer:main.py:record"} <= set(rules.split())
    (tmp_path / "rules").write_text(rules)

    strict = {"GUARD_TRANSFER": "disallow", "GUARD_SUPPRESSIONS": "rules", "GUARD_EXIT_CODE": 1}
    assert loop.guarded(**strict).err == ""
    run = loop.guarded("print", **strict, status=1, log=True)
    (finding,) = run.findings()
    assert (finding["action"], finding["user_site"]["line"]) == ("refused", loop.line("# new"))
    assert (run.out, run.count_of(finding)) == ("", 3)
