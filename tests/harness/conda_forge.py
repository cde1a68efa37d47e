"""Install packages from conda-forge: conda_forge.py FOLDER PACKAGE..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, *packages: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
