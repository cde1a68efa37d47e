"""Lists the driver's exports: list_entry_points.py CUDA_INCLUDE OUTPUT API_SOURCE...

Each function that api/ defines is exported, with its per-thread form. The output has these lines:

    ENTRY(symbol, parameters, since, needs, function in api/)
    FAILING(symbol, parameters, since, function in exports.cpp)

`since` is the CUDA version from which cuGetProcAddress picks the symbol.
"""

import re
import sys
from collections import Counter
from pathlib import Path

BEFORE_INIT = {"cuInit", "cuDriverGetVersion", "cuGetExportTable"}
BEFORE_INIT |= {"cuGetErrorName", "cuGetErrorString"}

# Symbols that another's function serves. It gets as many of their arguments as it takes, and zero
# for each that they lack.
SERVED_BY = {
    "cuCtxCreate": "cuCtxCreate_v2",
    "cuCtxDestroy": "cuCtxDestroy_v2",
    "cuCtxGetDevice": "cuCtxGetDevice_v2",
    "cuCtxPopCurrent": "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent": "cuCtxPushCurrent_v2",
    "cuCtxSynchronize": "cuCtxSynchronize_v2",
    "cuDeviceGetUuid": "cuDeviceGetUuid_v2",
    "cuDevicePrimaryCtxRelease": "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxReset": "cuDevicePrimaryCtxReset_v2",
    "cuEventDestroy": "cuEventDestroy_v2",
    "cuEventElapsedTime": "cuEventElapsedTime_v2",
    "cuEventRecord": "cuEventRecordWithFlags",
    "cuGraphInstantiate": "cuGraphInstantiate_v2",
    "cuLaunchHostFunc_v2": "cuLaunchHostFunc",
    "cuMemAllocHost_v2": "cuMemHostAlloc",
    "cuMemHostRegister": "cuMemHostRegister_v2",
    "cuMemcpy2DUnaligned_v2": "cuMemcpy2D_v2",
    "cuMemsetD16_v2": "cuMemsetD16Async",
    "cuMemsetD2D16_v2": "cuMemsetD2D16Async",
    "cuMemsetD2D32_v2": "cuMemsetD2D32Async",
    "cuMemsetD2D8_v2": "cuMemsetD2D8Async",
    "cuMemsetD32_v2": "cuMemsetD32Async",
    "cuMemsetD8_v2": "cuMemsetD8Async",
    "cuModuleLoadDataEx": "cuModuleLoadData",
    "cuModuleLoadFatBinary": "cuModuleLoadData",
    "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags": (
        "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    ),
    "cuOccupancyMaxPotentialBlockSizeWithFlags": "cuOccupancyMaxPotentialBlockSize",
    "cuStreamBeginCapture": "cuStreamBeginCapture_v2",
    "cuStreamCreate": "cuStreamCreateWithPriority",
    "cuStreamDestroy": "cuStreamDestroy_v2",
    "cuStreamGetCaptureInfo": "cuStreamGetCaptureInfo_v3",
    "cuStreamIsCapturing": "cuStreamGetCaptureInfo_v3",
    "cuStreamWaitValue32": "cuStreamWaitValue32_v2",
}

# These are not simulated. cuda-core and PyTorch refuse a driver that does not export them.
UNSUPPORTED = {
    "cuDevSmResourceSplitByCount",
    "cuGraphReleaseUserObject",
    "cuGraphRetainUserObject",
    "cuGraphicsUnmapResources",
    "cuGraphicsUnregisterResource",
    "cuGreenCtxStreamCreate",
    "cuIpcOpenEventHandle",
    "cuLinkAddData_v2",
    "cuLinkAddFile_v2",
    "cuLinkComplete",
    "cuLinkCreate_v2",
    "cuLinkDestroy",
    "cuMemPoolImportFromShareableHandle",
    "cuMemPoolImportPointer",
    "cuMulticastAddDevice",
    "cuMulticastBindMem",
    "cuMulticastCreate",
    "cuMulticastUnbind",
    "cuStreamWriteValue32",
    "cuStreamWriteValue32_v2",
    "cuSurfObjectCreate",
    "cuSurfObjectDestroy",
    "cuTexObjectCreate",
    "cuTexObjectDestroy",
    "cuUserObjectCreate",
    "cuUserObjectRelease",
}

Form = tuple[int, int]  # a symbol's number of parameters, and its `since`

# The 13.2 driver has these, and older headers do not.
NEWER: dict[str, Form] = {
    "cuMemcpyWithAttributesAsync": (5, 13020),
    "cuMemcpy3DWithAttributesAsync": (3, 13020),
    "cuLaunchHostFunc_v2": (4, 13010),
}


def forms_in(typedefs: str) -> dict[str, Form]:
    """The header has a type for each version of a function, and the second one's symbol has _v2."""
    found = re.findall(r"PFN_(cu[^\W_]+)_v(\d+)(_ptds|_ptsz)?\)\s*\(([^;]*)\);", typedefs)
    rows = {(name, int(since), *rest) for name, since, *rest in found}
    versions: Counter[str] = Counter()
    forms = {}
    for name, since, suffix, parameters in sorted(rows):
        versions[name] += not suffix
        version = f"_v{versions[name]}" if versions[name] > 1 else ""
        forms[name + version + suffix] = parameters.count(",") + (parameters != "void"), since
    return forms | NEWER | {f"{symbol}_ptsz": form for symbol, form in NEWER.items()}


def main(include: Path, output: Path, *sources: Path) -> None:
    forms = forms_in((include / "cudaTypedefs.h").read_text())
    defined = re.findall(r"^void (cu[A-Z]\w+)\(", "".join(map(Path.read_text, sources)), re.M)
    functions = {name: name for name in defined} | SERVED_BY
    if unknown := functions.keys() - forms.keys():
        sys.exit(f"cudaTypedefs.h in {include} does not have {', '.join(sorted(unknown))}")

    lines = []
    for symbol, (count, since) in forms.items():
        legacy = symbol.removesuffix("_ptds").removesuffix("_ptsz")
        if function := functions.get(legacy):
            needs = "kNothing" if symbol in BEFORE_INIT else "kInit"
            lines.append(f"ENTRY({symbol}, {count}, {since}, {needs}, {function})\n")
        elif legacy in UNSUPPORTED:
            lines.append(f"FAILING({symbol}, {count}, {since}, fail_as_unsupported)\n")
        elif f"{symbol}_v2" in functions and forms[f"{symbol}_v2"][1] == 3020:
            # CUDA 3.2 replaced the functions that have 32-bit sizes and addresses.
            lines.append(f"FAILING({symbol}, {count}, {since}, fail_as_retired)\n")
    output.write_text("".join(lines))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
