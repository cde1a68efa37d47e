"""What the settings in force ask of a whole run. `values` is what the library has read."""

from collections.abc import Mapping

POLICIES = (
    "GUARD_INIT",
    "GUARD_CONTEXT",
    "GUARD_DEVICES",
    "GUARD_MEMORY_LIMIT",
    "GUARD_PREALLOC_LIMIT",
    "GUARD_TRANSFER",
    "GUARD_TRANSFER_HOST_TO_DEVICE",
    "GUARD_TRANSFER_DEVICE_TO_DEVICE",
    "GUARD_TRANSFER_DEVICE_TO_HOST",
    "GUARD_SYNC",
    "GUARD_STORM",
    "GUARD_BUDGET",
)


def _is_on(values: Mapping[str, str], name: str) -> bool:
    return values.get(name, "").lower() in ("1", "true", "yes", "on")


def _enforces(values: Mapping[str, str]) -> bool:
    return values["GUARD_MODE"] == "enforce"


def is_strict(values: Mapping[str, str]) -> bool:
    return _enforces(values) and _is_on(values, "GUARD_STRICT")


def is_cpu_only(values: Mapping[str, str]) -> bool:
    return _enforces(values) and _is_on(values, "GUARD_CPU_ONLY")


def can_fail(values: Mapping[str, str]) -> bool:
    """Whether a process may be failed, which only its exit handler would make known."""
    fails = values["GUARD_SYNC"] in ("fail", "disallow") or values["GUARD_STORM"] == "fail"
    return is_strict(values) or (_enforces(values) and (fails or "GUARD_BUDGET" in values))


def has_policy(values: Mapping[str, str]) -> bool:
    return any(
        values.get(name, "none").lower() not in ("allow", "all", "none") for name in POLICIES
    )
