"""Sites as the plugin prints them."""

import dataclasses
import os

from cudaguard import Frame

# Tests may move elsewhere, or delete the folder that they moved to.
_START = os.path.join(os.getcwd(), "")


def _short(path: str | None) -> str | None:
    return path and path.rpartition("/site-packages/")[2].removeprefix(_START)


def describe(site: Frame) -> str:
    """With paths relative to their package's folder, or to where pytest started."""
    return str(dataclasses.replace(site, file=_short(site.file), module=_short(site.module)))
