"""Sites as the plugin prints them."""

import os

from cudaguard._findings import Frame, shortened

# Tests may move elsewhere, or delete the folder that they moved to.
_START = os.getcwd()


def describe(site: Frame) -> str:
    return str(shortened(site, _START))
