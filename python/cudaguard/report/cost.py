"""What a site costs, and what removing it would save, in seconds of a process's time."""

from cudaguard.report.processes import Growth, Process
from cudaguard.report.sites import Site

# Round figures, to put the sites in order where no wait was measured.
SECONDS_PER_CALL = {"transfer": 10e-6, "sync": 10e-6, "storm": 5e-6}
BYTES_PER_SECOND = 10e9

EXPLANATION = (
    "A saving is the time that the run should gain without the line's waits, summed over "
    "processes. < marks a whole wait, from a log that has no savings. ~ marks an estimate from "
    f"counts: {SECONDS_PER_CALL['transfer'] * 1e6:g} us a transfer or wait, "
    f"{SECONDS_PER_CALL['storm'] * 1e6:g} us a call in a storm, and "
    f"{BYTES_PER_SECOND / 1e9:g} GB/s for transfers."
)


def estimate(kind: str, count: int, size: int) -> float:
    moving = size / BYTES_PER_SECOND if kind == "transfer" else 0.0
    return count * SECONDS_PER_CALL.get(kind, 0.0) + moving


def add_saving(pair: Site, growth: Growth, process: Process, is_in_a_wait: bool) -> float:
    """`is_in_a_wait`: it is a transfer whose time is that of the wait at the same site."""
    kind, measured = pair.finding.kind, growth.saving or 0.0
    guess = estimate(kind, growth.calls, growth.bytes)
    if is_in_a_wait:  # a simulated wait does not include the time to move the bytes
        guess = estimate(kind, 0, growth.bytes) if process.simulated else 0.0
    if process.simulated:  # with no durations, a wait is only the simulator's own copying
        is_estimate = guess > measured or not process.simulated_times
    elif growth.saving is None and growth.wait:
        is_estimate, measured = False, growth.wait
        pair.bounded_saving += measured
    else:
        is_estimate = growth.saving is None or not (measured or kind == "sync")
    saving = guess if is_estimate else measured
    pair.saving_seconds += saving
    pair.estimated_saving += saving if is_estimate else 0.0
    return saving


def costliest_first(site: Site) -> tuple[float, bool, int, int, str]:
    return -site.seconds, not site.is_violation, -site.bytes, -site.count, site.id
