"""Asks cuGetProcAddress for the given symbols at every version. Prints which symbol each answer is,
and which symbols lie in the guard."""

import ctypes
import re
import sys

from driver import address_of, ask, c_int, c_void_p, cu, look_up, ok, process, show


def is_wrapped(address):
    info = (ctypes.c_char_p * 4)()
    process.dladdr(c_void_p(address), info)
    return b"libguard" in info[0]


if "--started" in sys.argv:
    ok(cu.cuInit(0))
addresses = {name: address_of(getattr(cu, name)) for name in sys.argv[1:] if hasattr(cu, name)}
symbols = {address: symbol for symbol, address in addresses.items()}
newest = ask(cu.cuDriverGetVersion, type=c_int).value
versions = [major * 1000 + minor * 10 for major in range(2, 14) for minor in range(9)]
answers = [
    symbols.get(address, f"unknown: {name}")
    for name in sorted({re.sub(r"(_v\d)?(_pt\w\w)?$", "", symbol) for symbol in addresses})
    for version in versions
    for flags in (0, 1, 2)
    if version <= newest and (address := look_up(name, version, flags))
]
show({"answers": answers, "wrapped": [name for name, at in addresses.items() if is_wrapped(at)]})
