"""Tests the code that passes the verdict on all other tests, and picks CI's share of them."""

import os
import subprocess
import sys

import pytest

from harness import tap
from harness.processes import SOURCE, run

pytestmark = pytest.mark.suite("scripts")
NOT_IN_CI = os.environ | {"CI": ""}


def assert_totals(result, totals):
    assert result.stdout.splitlines()[-1] == totals
    assert (result.returncode == 0) == (" 0 failed" in totals)


# The counting of scripts/lint and check-gpu, and the detection of a fall-back to sockets.

SCRIPT = r"""
source "$1/results.sh"
source "$1/route.sh"
begin_results "$2"
prints() { printf '%b\n' "$1"; return "${2:-0}"; }
routes() { over_network weft "$LOGS/nccl" sh -c 'printf "$0" >"$NCCL_DEBUG_FILE"; exit $1' "$@"; }
eval "$3"
true
"""
PASSES, FAILS, BOTH = "1 passed, 0 failed", "0 passed, 1 failed", "1 passed, 1 failed"
SKIPS = r'tap a prints "1..1\nok 1 - x # SKIP why"; skip b why'
SCRIPTS = {
    "tests_of_several_programs_add_up": (
        r'tap a prints "1..1\nok 1 - x\nok 1 - y\nok 2 - z\n1..2"',
        "3 passed, 0 failed",
    ),
    "failed_test_fails_despite_status_0": (r'tap a prints "1..2\nok 1 - x\nnot ok 2 - y"', BOTH),
    "bad_status_fails_despite_passed_tests": (r'tap a prints "1..1\nok 1 - x" 1', BOTH),
    "unfinished_plan_fails": (r'tap a prints "1..2\nok 1 - x"', BOTH),
    "missing_plan_fails": ('tap a prints "ok 1 - x"', BOTH),
    "silent_program_fails": ("tap a true", FAILS),
    "skip_is_no_pass": (
        SKIPS + '; tap c prints "1..0 # SKIP why"',
        "0 passed, 0 failed, 3 skipped",
    ),
    "skip_fails_in_ci": (f"CI=true; {SKIPS}", "0 passed, 2 failed"),
    "step_follows_its_status": ("step a true; step b false", BOTH),
    "early_exit_fails": ("step a true; exit 3", BOTH),
    "killed_script_fails": ("step a true; kill $$", BOTH),
    "route_through_weft_passes": (r'step a routes "via NET/weft/0/GDRDMA\n" 0', PASSES),
    "fall_back_to_sockets_fails": (r'step a routes "via NET/weft/0\nvia NET/Socket/0\n" 0', FAILS),
    "run_without_a_connection_fails": (r'step a routes "Init COMPLETE\n" 0', FAILS),
    "failed_run_through_weft_fails": (r'step a routes "via NET/weft/0\n" 1', FAILS),
}


@pytest.mark.parametrize("code, totals", SCRIPTS.values(), ids=SCRIPTS)
def test_script_ends_with_its_totals(tmp_path, code, totals):
    command = ["bash", "-c", SCRIPT, "script", SOURCE / "scripts/lib", tmp_path / "logs", code]
    assert_totals(run(*command, env=NOT_IN_CI), totals)


# The reading of the C programs' reports.


@pytest.mark.parametrize(
    "status, output, outcome",
    [
        (0, "1..2\nok 1 - x\nnot ok 2 - y", pytest.fail),
        (1, "1..1\nok 1 - x", pytest.fail),
        (0, "1..2\nok 1 - x", pytest.fail),
        (0, "ok 1 - x", pytest.fail),
        (0, "", pytest.fail),
        (1, "1..2\nok 1 - x # SKIP why\nnot ok 2 - y", pytest.fail),
        (0, "1..2\nok 1 - x\nok 2 - y # SKIP why", pytest.skip),
    ],
    ids=["failure", "status", "cut_short", "no_plan", "silence", "skip_and_failure", "skip"],
)
def test_flawed_report_is_no_pass(status, output, outcome):
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        tap.check_all(subprocess.CompletedProcess([], status, output))
    assert raised.type is outcome.Exception


# The plugins of pytest.

SAMPLE = """
import pytest
pytestmark = pytest.mark.suite("unit")

@pytest.mark.repeat("a case", keep=1)
@pytest.mark.parametrize("configuration", "abc")
def test_repeated(configuration): pass

def test_skipped(): pytest.skip("why")

@pytest.fixture
def broken(): raise OSError

@pytest.mark.suite("deb")
def test_only_when_named(broken): pass
"""


@pytest.mark.parametrize(
    "option, ci, totals",
    [
        ("--full", "", "3 passed, 0 failed, 1 skipped"),
        ("--full", "true", "3 passed, 1 failed"),
        ("--share=1", "", "1 passed, 0 failed, 1 skipped"),
        ("--suite=deb", "", "0 passed, 1 failed"),
    ],
    ids=["skip_is_no_pass", "skip_fails_in_ci", "share_keeps_each_case", "broken_fixture_fails"],
)
def test_pytest_ends_with_its_totals(tmp_path, option, ci, totals):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    command = [sys.executable, "-m", "pytest", "-c", SOURCE / "pyproject.toml", tmp_path, option]
    assert_totals(run(*command, "-p", "no:cacheprovider", env=os.environ | {"CI": ci}), totals)
