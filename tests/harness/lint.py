"""The formatters and linters, over every file that git knows."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import environments
from harness.cache import ROOT


def files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [name for name in names if (ROOT / name).exists()]


def passes(*command: str | Path) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def standard(name: str) -> list[str]:
    return ["-std=c++20"] if name.endswith(".cpp") else []


def tidy(build: Path) -> bool:
    commands = json.loads((build / "compile_commands.json").read_text())
    built = {Path(entry["directory"], entry["file"]).resolve() for entry in commands}
    includes = ["-I.", "-Iinclude", "-isystem", str(environments.toolkit() / "include")]

    extra = ["-w", "-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"]

    def check(name: str) -> bool:
        # The tests compile their own programs, which Meson therefore does not know.
        flags = ["-p", str(build)] if ROOT / name in built else ["--", *includes, *standard(name)]
        return passes(
            "clang-tidy", "--quiet", *(f"--extra-arg={word}" for word in extra), name, *flags
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, files("*.c", "*.cpp"))))


def check(build: Path) -> bool:
    sources = files("*.c", "*.cpp", "*.cu", "*.h", "*.hpp")
    results = [
        passes("clang-format", "--dry-run", "--Werror", *sources),
        passes("ruff", "format", "--no-cache", "--check"),
        passes("ruff", "check", "--no-cache"),
        passes("mypy", "--cache-dir", build / "mypy"),
        tidy(build),
    ]
    return all(results)
