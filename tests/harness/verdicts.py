"""Makes a skip a failure in CI, and ends the output with the totals."""

import os

import pytest


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr[-1]}"
    return report


def pytest_unconfigure(config):
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if not terminal or not terminal.stats or config.option.collectonly:
        return
    passed, failed, errors, skipped = (
        len(terminal.stats.get(kind, ())) for kind in ("passed", "failed", "error", "skipped")
    )
    totals = f"{passed} passed, {failed + errors} failed"
    terminal.write_line(totals + (f", {skipped} skipped" if skipped else ""))
