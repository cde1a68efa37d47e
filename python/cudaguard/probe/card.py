"""Which card and driver gave the answers. Nothing here names the machine or the card's UUID."""

import ctypes

from cudaguard.probe.driver import MiB, call, get, is_simulator, started_nvml
from cudaguard.probe.question import Answers


def card() -> Answers:
    call("cuInit", 0)
    name, release = (ctypes.create_string_buffer(96) for _ in range(2))
    call("cuDeviceGetName", name, len(name), 0)
    started_nvml().nvmlSystemGetDriverVersion(release, len(release))
    return {
        "name": name.value.decode(errors="replace"),
        "count": get("cuDeviceGetCount"),
        "memory_mib": get("cuDeviceTotalMem_v2", 0) // MiB,
        "driver": release.value.decode(errors="replace"),
        "cuda": get("cuDriverGetVersion"),
        "simulated": is_simulator(),
    }
