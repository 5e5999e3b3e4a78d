"""Checked collectives of real NCCL through weft: which cases run in which suite."""

import os
from fnmatch import fnmatch

import pytest
from cases import all_cases
from jobs import RELEASES, Stack
from order_cases import order_cases
from outage_cases import outage_cases
from profiler_cases import profiler_cases
from topology_cases import topology_cases, whole_machine_cases
from tuner_cases import tuner_cases

from harness.provide import build_directory, provide, sanitizer_runtime

IS_LONG = os.environ.get("TEST_LONG") == "1"
NEWEST_RELEASES = RELEASES[-2:]


def stack_cases(has_cuda):
    cases = all_cases(has_cuda) + tuner_cases() + outage_cases(exhaustive=False)
    return cases + topology_cases(has_cuda) + profiler_cases() + order_cases()


def named(cases, *patterns):
    for pattern in patterns:
        assert any(fnmatch(case.name, pattern) for case in cases), f"no case matches {pattern}"
    return [case for case in cases if any(fnmatch(case.name, pattern) for pattern in patterns)]


def on_machines_nccl(cases):
    return [pytest.param(None, case, id=case.name) for case in cases]


def on_release(release, cases):
    number = tuple(map(int, release.split(".")))
    cases = [case for case in cases if number >= case.oldest_nccl]
    return [pytest.param(release, case, id=f"{release}-{case.name}") for case in cases]


def release_runs(cases):
    for release in RELEASES:
        if IS_LONG:
            yield from on_release(release, cases)
            continue
        yield from on_release(release, named(cases, "p5-registered-buffers"))
        if release in NEWEST_RELEASES:
            more = ("tcp-write-sweep-4-ranks", "p5-only-LL", "p5-grouped-receives", "p4d-abort")
            yield from on_release(release, named(cases, *more))


def order_runs():
    cases = order_cases() if IS_LONG else named(order_cases(), "*-abort-*", "*-sharing")
    return [run for release in RELEASES for run in on_release(release, cases)]


def pytest_generate_tests(metafunc):
    has_cuda = bool(metafunc.config.option.cuda_libfabric)
    cases = stack_cases(has_cuda)
    runs = {
        test_stack: on_machines_nccl(cases),
        test_release: list(release_runs(cases)),
        test_order_under_asan: order_runs(),
        test_long_outage: on_machines_nccl(outage_cases(exhaustive=True)),
        test_whole_machine: on_machines_nccl(whole_machine_cases(has_cuda)),
        test_with_hwloc_plugins: on_machines_nccl(named(cases, "tcp-write-init", "p5-init")),
    }
    metafunc.parametrize("nccl, case", runs[metafunc.function], indirect=["nccl"])


@pytest.fixture
def stack(pytestconfig, build, nccl, tmp_path):
    return Stack(pytestconfig, build, nccl, tmp_path)


@pytest.mark.suite("orders")
def test_order_under_asan(pytestconfig, nccl, case, tmp_path):
    build = build_directory(pytestconfig, "asan")
    Stack(pytestconfig, build, nccl, tmp_path, sanitizer_runtime("asan")).check(case)


@pytest.mark.suite("releases")
def test_release(stack, case):
    stack.check(case)


@pytest.mark.suite("stack")
def test_stack(stack, case):
    stack.check(case)


@pytest.mark.suite("outages_long")
def test_long_outage(stack, case):
    stack.check(case)


@pytest.mark.suite("machines")
def test_whole_machine(stack, case):
    stack.check(case)


@pytest.mark.suite("hwloc")
def test_with_hwloc_plugins(stack, case):
    provide("packages", "libhwloc-plugins")
    stack.check(case)
