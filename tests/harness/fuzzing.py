"""A seeded pass of libFuzzer over the parsers."""

import itertools
import subprocess
import tempfile
from pathlib import Path

from harness.cache import ROOT

SEEDS = [
    *("1.5 GiB", "50%", "'disallow_explicit'", "0,2", "local_rank", "GPU-aa,GPU-ab", "30s"),
    "launches=1000,memory=1G",
    "logs/%h-%p.jsonl",
    "\ufeff# known\r\ntransfer:train.py:step  # why\ninit:under */[a-c]?\\*/*\n",
]


def fuzz(runs: int = 30_000) -> bool:
    with tempfile.TemporaryDirectory() as name:
        program, corpus = Path(name, "parsers"), Path(name, "corpus")
        corpus.mkdir()
        for number, (parser, seed) in enumerate(itertools.product(range(32), SEEDS)):
            (corpus / str(number)).write_text(chr(parser) + seed, encoding="utf-8")
        sources = [ROOT / "tests/fuzz/parsers.cpp", *(ROOT / "policies").glob("*.cpp")]
        flags = ["-std=c++20", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
        compiler, headers = ["clang++", *flags, f"-I{ROOT}"], Path(name, "headers.pch")
        subprocess.run([*compiler, ROOT / "tools/precompiled.hpp", "-o", headers], check=True)
        subprocess.run([*compiler, "-include-pch", headers, *sources, "-o", program], check=True)
        options = [
            "-seed=1",
            f"-runs={runs}",
            "-max_len=256",
            "-timeout=20",
            "-print_funcs=0",
            "-verbosity=0",
        ]
        return (
            subprocess.run(["setarch", "-R", program, *options, corpus], cwd=name).returncode == 0
        )
