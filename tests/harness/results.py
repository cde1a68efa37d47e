"""A pytest plugin that appends each result to a file at once, so that a killed run keeps them."""

import json
from pathlib import Path


class Results:
    def __init__(self, path: Path, driver: str):
        self.path, self.driver = path, driver

    def write(self, test, outcome, **details):
        with self.path.open("a") as file:
            line = {"test": test, "outcome": outcome, "driver": self.driver, **details}
            file.write(json.dumps(line) + "\n")

    def pytest_runtest_logstart(self, nodeid):
        self.write(nodeid, "started")

    def pytest_collectreport(self, report):
        if report.failed:
            self.write(report.nodeid, "failed", reason=report.longreprtext)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            starts = sum(name == "process_start" for name, _ in report.user_properties)
            reason = {} if report.passed else {"reason": report.longreprtext}
            seconds = round(report.duration, 1)
            self.write(report.nodeid, report.outcome, seconds=seconds, starts=starts, **reason)
