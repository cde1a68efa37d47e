"""Every route to the driver is guarded, and every other lookup is left alone."""

import pytest

ROUTES = ["linked", "handle", "program", "default", "next", "lookup", "lookup_v2"]
ROUTES += ["looked_up_lookup"]


@pytest.fixture
def routes(program, compiled):
    return program(compiled("routes.c", "-lcuda"))


@pytest.mark.parametrize("route", ROUTES)
def test_init_is_caught_by_every_route(routes, route):  # cudf#12361
    unguarded = routes.unguarded(route)
    assert unguarded.value == [0, 0, 0]
    unguarded.assert_reached(cuInit=1)

    run = routes.guarded(route, GUARD_INIT="disallow", log=True)
    assert run.value == [800]
    run.assert_reached(cuInit=0)
    assert [found["site"]["function"] for found in run.findings()] == ["starts_cuda"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_function_fetched_twice_obeys_the_limit(routes, route):  # vgpu-manager#89
    assert routes.unguarded(route).value == [0, 0, 0]
    run = routes.guarded(route, GUARD_MEMORY_LIMIT="64M")
    assert run.value == [0, 0, 2]
    run.assert_reached(cuMemAlloc=1)


@pytest.mark.parametrize("flags", [["-Wl,-z,now"], ["-fno-plt"], ["-no-pie", "-fno-PIC"]])
def test_every_way_of_linking_is_guarded(program, compiled, flags):
    linked = program(compiled("routes.c", "-lcuda", *flags))
    assert linked.unguarded("linked").value == [0, 0, 0]
    assert linked.guarded("linked", GUARD_MEMORY_LIMIT="64M").value == [0, 0, 2]


def test_a_constructor_that_runs_before_ours_is_named(program, compiled):  # pytorch#116276
    library = compiled("eager_library.c", "-shared", "-lcuda", output="libeager.so")
    eager = program(compiled("eager_program.c", library, "-Wl,--allow-shlib-undefined"))
    assert eager.unguarded().value == 0

    run = eager.guarded(GUARD_INIT="disallow", log=True)
    assert run.value == 800
    (finding,) = run.findings()
    assert finding["site"]["module"] == str(library)
    assert finding["site"]["function"] == "start_eagerly"


@pytest.mark.parametrize("lookup", ["cuGetProcAddress", "cuGetProcAddress_v2"])
def test_each_version_has_its_own_signature(script, lookup):  # nvshare#11, HAMi-core#320
    versions = script(f"""
        ok(cu.cuInit(0))
        results = []
        for version, extra in [(3020, []), (11030, []), (11040, [None, 0]), (12050, [None])]:
            address = c_void_p()
            ok(cu.{lookup}(b"cuCtxCreate", byref(address), version, c_uint64(0), None))
            results.append(callable_at(address.value)(byref(c_void_p()), *extra, 0, 0))
        show(results)
    """)
    assert versions.unguarded().value == [0] * 4
    assert versions.guarded(GUARD_CONTEXT="log").value == [0] * 4
    run = versions.guarded(GUARD_CONTEXT="disallow", log=True)
    assert run.value == [800] * 4
    assert [found["device"] for found in run.findings()] == [0]
    run.assert_contexts()


def test_a_per_thread_lookup_gets_the_per_thread_form(script):
    copy = script("""
        start()
        show(callable_at(look_up("cuMemcpyHtoD", flags=2))(allocate(4), host(), 4))
    """)
    assert copy.unguarded().value == 0
    copy.guarded().assert_reached(cuMemcpyHtoD_v2_ptds=1)
    run = copy.guarded(GUARD_TRANSFER="disallow", log=True)
    assert (run.value, run.findings()[0]["api"]) == (800, "cuMemcpyHtoD_v2_ptds")


@pytest.mark.parametrize("name", ["cudnnGetVersion", "cuLayerNumber", "layer_number"])
def test_other_libraries_get_their_own_answers(script, compiled, name):  # HAMi-core#215, #315
    backend = compiled("layer.c", "-shared", "-DNUMBER=2", output="libbackend.so")
    options = ["-shared", "-DNUMBER=1", "-Wl,--no-as-needed", backend]
    front = compiled("layer.c", *options, output="libfront.so")
    asks = script(f"""
        front, name = ctypes.CDLL("{front}"), b"{name}"
        show([front.ask_default(name), front.ask_next(name), front.ask_backend(b"{backend}", name)])
    """)
    assert asks.unguarded().value == [1, 2, 2]
    assert asks.guarded(GUARD_CONTEXT="defer").value == [1, 2, 2]


def test_nothing_is_advertised_that_the_driver_lacks(script):
    probe = script(
        """
        import ctypes
        show([hasattr(ctypes.CDLL(None), name) for name in ("cuInit", "cuMemAlloc_v2")])
        """,
        prelude="from outcomes import *",
    )
    assert probe.guarded(GUARD_INIT="log").value == [False, False]


@pytest.mark.parametrize("route", ["linked", "default", "handle"])
@pytest.mark.parametrize("guard_is_first", [True, False])
def test_another_interposer_still_works(routes, compiled, route, guard_is_first):
    other = compiled("interposer.c", "-shared", output="libother.so")
    order = [routes.library, other] if guard_is_first else [other, routes.library]
    run = routes.run(route, preloads=order, GUARD_INIT="log", GUARD_MEMORY_LIMIT="64M", log=True)
    assert run.value == [0, 0, 2]
    assert run.err.count("the other tool") == routes.run(route, preloads=[other]).err.count("tool")
    assert [run.count_of(found) for found in run.findings("init")] == [1]


def test_off_mode_hands_out_the_drivers_own_pointers(script):
    owner = script("""
        info = (ctypes.c_char_p * 4)()
        owners = []
        for address in (address_of(cu.cuInit), look_up("cuLaunchKernel")):
            process.dladdr(c_void_p(address), info)
            owners.append(os.path.basename(info[0].decode()).split(".")[0])
        show([*owners, cu.cuInit(0), process.guard_active()])
    """)
    assert owner.guarded(GUARD_INIT="disallow").value == ["libguard", "libguard", 800, 1]
    run = owner.guarded(GUARD_INIT="disallow", GUARD_MODE="off", GUARD_TRANSFER="?", log=True)
    assert (run.value, run.err, run.log) == (["libcuda", "libcuda", 0, 0], "", [])


@pytest.mark.parametrize(
    "fetch", ["address_of(cu.cuMemcpyTeleport)", "look_up('cuMemcpyTeleport')"]
)
def test_a_newer_drivers_copy_works_and_is_warned_of(script, compiled, tmp_path, fetch):
    compiled("newer_driver.c", "-shared", "-Wl,-Bsymbolic", output="libcuda.so.1")
    teleport = script(f"""
        function = callable_at({fetch})
        show([function(1, 2, 3, 4, 5, 6, 7, ctypes.c_double(100)) for _ in sys.argv[1:]])
    """)
    teleport.variables["LD_LIBRARY_PATH"] = tmp_path
    run = teleport.guarded("once", "twice", GUARD_TRANSFER="disallow")
    assert run.value == [128, 128]
    assert run.err.count("cannot guard the program's calls of cuMemcpyTeleport") == 1
    assert teleport.guarded(GUARD_TRANSFER="disallow").err == ""
    assert teleport.guarded("once").err == ""


def test_a_driver_that_is_closed_and_opened_again_stays_guarded(script, compiled, tmp_path):
    driver = compiled("newer_driver.c", "-shared", output="libcuda.so.1")
    reload = script(
        f"""
        import _ctypes, ctypes, mmap
        results, in_the_way = [], []
        for _ in range(3):
            cu = ctypes.CDLL("{driver}")
            results.append(cu.cuInit(5))
            _ctypes.dlclose(cu._handle)
            in_the_way.append(mmap.mmap(-1, 16384))
        show(results)
        """,
        prelude="from outcomes import *",
    )
    assert reload.guarded().value == [5, 5, 5]
    assert reload.guarded(GUARD_INIT="disallow").value == [800, 800, 800]


def test_opened_instead_of_preloaded_it_says_that_it_is_not_active(script, build):
    late = script(f"\nshow(ctypes.CDLL('{build}/libguard.so', os.RTLD_GLOBAL).guard_active())")
    assert late.unguarded(GUARD_CPU_ONLY=1).value == 0
