"""GUARD_MEMORY_LIMIT on pools, virtual memory, arrays and graphs, and as NVML shows it."""

import re
import subprocess

import pytest
from harness import environments
from harness.cache import ROOT

MiB = 1 << 20
LIMIT = {"GUARD_MEMORY_LIMIT": "256M"}
PATHS = "plain pitched ordered ordered_per_thread default_pool own_pool physical mapped array"
PATHS += " volume mipmap graph"


@pytest.fixture
def memory(script):
    return lambda source: script(source, prelude="from driver import *; import paths; start()")


@pytest.mark.parametrize("path", PATHS.split())
def test_each_path_is_charged_refused_and_refunded(memory, path):
    takes = memory(f"""
        first, free = paths.{path}(192 * MiB)
        results = [first, paths.{path}(128 * MiB)[0], try_allocate(65 * MiB)]
        free(), ok(cu.cuCtxSynchronize())
        show([*results, try_allocate(256 * MiB)])
    """)
    assert takes.unguarded().value == [0, 0, 0, 0]
    run = takes.guarded(**LIMIT, log=True)
    assert run.value == [0, 2, 2, 0]
    assert run.most_held <= 256 * MiB
    assert [found["bytes"] for found in run.findings()] == [128 * MiB, 65 * MiB]

    audit = takes.guarded(**LIMIT, GUARD_MODE="audit", log=True)
    assert audit.value == [0, 0, 0, 0]
    assert audit.findings("memory")[0]["action"] == "would_refuse"
    audit.assert_reached(cuMemPoolTrimTo=0, cuDeviceGraphMemTrim=0)


@pytest.mark.parametrize("path", ["ordered", "physical", "volume"])
def test_a_size_that_overflows_is_refused(memory, path):
    run = memory(f"\nallocate(MiB); show([paths.{path}(2**64 - 2 * MiB)[0], sizes()[0]])")
    assert run.guarded(**LIMIT).value == [2, 255 * MiB]


def test_a_pool_is_reused_a_thousand_times_under_a_small_limit(memory):  # HAMi-core#217
    reuses = memory("""
        pool = ask(cu.cuMemPoolCreate, paths.properties())
        for _ in range(1000):
            result, free = paths.from_pool(pool, 24 * MiB)
            ok(result), free()
        show(paths.from_pool(pool, 33 * MiB)[0])
    """)
    assert reuses.unguarded().value == 0
    assert reuses.guarded(GUARD_MEMORY_LIMIT="32M").value == 2


def test_a_pool_is_charged_what_it_reserves_and_trimmed_before_a_refusal(memory):
    run = memory("""
        paths.keep_idle_memory()
        paths.ordered(200 * MiB)[1](), ok(cu.cuCtxSynchronize())
        show([sizes()[0], try_allocate(256 * MiB)])
    """).guarded(**LIMIT)
    assert (run.value, run.err) == ([32 * MiB, 0], "")


def test_a_pool_whose_step_is_past_the_limit_is_undone(memory):
    takes = memory("\nshow([paths.ordered(MiB)[0], cu.cuCtxSynchronize(), sizes()[0]])")
    audit = takes.guarded(GUARD_MEMORY_LIMIT="16M", GUARD_MODE="audit", log=True)
    assert len(audit.findings("memory")) == 1
    run = takes.guarded(GUARD_MEMORY_LIMIT="16M")
    assert run.value == [2, 0, 16 * MiB]
    assert "its pool would grow by 32 MiB" in run.err


def test_virtual_memory_is_charged_until_its_last_handle_and_mapping_are_gone(memory):
    run = memory("""
        size, free = 64 * MiB, []
        handle = ask(cu.cuMemCreate, size, paths.properties(), c_uint64(0))
        first, second = paths.map_somewhere(handle, size), paths.map_somewhere(handle, size)
        ok(cu.cuMemRelease(handle))
        again = ask(cu.cuMemRetainAllocationHandle, c_uint64(second.value + 5))
        for step in (lambda: cu.cuMemUnmap(first, size), lambda: cu.cuMemUnmap(second, size),
                     lambda: cu.cuMemRelease(again)):
            ok(step()), free.append(sizes()[0] // MiB)
        show(free)
    """).guarded(**LIMIT)
    assert run.value == [192, 192, 256]


