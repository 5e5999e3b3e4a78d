"""Reads the Test Anything Protocol, in which the C programs and the rigs report."""

import re
from dataclasses import dataclass

import pytest

RESULT = re.compile(r"(ok|not ok) \d+ - (.*?)(?: # SKIP (.*))?")


@dataclass
class Verdict:
    name: str
    passed: bool
    skip_reason: str | None
    comments: str = ""

    def check(self):
        if not self.passed:
            pytest.fail(f"{self.name}\n{self.comments}", pytrace=False)
        if self.skip_reason is not None:
            pytest.skip(f"{self.name}: {self.skip_reason}")


def parse(output):
    verdicts = []
    for line in output.splitlines():
        if result := RESULT.fullmatch(line):
            verdicts.append(Verdict(result[2], result[1] == "ok", result[3]))
        elif verdicts:
            verdicts[-1].comments += f"{line}\n"
    return verdicts


def check_ending(status, output, verdicts):
    """A program may also fail outside its cases: it stops early, or a sanitizer objects at exit."""
    planned = sum(map(int, re.findall(r"(?m)^1\.\.(\d+)$", output)))
    if not 0 < planned == len(verdicts):
        count = f"it planned {planned} cases, and ended after {len(verdicts)} with status {status}"
        pytest.fail(f"{count}:\n{output}", pytrace=False)
    if status and all(verdict.passed for verdict in verdicts):
        pytest.fail(f"it ended with status {status}:\n{output}", pytrace=False)


def check_all(result):
    """For a command whose cases cannot be selected, and so count as one test."""
    verdicts = parse(result.stdout)
    check_ending(result.returncode, result.stdout, verdicts)
    for verdict in sorted(verdicts, key=lambda verdict: verdict.passed):
        verdict.check()
