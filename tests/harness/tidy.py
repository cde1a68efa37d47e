"""clang-tidy, over several files at once.

Most of its time goes to the standard library's headers, which a batch reads once. A batch that
fails, for whatever reason, is checked again file by file, and that verdict is the one that counts.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import environments
from harness.cache import ROOT

BATCH = 12
COMMAND = ("clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy")
EXTRA = ("-w", "-Xclang", "-analyzer-config", "-Xclang", "mode=shallow")
# The check for unused using-declarations sees only the main file, and macros would leak.
MUST_BE_ALONE = re.compile(r"^\s*using [\w:]+;|^\s*#\s*define ", re.MULTILINE)
DECLARED = re.compile(r"^(?!namespace |[\s#/}])[^(={;\n]*?([\w:]+)(?: : [^{]*)? ?[(={;\[]", re.M)


def flags_by_file(build: Path) -> dict[Path, tuple[str, ...]]:
    """No header is precompiled here, so a file that lacks an #include fails."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(re.sub(r"-fpch-preprocess|-include \S+", "", entry["command"]))
        kept = [w for w in words[1 : words.index("-MD")] if w[0] in "-/" and not w.endswith(".p")]
        path = build / entry["file"]
        joined = re.findall(r"#include<(.*)>", path.read_text()) if "-unity" in path.name else []
        for name in joined or [path]:
            flags[(build / name).resolve()] = tuple(kept)
    return flags


def batches(paths: list[Path], flags: dict[Path, tuple[str, ...]]) -> list[list[Path]]:
    """Files share a batch if they have the same flags and declare no name in common."""
    alone, shared = [], []
    for path in paths:
        text = path.read_text()
        if path not in flags or path.suffix != ".cpp" or MUST_BE_ALONE.search(text):
            alone.append([path])
            continue
        names = set(DECLARED.findall(text)) - {"TEST"}
        for batch, taken in shared:
            if len(batch) < BATCH and flags[batch[0]] == flags[path] and not names & taken:
                batch.append(path)
                taken |= names
                break
        else:
            shared.append(([path], names))
    return [batch for batch, _ in shared] + alone


def check(build: Path, names: list[str]) -> bool:
    flags = flags_by_file(build)
    # The tests compile their own programs, which Meson therefore does not know.
    usual = (f"-I{ROOT}", f"-I{ROOT}/include", "-isystem", str(environments.toolkit() / "include"))

    def run(path: Path, like: Path) -> subprocess.CompletedProcess[str]:
        own = flags.get(like, (*usual, *["-std=c++20"] * (path.suffix == ".cpp")))
        command = [*COMMAND, path, "--", *own, *EXTRA]
        return subprocess.run(command, cwd=build, capture_output=True, text=True)

    def passes_together(batch: list[Path]) -> bool:
        # The static analyser looks into included sources only if the file has this name.
        with tempfile.NamedTemporaryFile("w", prefix="UnifiedSource", suffix=".cpp") as whole:
            whole.writelines(f'#include "{path}"  // NOLINT\n' for path in batch)
            whole.flush()
            return run(Path(whole.name), batch[0]).returncode == 0

    def passes(batch: list[Path]) -> bool:
        if len(batch) > 1 and passes_together(batch):
            return True
        failures = [done for path in batch if (done := run(path, path)).returncode != 0]
        for done in failures:
            print(done.stdout, done.stderr, flush=True)
        return not failures

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(passes, batches([ROOT / name for name in names], flags))))
