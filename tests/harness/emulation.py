"""Cross-building for aarch64, and running the tests on it under qemu-user."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import building, debian, environments
from harness.cache import CACHE, ROOT, cached, digest

PREFIX = "aarch64-linux-gnu-"
SYSROOT = "/usr/aarch64-linux-gnu"
PYTESTS_PACKAGES = ("_pytest", "execnet", "packaging", "pluggy", "pygments")

# The first bytes of an aarch64 program, and which of their bits count.
MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"

# In a namespace of its own, so the machine's own handlers stay as they are. A link in /etc, unlike
# a variable, also shows the libraries to a child whose environment was cleared.
REGISTER = f"""
mount -t tmpfs none /mnt
mkdir /mnt/qemu-binfmt
ln -s {SYSROOT} /mnt/qemu-binfmt/aarch64
mount -t overlay -o lowerdir=/mnt:/etc none /etc
umount /mnt
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s "$1" >/proc/sys/fs/binfmt_misc/register
shift
exec "$@"
"""


def describe_toolchain(prefix: str, machine: str) -> str:
    """As a cross file of Meson's."""
    tools = {"c": "gcc", "cpp": "g++", "ar": "ar", "strip": "strip"}
    cache = {"c": "'ccache', ", "cpp": "'ccache', "}
    host = {"system": "linux", "cpu_family": machine, "cpu": machine, "endian": "little"}
    lines = [
        "[binaries]",
        *(f"{name} = [{cache.get(name, '')}'{prefix}{tool}']" for name, tool in tools.items()),
    ]
    lines += ["[host_machine]", *(f"{name} = '{value}'" for name, value in host.items())]
    return "\n".join([*lines, ""])


def emulated(*command: str | Path) -> list[str | Path]:
    """The command, run where any aarch64 program can be started. It needs Linux 6.7."""
    rule = f":aarch64:M::{MAGIC}:{MASK}:{shutil.which('qemu-aarch64-static')}:PF"
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", REGISTER, "sh", rule, *command]


def make_toolchain(folder: Path) -> None:
    (folder / "bin").mkdir(parents=True)
    (folder / "cross.ini").write_text(describe_toolchain(PREFIX, "aarch64"))
    for name, tool in {"cc": "gcc", "c++": "g++"}.items():
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {PREFIX}{tool} -mbranch-protection=standard "$@"\n')
        script.chmod(0o755)


def toolchain() -> Path:
    return cached("aarch64", describe_toolchain(PREFIX, "aarch64"), make_toolchain)


def build() -> Path:
    building.use_installed_tools()
    return building.build(
        "aarch64",
        f"--cross-file={toolchain()}/cross.ini",
        f"-Ddriver_headers={environments.toolkit() / 'include'}",
        f"-Dlibunwind={environments.libunwind('aarch64')}",
        "-Dtests=true",
    )


def run(arguments: list[str]) -> bool:
    folder = build()
    # Debian's libunwind needs liblzma. The tests' programs search the simulator's folder.
    shutil.copy(debian.for_arm("liblzma5", "bookworm") / "liblzma.so.5", folder / "simulator")
    python = environments.from_conda_forge(
        "python-aarch64", "python=3.12", platform="linux-aarch64"
    )
    # Bytecode is portable, and compiling it anew under emulation would slow every start.
    (pure_packages,) = environments.tools().parent.glob("lib/*/site-packages")
    imported = [pure_packages / name for name in PYTESTS_PACKAGES]
    imported += [python / "lib/python3.12", ROOT / "python", ROOT / "tests"]
    environments.compile_bytecode(environments.interpreter("3.12"), *imported)
    environment = os.environ | {
        "PATH": f"{toolchain()}/bin{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(pure_packages),
        "PYTHONDONTWRITEBYTECODE": "1",
        "QEMU_CPU": "max,pauth-impdef=on",  # with branch protection, by a quick algorithm
        "CUDAGUARD_BUILD": str(folder),
    }
    pytest = [python / "bin/python", "-m", "pytest", "-q", "--numprocesses=auto"]
    # The namespace cannot clear other runs' folders.
    pytest.append(f"--basetemp={CACHE}/aarch64-tmp-{digest(ROOT)}")
    selection = ["-m", "not installs and not native", *(arguments or ["tests/driver"])]
    commands = [[folder / "tests/unit/unit_tests", "--gtest_brief=1"], [*pytest, *selection]]
    statuses = [
        subprocess.run(emulated(*c), cwd=ROOT, env=environment).returncode for c in commands
    ]
    return not any(statuses)
