"""Makes a test of each case of the C programs, in each build and configuration that has it."""

import functools
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

import pytest

from harness.batches import Batch
from harness.configurations import SWEEP
from harness.processes import SOURCE
from harness.selection import is_wanted


@dataclass(frozen=True)
class Row:
    suite: str
    program: str
    configurations: str = "alone"
    build: str = "main"
    share: int | None = None  # CI runs each case in so many of the configurations that have it
    only: str = ""  # a pattern for the names of the cases

    def batches(self):
        is_long = self.suite == "outages_long" and self.build == "main"
        return [Batch(self.program, c, self.build, is_long) for c in self.configurations.split()]


EVERY_MACHINE = "tcp-write tcp-tagged p5 p5en p6 p4d p5-tagged cxi efa-full"
BOTH_PROVIDERS = "tcp-write tcp-tagged p5 p4d"
TWO_DEVICES = "tcp-write tcp-tagged p5-two-gpus p4d"
ONE_SIDED = "p5 p5-failover p5en p5en-failover p6 p6-failover efa-full tcp-write"
EVERY_SWEEP = " ".join(SWEEP)
THREADED_FAULTS = "^(storms_of|forking_in|exit_with|release_that_over|late_message|failed_handsh)"
THREADED_GROUPS = "^(threads_|abort_flag|target_that_makes|nothing_lands|group_outlives_the)"

PLAN = (
    Row("unit", "unit"),
    Row("contract", "contract", EVERY_MACHINE),
    Row("contract", "cxi", "cxi"),
    Row("faults", "faults", TWO_DEVICES),
    Row("outages", "outages", BOTH_PROVIDERS),
    Row("onesided", "onesided", ONE_SIDED, share=2),
    Row("onesided", "onesided", "tcp-tagged p4d", only="^no_table_is_offered"),
    Row("sweep", "sweep", EVERY_SWEEP),
    Row("simulation", "simulation"),
    Row("dropin", "dropin", "tcp-write p5 p4d"),
    Row("cli", "stats", "tcp-write p5"),
    Row("asan", "unit", build="asan"),
    Row("asan", "contract", BOTH_PROVIDERS, "asan", share=1),
    Row("asan", "faults", TWO_DEVICES, "asan", share=1),
    Row("asan", "onesided", "p5 p5en-failover tcp-write", "asan", share=1),
    Row("asan", "cxi", "cxi", "asan"),
    Row("asan", "sweep", EVERY_SWEEP, "asan", share=1),
    Row("asan", "simulation", build="asan"),
    Row("tsan", "unit", build="tsan"),
    Row("tsan", "contract", "tcp-write tcp-tagged p5en p4d", "tsan", share=1),
    Row("tsan", "cxi", "cxi", "tsan"),
    Row("tsan", "faults", "tcp-write p5-two-gpus", "tsan", share=1, only=THREADED_FAULTS),
    Row("tsan", "onesided", "p5en p5en-failover tcp-write", "tsan", share=1, only=THREADED_GROUPS),
    Row("outages_long", "outages", "tcp-write p5en"),
    Row("outages_long", "outages", "p5", "asan"),
)


def parameters(config, row, batch):
    suite = pytest.mark.suite(row.suite)
    try:
        names = [name for name in batch.cases(config) if re.search(row.only, name)]
    except (pytest.skip.Exception, pytest.fail.Exception):
        # This test meets the same obstacle and reports it, and the other batches still run.
        return [pytest.param(batch, None, id=str(batch), marks=suite)]
    assert names, f"no case of {batch} matches {row.only}"

    def marks(name):
        case = f"{row.build} {row.program} {name}"
        return [suite, pytest.mark.repeat(case, keep=row.share)] if row.share else [suite]

    return [pytest.param(batch, name, id=f"{batch}/{name}", marks=marks(name)) for name in names]


def pytest_generate_tests(metafunc):
    """Only a program that has been built can list its cases, so this builds the wanted ones."""
    if metafunc.function is not test_case:
        return
    rows = [row for row in PLAN if is_wanted(metafunc.config, row.suite)]
    # The rows take turns, so that cases that sleep run beside cases that compute.
    turns = itertools.zip_longest(*([(row, batch) for batch in row.batches()] for row in rows))
    batches = filter(None, itertools.chain(*turns))
    cases = [case for pair in batches for case in parameters(metafunc.config, *pair)]
    metafunc.parametrize("batch, name", cases)


@functools.cache
def selected_cases(session):
    names = defaultdict(list)
    for item in session.items:
        if item.function is test_case:
            names[item.callspec.params["batch"]].append(item.callspec.params["name"])
    return names


# With no row wanted, pytest leaves a placeholder. This mark keeps it out of the other suites.
@pytest.mark.suite("unit")
def test_case(request, batch, name):
    assert name in batch.cases(request.config)
    batch.check(request.config, selected_cases(request.session)[batch], name)


@pytest.mark.parametrize("program", sorted({row.program for row in PLAN}))
def test_every_case_has_a_configuration(pytestconfig, program):
    """A program leaves out a case whose needs are not met, and that is not even a skip."""
    sources = "".join(file.read_text() for file in SOURCE.glob(f"tests/{program}/**/*.c"))
    cases = re.findall(r"^(?:TEST_CASE|UNIT_TEST)\((\w+)([^)]*)\)", sources, re.MULTILINE)
    written = {name for name, needs in cases if "WITH_TIME" not in needs}
    planned = {
        name
        for row in PLAN
        if (row.program, row.build) == (program, "main") and row.suite != "outages_long"
        for batch in row.batches()
        for name in batch.cases(pytestconfig)
        if re.search(row.only, name)
    }
    assert planned and not written - planned


@pytest.mark.parametrize(
    "build_name",
    [
        pytest.param("main", marks=pytest.mark.suite("sweep")),
        pytest.param("asan", marks=[pytest.mark.suite("asan"), pytest.mark.repeat("", keep=0)]),
    ],
)
def test_every_libfabric_call_has_failed_in_some_sweep(pytestconfig, build_name):
    """A call that weft begins to make must get a hook, and a scenario that reaches it."""
    infallible = {"fi_freeinfo", "fi_mr_desc", "fi_mr_key", "fi_strerror", "fi_version"}
    sources = "".join(file.read_text() for file in SOURCE.glob("src/**/*.[ch]"))
    made = set(re.findall(r"\b(fi_[a-z_]+)\(", sources)) - infallible
    failed = set()
    for configuration in SWEEP:
        batch = Batch("sweep", configuration, build_name)
        _, output = batch.run(pytestconfig, batch.cases(pytestconfig))
        failed.update(*map(str.split, re.findall(r"calls failed:(.*)", output)))
    assert made and not made - failed
