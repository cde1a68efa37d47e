"""Sites as the plugin prints them."""

import dataclasses
import os

from cudaguard import Frame

# Tests may move elsewhere, or delete the folder that they moved to.
_START = os.path.join(os.getcwd(), "")


def describe(site: Frame) -> str:
    """With a file under the folder that pytest started in made relative, as pytest does."""
    return str(dataclasses.replace(site, file=site.file and site.file.removeprefix(_START)))
