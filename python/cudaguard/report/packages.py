"""A site's file from its top package on, which is the same wherever it is installed.

The log gives it. The first releases logged only the whole path, but their id hashes the
package-relative one, so that is the tail of the path which gives the same id.
"""

from cudaguard._findings import Frame
from cudaguard.report.sites import DIRECTIONS, KINDS, Finding, Site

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


def installed_file(frame: Frame) -> str:
    """Empty unless it is in an installed package."""
    for folder in ("/site-packages/", "/dist-packages/"):
        if frame.file and folder in frame.file:
            return frame.file.rpartition(folder)[2]
    return ""


def guessed(frame: Frame) -> str:
    """From the path alone."""
    return installed_file(frame) or (frame.file or frame.module or "").rpartition("/")[2]


def _recovered(frame: Frame, identifier: str, finding: Finding) -> str:
    path = frame.file
    if path is None or installed_file(frame):
        return guessed(frame)
    parts = path.split("/")
    if finding.kind in KINDS and len(path) <= LONGEST_PATH:
        for depth in range(1, min(len(parts), DEEPEST_PACKAGE) + 1):
            if _id_with(tail := "/".join(parts[-depth:]), finding) == identifier:
                return tail
    return parts[-1]


def name_files(pair: Site) -> None:
    finding = pair.finding
    pair.package_file = finding.package_file or _recovered(finding.frame, pair.id, finding)
    pair.line_file = pair.package_file
    if finding.line != finding.frame:
        pair.line_file = finding.user_package_file or _recovered(finding.line, pair.id, finding)
