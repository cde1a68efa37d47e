"""The limit, held against the card's own count of its free memory."""

import pytest


@pytest.mark.whole_card
def test_no_way_of_allocating_takes_more_of_the_card_than_the_limit(script):
    fills = script("""
        import paths
        # glibc's own dlsym passes the guard by, so this is the driver's own function.
        find = ctypes.CDLL("libdl.so.2").dlsym
        find.restype = c_void_p
        real_sizes = callable_at(find(c_void_p(cu._handle), b"cuMemGetInfo_v2"))
        really_free = lambda: ask(real_sizes, words(0)).value
        start()
        taken = {}
        for path, size in [
            (paths.plain, MiB + 1), (paths.plain, 2 * MiB + 1), (paths.plain, 700 * 1024),
            (paths.pitched, 3 * MiB), (paths.array, 5 * MiB), (paths.ordered, 5 * MiB),
            (paths.own_pool, 24 * MiB), (paths.mapped, 2 * MiB), (paths.graph, 12 * MiB),
        ]:
            before, frees = really_free(), []
            while len(frees) * size < 320 * MiB and not (outcome := path(size))[0]:
                frees.append(outcome[1])
            ok(cu.cuCtxSynchronize())
            taken[f"{path.__name__} {size}"] = (before - really_free()) // MiB
            [free() for free in frees]
            ok(cu.cuCtxSynchronize()), ok(cu.cuDeviceGraphMemTrim(0))
        show(taken)
    """)
    assert min(fills.unguarded().value.values()) >= 320
    limited = fills.guarded(GUARD_MEMORY_LIMIT="256M").value
    print(limited)
    # Streams and graphs themselves take a few MiB, which no allocation asks for.
    assert {way: held for way, held in limited.items() if not 250 <= held <= 260} == {}
