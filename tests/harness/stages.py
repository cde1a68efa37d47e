"""`tests/run --gpu`: the tests on a real driver, in stages, with the most valuable first."""

import contextlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import building, hardware
from harness.cache import ROOT
from harness.programs import clean_environment

STAGES = {1: "gpu", 2: "workloads", 3: "frameworks", 4: "driver"}
SECONDS_FOR_A_TEST = 200
NO_TEST_SELECTED = 5


@dataclass
class Runner:
    build: Path
    results: Path
    arguments: list[str]
    ran_a_test: bool = False

    def environment(self) -> dict[str, str]:
        return os.environ | {
            "CUDAGUARD_BUILD": str(self.build),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
        }

    def pytest(self, stage: int, *options: str) -> bool:
        command = [
            *(sys.executable, "-m", "pytest", "-q", "--gpu", f"--tier={STAGES[stage]}"),
            f"--override-ini=testpaths=tests/{STAGES[stage]}",
            f"--results={self.results / f'stage-{stage}.jsonl'}",
            f"--timeout={SECONDS_FOR_A_TEST}",
            *options,
            *self.arguments,
        ]
        status = subprocess.run(command, cwd=ROOT, env=self.environment()).returncode
        self.ran_a_test |= status != NO_TEST_SELECTED
        return status in (0, NO_TEST_SELECTED)

    def overhead(self) -> bool:
        name = "simulated-overhead.txt" if hardware.is_rehearsal() else "overhead.txt"
        command = [sys.executable, ROOT / "tests/gpu/overhead.py", self.build / "libguard.so"]
        unguarded = clean_environment() | hardware.simulators_variables()
        unguarded["LD_PRELOAD"] = " ".join(hardware.machines_preloads())
        with contextlib.suppress(subprocess.TimeoutExpired):
            command.append(self.results / name)
            return not subprocess.run(command, env=unguarded, timeout=SECONDS_FOR_A_TEST).returncode
        print(f"the overhead was not measured within {SECONDS_FOR_A_TEST} s")
        return False

    def run(self, stage: int) -> bool:
        print(f"stage {stage}: tests/{STAGES[stage]}", flush=True)
        (self.results / f"stage-{stage}.jsonl").unlink(missing_ok=True)
        passed = self.pytest(stage, "--whole-card", "--numprocesses=0") if stage == 1 else True
        passed &= self.pytest(stage, "--numprocesses=auto", "--maxprocesses=16", "--dist=worksteal")
        return passed & self.overhead() if stage == 1 else passed


def run(stages: list[int], results: Path, arguments: list[str]) -> bool:
    if hardware.gpu_count() == 0:
        sys.exit("tests/run --gpu needs an NVIDIA GPU and its driver, and this machine has none")
    # Meson and Ninja are often installed beside an interpreter that is not on PATH.
    os.environ["PATH"] += f"{os.pathsep}{Path(sys.executable).parent}"
    results.mkdir(parents=True, exist_ok=True)
    runner = Runner(building.build("gpu"), results.absolute(), arguments)
    passed = all([runner.run(stage) for stage in stages])
    print(f"the results are in {results}")
    if hardware.is_rehearsal():
        print("this was a rehearsal over the simulator: nothing ran on a GPU")
    if not runner.ran_a_test:
        print("the arguments select no test of these stages")
    return passed and runner.ran_a_test
