"""Print the folder with a recent enough cuda.h: the toolkit's, else that of NVIDIA's wheel."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

OLDEST_VERSION = 13000


def toolkits() -> Iterator[Path]:
    yield from (Path(os.environ[n]) for n in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(n))
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent
    yield from (Path("/usr/local/cuda"), Path("/usr"))


def candidates() -> Iterator[Path]:
    for root in toolkits():
        yield root / "include"
        yield from sorted(root.glob("targets/*-linux/include"))
    for entry in filter(None, sys.path):
        yield from sorted(Path(entry).glob("nvidia/cu[0-9]*/include"), reverse=True)


def version_in(folder: Path) -> int:
    header = folder / "cuda.h"
    text = header.read_text(errors="replace") if header.is_file() else ""
    match = re.search(r"#define CUDA_VERSION (\d+)", text)
    return int(match[1]) if match else 0


def main(chosen: str = "") -> None:
    for folder in [Path(chosen)] if chosen else candidates():
        if version_in(folder) >= OLDEST_VERSION:
            print(folder)
            return
    sys.exit(
        f"found no cuda.h of CUDA 13.0 or later{f' in {chosen}' if chosen else ''}. "
        "Run `pip install nvidia-cuda-runtime` beside Meson, or pass -Ddriver_headers=FOLDER. "
        "The library built from it also guards older drivers."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
