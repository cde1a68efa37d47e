"""Write the table of every function that CUDA's headers and ours declare, sorted by name."""

import re
import sys
from pathlib import Path

HEADERS = ("cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h", "cudaProfiler.h")
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
DECLARATION = re.compile(r"(?:CUDAAPI|NvmlResult)\s+((?:cu|nvml)\w+)\s*\(([^)]*)\)")
RENAMING = re.compile(r"#\s*define\s+(cu\w+)\s+(?:__CUDA_API_(PTDS|PTSZ)\()?(cu\w+)")


def context_parameters(parameters: str) -> int:
    """One bit for each parameter that is a context handle."""
    return sum(
        1 << position
        for position, parameter in enumerate(parameters.split(","))
        if re.fullmatch(r"CUcontext(\s+\w+)?", parameter.strip())
    )


def functions_in(text: str) -> dict[str, int]:
    text = COMMENT.sub("", text)
    declared: dict[str, list[int]] = {}
    for name, parameters in DECLARATION.findall(text):
        declared.setdefault(name, []).append(context_parameters(parameters))
    # A renamed function is declared twice: first as its newest version, last under its own name.
    functions = {name: versions[-1] for name, versions in declared.items()}
    for name, per_thread, newest in RENAMING.findall(text):
        if name in declared:
            functions.setdefault(newest, declared[name][0])
            if per_thread:
                functions.setdefault(f"{newest}_{per_thread.lower()}", declared[name][0])
    functions.pop("cuGetProcAddress_v2_ptsz", None)  # an inline function of the header's
    return functions


def main(folder: str, output: str, *own_headers: str) -> None:
    paths = [*(Path(folder, name) for name in HEADERS), *map(Path, own_headers)]
    text = "".join(path.read_text(errors="replace") for path in paths if path.exists())
    Path(output).write_text(
        "".join(
            f"GUARD_FUNCTION({index}, {name}, {contexts})\n"
            for index, (name, contexts) in enumerate(sorted(functions_in(text).items()))
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
