"""The native files that came with the package."""

import ctypes
import functools
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cudaguard._library import ask
from cudaguard.commands.parsing import CommandError

SEPARATORS = " :\t\n$"  # the loader splits its lists at these, or expands what follows


def cache_home(environment: Mapping[str, str] = os.environ) -> Path:
    return Path(environment.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))


@functools.cache
def native_folder() -> Path:
    for root in [Path(__file__).parents[2], *map(Path, sys.path)]:
        folder = (root / ".cudaguard.mesonpy.libs").absolute()
        if (folder / "libguard.so").exists():
            return folder
    raise CommandError("libguard.so is missing; install the package again, without --editable")


@functools.cache
def loadable_folder() -> Path:
    """Returns `native_folder()` by a path that is valid in LD_PRELOAD and LD_LIBRARY_PATH."""
    folder = native_folder()
    if not set(str(folder)) & set(SEPARATORS):
        return folder

    import hashlib

    for links in (cache_home() / "cudaguard-links", Path(f"/tmp/cudaguard-links-{os.getuid()}")):
        link = links / hashlib.sha256(bytes(folder)).hexdigest()[:16]
        if link.is_absolute() and not set(str(link)) & set(SEPARATORS) and _link(link, folder):
            return link
    raise CommandError(f"LD_PRELOAD cannot hold {folder}, and there is nowhere to put a link to it")


def _link(link: Path, target: Path) -> bool:
    try:
        link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = link.parent.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            return False  # someone else could choose what gets preloaded
        link.symlink_to(target)
    except FileExistsError:
        return link.is_symlink() and link.readlink() == target
    except OSError:
        return False
    return True


def preloadable_library() -> Path:
    return loadable_folder() / "libguard.so"


def with_preload(environment: dict[str, str]) -> dict[str, str]:
    """Puts the library first, and keeps every other preload."""
    others = environment.get("LD_PRELOAD", "").replace(":", " ").split()
    others = [name for name in others if os.path.basename(name) != "libguard.so"]
    return environment | {"LD_PRELOAD": ":".join([str(preloadable_library()), *others])}


def with_simulator(environment: dict[str, str]) -> dict[str, str]:
    folders = [str(loadable_folder() / "simulator"), environment.get("LD_LIBRARY_PATH")]
    own = ("CUDASIM_", "CUDA_VISIBLE_DEVICES")
    kept = {name: value for name, value in environment.items() if not name.startswith(own)}
    return kept | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}


@functools.cache
def library() -> ctypes.CDLL:
    """Loads libguard.so only to call its functions. It guards nothing in this process."""
    try:
        return ctypes.CDLL(str(native_folder() / "libguard.so"))
    except OSError as error:
        raise CommandError(f"libguard.so does not load on this machine: {error}") from error


@functools.cache
def describe() -> Any:
    return ask(library(), "guard_describe")