def test_memory_on_the_host_and_bare_addresses_cost_nothing(memory):
    run = memory("""
        numa_node, zero = 3, c_uint64(0)
        ask(cu.cuMemCreate, 512 * MiB, paths.properties(numa_node), zero)
        ask(cu.cuMemAddressReserve, c_size_t(8 * GiB), zero, zero, zero)
        show(sizes()[0])
    """).guarded(**LIMIT)
    assert run.value == 256 * MiB


@pytest.mark.simulator
def test_imported_memory_is_its_exporters(memory):
    run = memory("""
        shareable = paths.properties()
        shareable[0] |= 1 << 32
        handle, descriptor = ask(cu.cuMemCreate, 64 * MiB, shareable, c_uint64(0)), c_int()
        ok(cu.cuMemExportToShareableHandle(byref(descriptor), handle, 1, c_uint64(0)))
        ok(cu.cuMemRelease(ask(cu.cuMemImportFromShareableHandle, c_uint64(descriptor.value), 1)))
        show(sizes()[0])
    """).guarded(**LIMIT)
    assert run.value == 192 * MiB


def test_ending_a_context_leaves_pools_and_virtual_memory_charged(memory):
    run = memory("""
        context = ask(cu.cuCtxCreate_v2, 0, 0)
        paths.ordered(64 * MiB), paths.mapped(32 * MiB), paths.array(16 * MiB), paths.plain(MiB)
        ok(cu.cuCtxDestroy_v2(context))
        show(sizes()[0])
    """).guarded(**LIMIT)
    assert run.value == 160 * MiB


def test_a_mipmap_is_charged_for_every_level(memory):
    run = memory("""
        ask(cu.cuMipmappedArrayCreate, words(8192, 8192, 0, paths.BYTES, 0), 3)
        show(sizes()[0])
    """).guarded(**LIMIT)
    assert run.value == (256 - 64 - 16 - 4) * MiB


def test_a_graph_is_charged_its_peak_and_can_be_launched_again(memory):
    run = memory("""
        def work(stream):
            for _ in range(3):
                ok(cu.cuMemFreeAsync(ask(cu.cuMemAllocAsync, 192 * MiB, stream), stream))
        instance, stream = paths.captured(work)
        before = sizes()[0]
        show([before, {cu.cuGraphLaunch(instance, stream) for _ in range(5)} == {0}, sizes()[0]])
    """).guarded(**LIMIT)
    assert run.value == [256 * MiB, True, 64 * MiB]


@pytest.mark.simulator
@pytest.mark.parametrize(("added", "chained", "result"), [("aAbB", "abAB", 2), ("abAB", "aAbB", 0)])
def test_a_graphs_peak_follows_its_edges(memory, added, chained, result):
    launches = memory(f"""
        graph, nodes, addresses = ask(cu.cuGraphCreate, 0), {{}}, {{}}
        no_edges = graph, None, c_size_t(0)
        for name in "{added}":  # a capital frees what its small letter allocates
            if name.islower():
                request = words(paths.PINNED, paths.location(), *[0] * 11, 192 * MiB, 0)
                nodes[name] = ask(cu.cuGraphAddMemAllocNode, *no_edges, request)
                addresses[name.upper()] = c_uint64(request[14])
            else:
                nodes[name] = ask(cu.cuGraphAddMemFreeNode, *no_edges, addresses[name])
        chain = [nodes[name] for name in "{chained}"]
        ok(cu.cuGraphAddDependencies(graph, words(*chain[:-1]), words(*chain[1:]), c_size_t(3)))
        show(cu.cuGraphLaunch(ask(cu.cuGraphInstantiateWithFlags, graph, c_uint64(0)), None))
    """)
    assert launches.unguarded().value == 0
    assert launches.guarded(**LIMIT).value == result


