"""A program out of a Debian package that must not be installed, as that would start its daemon."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.cache import cached


def program(name: str, package: str) -> Path:
    """The one on the PATH, or else one that is unpacked into the cache. It needs no root."""
    if installed := shutil.which(name):
        return Path(installed)

    def unpack(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "lists/partial").mkdir(parents=True)
            own = [f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}"]
            apt = ["apt-get", "-qq", *(f"-o{option}" for option in own)]
            for command in (["update"], ["download", package]):
                subprocess.run([*apt, *command], cwd=scratch, check=True)
            (archive,) = Path(scratch).glob("*.deb")
            subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)

    return cached(f"debian-{package}", package, unpack) / "usr/bin" / name
