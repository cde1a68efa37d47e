"""`cudaguard path`: where the installed files are."""

import argparse
from pathlib import Path
from typing import Any

from cudaguard.commands import installation

FOLDERS = {
    "include": ("include", "the folder for a compiler's -I"),
    "cmake": ("share/cmake/cudaguard", "the folder for CMake's cudaguard_DIR"),
    "pkgconfig": ("share/pkgconfig", "the folder for PKG_CONFIG_PATH"),
}


def add_to(commands: Any) -> None:
    parser = commands.add_parser("path", help="print the path of libguard.so, or of its headers")
    choices = parser.add_mutually_exclusive_group()
    for name, (folder, meaning) in FOLDERS.items():
        choices.add_argument(
            f"--{name}", dest="folder", action="store_const", const=folder, help=meaning
        )
    parser.set_defaults(act=print_path)


def print_path(options: argparse.Namespace) -> int:
    package = Path(__file__).parents[1]
    print(package / options.folder if options.folder else installation.preloadable_library())
    return 0