def test_a_graph_that_frees_its_leftovers_on_launch_is_charged_once(memory):
    run = memory("""
        graph, stream = paths.capture(paths.taking(192 * MiB, frees=False))
        instance = ask(cu.cuGraphInstantiateWithFlags, graph, c_uint64(1))
        other, _ = paths.captured(paths.taking(MiB))
        show([cu.cuGraphLaunch(each, stream) for each in (instance, instance, other, instance)])
    """).guarded(**LIMIT)
    assert run.value == [0, 0, 0, 0]


@pytest.mark.simulator
@pytest.mark.parametrize(("size", "frees"), [(192, True), (64, False)])
def test_a_graph_that_is_updated_to_take_more_is_charged_again(memory, size, frees):
    updates = memory(f"""
        instance, stream = paths.captured(paths.taking(64 * MiB, {frees}))
        ok(cu.cuGraphLaunch(instance, stream)), allocate(160 * MiB)
        other, _ = paths.capture(paths.taking({size} * MiB, {frees}))
        ok(cu.cuGraphExecUpdate_v2(instance, other, words(0, 0, 0)))
        show(cu.cuGraphLaunch(instance, stream))
    """)
    assert updates.unguarded().value == 0
    assert updates.guarded(**LIMIT).value == 2


@pytest.mark.simulator
@pytest.mark.parametrize(("frees", "next_result"), [(True, 0), (False, 2)])
def test_a_graph_that_passes_the_limit_unforeseen_gets_a_warning(memory, frees, next_result):
    run = memory(f"""
        show([cu.cuGraphLaunch(*paths.captured(paths.taking(1024, {frees}))), try_allocate(1)])
    """).guarded(GUARD_MEMORY_LIMIT="16M", log=True)
    assert run.value == [0, next_result]
    assert run.events("end")[0]["peak_bytes"] == 32 * MiB
    assert "has passed GUARD_MEMORY_LIMIT" in run.err


def test_a_destroyed_pool_is_charged_only_what_it_still_needs(memory):
    run = memory("""
        pool = ask(cu.cuMemPoolCreate, paths.properties())
        paths.keep_idle_memory(pool)
        paths.from_pool(pool, 1024), paths.from_pool(pool, 200 * MiB)[1]()
        ok(cu.cuCtxSynchronize()), ok(cu.cuMemPoolDestroy(pool))
        show(sizes()[0])
    """).guarded(**LIMIT)
    assert run.value == 224 * MiB


def test_what_a_pool_gives_back_at_a_wait_is_in_no_peak_or_budget(memory):
    run = memory("""
        paths.ordered(96 * MiB)[1](), ok(cu.cuCtxSynchronize()), allocate(96 * MiB)
    """).guarded(GUARD_BUDGET="memory=128M", log=True)
    assert run.events("end")[0]["peak_bytes"] == 96 * MiB


@pytest.mark.parametrize("path", ["plain", "own_pool", "ordered"])
@pytest.mark.parametrize(("size", "result"), [(224, 0), (288, 2)])
def test_an_audit_would_refuse_only_what_a_trim_would_not_make_room_for(memory, path, size, result):
    idles = memory(f"""
        paths.keep_idle_memory()
        paths.ordered(192 * MiB)[1](), ok(cu.cuCtxSynchronize())
        show(paths.{path}({size} * MiB)[0])
    """)
    assert idles.guarded(**LIMIT).value == result
    audit = idles.guarded(**LIMIT, GUARD_MODE="audit", log=True)
    assert len(audit.findings("memory")) == bool(result)


@pytest.mark.parametrize("path", ["ordered", "graph"])
def test_an_audit_does_not_count_on_idle_memory_twice(memory, path):
    reuses = memory(f"""
        paths.keep_idle_memory()
        paths.{path}(192 * MiB)[1](), ok(cu.cuCtxSynchronize())
        show([try_allocate(128 * MiB), paths.{path}(192 * MiB)[0]])
    """)
    assert reuses.guarded(**LIMIT).value == [0, 2]
    audit = reuses.guarded(**LIMIT, GUARD_MODE="audit", log=True)
    assert audit.value == [0, 0]
    assert [found["bytes"] for found in audit.findings("memory")] == [192 * MiB]


