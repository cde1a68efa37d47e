"""The entry-point table against CUDA's header and NVIDIA's driver."""

import re
import subprocess
import sys

import pytest
from harness import environments
from harness.cache import ROOT

TABLE = (ROOT / "shim/interpose/entry_points.def").read_text()
LISTED = set(re.findall(r"^GUARD_HOOK\((cu\w+),", TABLE, re.MULTILINE))
GUARDED_FAMILIES = (
    r"cuInit|Ctx(Create|Destroy|Attach|Detach|Retain|Release|Reset|From)|Alloc(?!ation)|Free|"
    r"Memcpy|Cpy|Memset|cuGraphAddNode|cuGraph(Exec)?NodeSetParams|Launch|Synchronize|cuMem(Create|Release|Map|Unmap|Prefetch|Import|GetInfo|Batch)|"
    r"Array(3D)?(Create|Destroy)|TotalMem|PoolCreate|PoolDestroy|GetProcAddress|Prefetch"
)


def with_per_thread_forms(names):
    return {name + suffix for name in names for suffix in ("", "_ptds", "_ptsz")}


HOOKED = with_per_thread_forms(LISTED)


def unhooked_patterns():
    lines = (ROOT / "shim/interpose/unhooked.txt").read_text().splitlines()
    rules = [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]
    return [pattern for pattern, _reason in rules]


def unaccounted(names):
    patterns = [rf"({pattern})(_v\d)?(_pt\w\w)?" for pattern in unhooked_patterns()]
    return sorted(
        name
        for name in set(names) - HOOKED
        if re.search(GUARDED_FAMILIES, name) and not any(re.fullmatch(p, name) for p in patterns)
    )


def real_exports():
    command = ["nm", "-D", "--defined-only", environments.nvidia_driver() / "libcuda.so.1"]
    return set(re.findall(r" (cu[A-Z]\w+)", subprocess.check_output(command, text=True)))


def declared():
    return set(re.findall(r"CUDAAPI\s+(cu\w+)", environments.newest_header().read_text()))


@pytest.mark.installs
def test_the_newest_headers_functions_are_hooked_or_have_a_reason():
    names = declared()
    assert len(names) > 450 and "cuFabricCpyBatchAsync" in names
    assert unaccounted(names) == []
    assert unaccounted(["cuMemcpyTeleport", "cuMemAlloc_v3"]) != []


@pytest.mark.installs
def test_the_real_drivers_functions_are_hooked_or_have_a_reason():
    exports = real_exports()
    assert unaccounted(exports) == []
    assert LISTED - exports <= declared()
    assert [p for p in unhooked_patterns() if not any(re.match(p, name) for name in exports)] == []


@pytest.mark.installs
def test_every_lookup_in_the_real_driver_gives_that_versions_wrapper(program):
    # None of these calls starts the driver.
    lookups = program(sys.executable, "-m", "lookups", *sorted(real_exports()))
    lookups.variables["LD_LIBRARY_PATH"] = environments.nvidia_driver()
    plain, guarded = lookups.unguarded().value, lookups.guarded(GUARD_INIT="log").value
    assert len(plain["answers"]) > 10_000
    assert guarded["answers"] == plain["answers"]
    assert (plain["wrapped"], set(guarded["wrapped"])) == ([], HOOKED & real_exports())

    # With nothing deferred and no fork to look for, the hooks for deferral are left out.
    for_deferral = set(re.findall(r"^GUARD_HOOK\((cu\w+), Handles,", TABLE, re.MULTILINE))
    assert "cuCtxGetCurrent" in for_deferral
    direct = lookups.guarded().value
    assert direct["answers"] == plain["answers"]
    assert set(direct["wrapped"]) == (HOOKED - with_per_thread_forms(for_deferral)) & real_exports()
