"""What a site costs, in seconds of a process's time."""

from cudaguard.report.sites import Site

# Round figures, to put the sites in order where no wait was measured.
SECONDS_PER_CALL = {"transfer": 10e-6, "sync": 10e-6, "storm": 5e-6}
BYTES_PER_SECOND = 10e9

EXPLANATION = (
    "Cost is the time measured waiting, summed over processes. Where none was measured it is an "
    f"estimate, marked ~: {SECONDS_PER_CALL['transfer'] * 1e6:g} us a transfer or wait, "
    f"{SECONDS_PER_CALL['storm'] * 1e6:g} us a call in a storm, and "
    f"{BYTES_PER_SECOND / 1e9:g} GB/s for transfers."
)


def estimate(kind: str, count: int, size: int) -> float:
    moving = size / BYTES_PER_SECOND if kind == "transfer" else 0.0
    return count * SECONDS_PER_CALL.get(kind, 0.0) + moving


def costliest_first(site: Site) -> tuple[float, bool, int, int, str]:
    return -site.seconds, not site.is_violation, -site.bytes, -site.count, site.id