@pytest.mark.simulator
@pytest.mark.parametrize("seed", range(12))
def test_an_audits_first_finding_is_what_enforcement_refuses_first(memory, seed):
    takes = memory(f"""
        import random
        random.seed({seed})
        paths.keep_idle_memory()
        frees, kinds = [], [paths.plain, paths.ordered, paths.own_pool, paths.graph]
        for size in random.sample(range(1024, 100 * MiB, 1024), 200):
            while len(frees) > random.randrange(5):
                frees.pop(random.randrange(len(frees)))(), ok(cu.cuCtxSynchronize())
            result, free = random.choice(kinds)(size)
            frees.append(free)
            if result:
                break
        show(size)
    """)
    audit = takes.guarded(**LIMIT, GUARD_MODE="audit", log=True)
    assert audit.findings("memory")[0]["bytes"] == takes.guarded(**LIMIT).value


def test_a_call_that_comes_before_the_driver_starts_does_not_lift_a_share(script):
    run = script("""
        import paths
        early = paths.physical(2 * MiB)[0], cu.cuDeviceGraphMemTrim(0)
        start()
        show([*early, try_allocate(ask(cu.cuDeviceTotalMem_v2, 0).value + MiB)])
    """).guarded(GUARD_MEMORY_LIMIT="10%")
    assert run.value == [3, 3, 2]


def test_nvml_shows_the_limit(memory):  # k8s-device-plugin#764
    asks = memory("\nimport nvml; allocate(64 * MiB); show(nvml.card_sizes())")
    assert asks.unguarded().value[0] > 256 * MiB
    assert asks.guarded(**LIMIT).value == [256 * MiB, 192 * MiB, 64 * MiB]
    assert asks.guarded(**LIMIT, GUARD_MODE="audit").value[0] == asks.unguarded().value[0]


def test_cpu_only_hides_the_cards_from_nvml(script):
    asks = script("""
        from nvml import *
        show([card_count() > 0, nvml.nvmlDeviceGetHandleByIndex_v2(0, words(0))])
    """)
    assert asks.unguarded().value == [True, 0]
    run = asks.guarded(GUARD_CPU_ONLY=1, log=True)
    assert (run.value, run.log) == ([False, 2], [])


@pytest.mark.installs
def test_our_declarations_of_nvml_agree_with_its_header():
    wheel = environments.from_pypi("nvml", ("nvidia-nvml-dev==13.0.87",))
    header = next(wheel.glob("**/nvml.h"))
    ours = (ROOT / "shim/real/nvml_api.hpp").read_text()
    names = re.findall(r"^NvmlResult (\w+)", ours, re.MULTILINE)
    source = f"""
        #define NVML_NO_UNVERSIONED_FUNC_DEFS
        #include <cstddef>
        #include "{header}"
        namespace our {{ {ours.replace('extern "C"', "inline namespace functions")} }}
        template <typename R, typename... A> constexpr size_t shape(R (*)(A...)) {{
          size_t digits = sizeof(R);
          return ((digits = digits * 10 + sizeof(A)), ...);
        }}
        {"".join(f"static_assert(shape(our::{name}) == shape(::{name}));" for name in names)}
        static_assert(offsetof(our::NvmlSizes, free) == offsetof(nvmlMemory_t, free));
        static_assert(offsetof(our::NvmlSizesV2, free) == offsetof(nvmlMemory_v2_t, free));
        static_assert(offsetof(our::NvmlSizesV2, used) == offsetof(nvmlMemory_v2_t, used));
        static_assert(our::nvml_longest_uuid == NVML_DEVICE_UUID_V2_BUFFER_SIZE);
        static_assert(+our::nvml_not_found == +NVML_ERROR_NOT_FOUND);
        static_assert(+our::nvml_function_not_found == +NVML_ERROR_FUNCTION_NOT_FOUND);
    """
    subprocess.run(
        ["c++", "-std=c++20", "-w", "-fsyntax-only", "-xc++", "-"],
        input=source,
        text=True,
        check=True,
    )
    lookups = set(re.findall(r"DECLDIR (nvmlDeviceGetHandleBy\w+)", header.read_text()))
    assert lookups <= set(names)
