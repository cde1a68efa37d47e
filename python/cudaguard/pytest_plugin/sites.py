"""Sites as the plugin prints them."""

import os

from cudaguard._findings import Finding, Frame, shortened

# Tests may move elsewhere, or delete the folder that they moved to.
_START = os.getcwd()


def describe(site: Frame) -> str:
    return str(shortened(site, _START))


def describe_finding(finding: Finding) -> str:
    """It leads with the user's line."""
    what = finding.kind
    if finding.direction:
        what = f"{finding.direction.replace('_', '-')} {what}"
    if finding.user_site is None or finding.user_site == finding.site:
        return f"{what} at {describe(finding.site)}"
    return f"{what} at {describe(finding.user_site)}, inside {describe(finding.site)}"
