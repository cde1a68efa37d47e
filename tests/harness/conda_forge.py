"""Install packages from conda-forge: conda_forge.py FOLDER PLATFORM PACKAGE..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, platform: str, *packages: str) -> None:
    target = rattler.Platform(platform) if platform else rattler.Platform.current()
    machine = [found.into_generic() for found in rattler.VirtualPackage.detect()]
    platforms = [target, rattler.Platform("noarch")]
    records = await rattler.solve(
        ["conda-forge"], packages, platforms=platforms, virtual_packages=machine
    )
    await rattler.install(records, folder, platform=target, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
