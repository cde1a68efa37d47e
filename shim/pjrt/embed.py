"""Writes a text file as a C++ string literal: embed.py SOURCE OUTPUT."""

import sys
from pathlib import Path

source, output = map(Path, sys.argv[1:])
output.write_text(f'R"embedded({source.read_text()})embedded"\n')
