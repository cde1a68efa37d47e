"""`tests/run --all`: every stage of CI, with the independent ones side by side."""

import asyncio
import os
import signal
import sys
import tempfile
import time

from harness import debian
from harness.cache import ROOT

ON_ARM = ("tests/driver/test_routes.py", "tests/driver/test_findings.py")
# The lanes of one step run side by side, and the stages of one lane in turn. Each stage has moments
# at which it uses one processor or none, and the other lane fills them.
STEPS = [
    [[("--lint",)], [("--download",)]],
    [[()], [("--sanitize",), ("--fuzz",), ("--arm", *ON_ARM), ("--rehearse",)]],
]


async def run_stage(arguments: tuple[str, ...], is_shown_at_once: bool) -> bool:
    began, command = time.monotonic(), [sys.executable, ROOT / "tests/run", *arguments]
    with tempfile.TemporaryFile("w+", errors="replace") as kept:
        output = None if is_shown_at_once else kept
        process = await asyncio.create_subprocess_exec(
            *command, stdout=output, stderr=output, preexec_fn=os.setpgrp
        )
        try:
            status = await process.wait()
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)
        kept.seek(0)
        print(kept.read(), end="")
    minutes, name = (time.monotonic() - began) / 60, " ".join(["tests/run", *arguments])
    print(f"{name} {'FAILED' if status else 'passed'} in {minutes:.1f} min", flush=True)
    return status == 0


async def run_step(lanes: list[list[tuple[str, ...]]]) -> bool:
    """The first lane prints as it goes, and the stages of any other once they have ended."""

    async def run_lane(lane: list[tuple[str, ...]]) -> bool:
        return all([await run_stage(stage, lane is lanes[0]) for stage in lane])

    return all(await asyncio.gather(*map(run_lane, lanes)))


def run() -> bool:
    # apt-get cannot run twice at once, so it gets everything first.
    debian.install(
        (*debian.FOR_ALL_TESTS, *debian.FOR_LINTING, *debian.FOR_ARM, *debian.FOR_FUZZING)
    )
    return all(asyncio.run(run_step(lanes)) for lanes in STEPS)
