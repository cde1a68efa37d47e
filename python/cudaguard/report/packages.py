"""A site's file from its top package on, which is the same wherever it is installed.

Only the process could see where its packages begin, and the log has the whole path. But the id
hashes the package-relative one, so that is the tail of the path which gives the same id.
"""

from cudaguard.report.sites import DIRECTIONS, KINDS, Finding

FNV_BASIS, FNV_PRIME, MASK = 0xCBF29CE484222325, 0x100000001B3, (1 << 64) - 1
DEEPEST_PACKAGE = 32
LONGEST_PATH = 4096


def _id_with(file: str, finding: Finding) -> str:
    """As `finding_id` in policies/site.cpp."""
    direction = DIRECTIONS.index(finding.direction) if finding.direction in DIRECTIONS else 0
    what = chr(KINDS.index(finding.kind)) + chr(direction if finding.kind == "transfer" else 0)
    value = FNV_BASIS
    for part in (file, finding.frame.function or "", str(finding.frame.line), what):
        for byte in part.encode(errors="replace"):
            value = (value ^ byte) * FNV_PRIME & MASK
        value = value * FNV_PRIME & MASK
    return f"{value:016x}"


def package_file(identifier: str, finding: Finding) -> str:
    path = finding.frame.file
    if path is None:
        return (finding.frame.module or "").rpartition("/")[2]
    for installed in ("/site-packages/", "/dist-packages/"):
        if installed in path:
            return path.rpartition(installed)[2]
    parts = path.split("/")
    if finding.kind in KINDS and len(path) <= LONGEST_PATH:
        for depth in range(1, min(len(parts), DEEPEST_PACKAGE) + 1):
            if _id_with(tail := "/".join(parts[-depth:]), finding) == identifier:
                return tail
    return parts[-1]
