"""Which calls stopped once a process had started up.

The repeated call that went on longest stands for the main loop, and start-up lasts a little way
into it, as a first step sets much up.
"""

from cudaguard.report.processes import Growth, Process

SHORTEST_LOOP_SECONDS = 0.2
FEWEST_TURNS = 3
FIRST_STEPS = 0.1  # of the loop's time
LONGEST_START_UP = 0.25  # of the loop's time; calls that went on longer are a phase of their own

# The other kinds matter however early they happen.
FOLDED_KINDS = ("init", "context", "transfer", "sync", "storm")


def stopped_early(process: Process, growths: list[Growth]) -> set[str]:
    """Their ids."""
    spans = {
        growth.id: (process.first_calls[growth.id], growth.last_time, growth.calls)
        for growth in growths
        if growth.last_time and growth.id in process.first_calls
    }
    loops = [(last - first, first) for first, last, n in spans.values() if n >= FEWEST_TURNS]
    length, start = max(loops, default=(0.0, 0.0))
    if length < SHORTEST_LOOP_SECONDS:
        return set()
    return {
        identifier
        for identifier, (first, last, _) in spans.items()
        if last <= start + FIRST_STEPS * length and last - first <= LONGEST_START_UP * length
    }
