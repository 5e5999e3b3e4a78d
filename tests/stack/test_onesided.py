"""NCCL's device API and its put and signal calls through weft, with a thread playing the GPU."""

import re
from dataclasses import replace

import pytest
from jobs import COMPAT, Stack
from onesided_cases import (
    COUNTDOWN,
    DROPPING_ERRORS,
    FAILURES,
    RANKS,
    TABLES,
    WITH_HOST_CALLS,
    blamed,
    cases_for,
    exchanges,
    left_nothing_open,
    refused,
    script,
    took_table,
    working,
)

from harness.fixtures import Nccl
from harness.provide import build_directory, provide, sanitizer_runtime

pytestmark = pytest.mark.suite("onesided")

NEWEST = list(TABLES)[-1]
BEYOND_SHARE = pytest.mark.repeat("", keep=0)
# What a run that names no suite includes, beside those that the tests below mark.
SHARE = {
    "2.28.9": ("p5-by-loopback", "p5-abort-under-traffic"),
    "2.29.7": ("p5-by-loopback",),
    "2.30.7": ("p5-by-loopback", "p5-fail-write-on-host", "p5-switched-off"),
    "2.31.2": ("p5-two-proxy-threads", "p5-kill-sender-on-device"),
    "2.32.7": ("p5-mixed-ways", "p5-failover-nic-dies"),
}


def shared_if(is_shared, *values, **options):
    return pytest.param(*values, marks=() if is_shared else BEYOND_SHARE, **options)


def runs():
    for release in TABLES:
        cases = {case.name: case for case in cases_for(release)}
        shared = SHARE.get(release, ())
        assert set(shared) <= set(cases)
        for name, case in cases.items():
            yield shared_if(name in shared, release, case, id=f"{release}-{name}")


@pytest.fixture
def stack_on(pytestconfig, cpunccl, tmp_path):
    def stack(release, built_against=None, build="main"):
        libraries = provide("onesided", release)
        provide("onesided", built_against or release)
        number = tuple(map(int, release.split(".")))[:2]
        nccl = Nccl(cpunccl, libraries, number, f"onesided-check-{built_against or release}")
        directory = build_directory(pytestconfig, build)
        return Stack(pytestconfig, directory, nccl, tmp_path, sanitizer_runtime(build))

    return stack


@pytest.mark.parametrize("release, case", list(runs()))
def test_case(stack_on, release, case):
    stack_on(release).check(case)


@pytest.mark.parametrize(
    "steps, complaint",
    [
        ("device:1,flaw:early,exchange:1:8", "wrong bytes when a signal showed"),
        *(
            pytest.param(*flaw, marks=BEYOND_SHARE)
            for flaw in (
                ("device:1,flaw:twice,exchange:1:8", "wrong signal"),
                ("device:1,flaw:short,exchange:1:8", "wrong bytes when a signal showed"),
                ("device:1,flaw:long,exchange:1:8", "stray bytes"),
                ("flaw:short,host:1:8", "wrong bytes when a signal showed"),
                ("flaw:long,host:1:8", "stray bytes"),
            )
        ),
    ],
    ids=lambda text: text.replace(" ", "-"),
)
def test_checker_notices_a_flaw(stack_on, steps, complaint):
    status, found = stack_on(NEWEST).run(script("flaw", f"windows:A,{steps}"))
    assert status == 1
    assert f"rank 1: {complaint}" in found.output


@BEYOND_SHARE
@pytest.mark.parametrize("release", ["2.30.7", NEWEST])
def test_kernel_built_for_an_older_release(stack_on, release):
    """Such a kernel resets an indexed signal by storing 0, which the newer releases' do not."""
    case = working("older-kernel", exchanges("2.30.4"), took_table(release))
    stack_on(release, built_against="2.30.4").check(case)


@BEYOND_SHARE
@pytest.mark.parametrize("release", ["2.28.9", "2.30.4", NEWEST])
@pytest.mark.parametrize("name", ["p5-by-loopback", "p5-abort-under-traffic"])
def test_under_asan(stack_on, release, name):
    (case,) = (case for case in cases_for(release) if case.name == name)
    stack_on(release, build="asan").check(case)


@pytest.mark.parametrize(
    "release, failure",
    [
        shared_if((release, failure) == ("2.29.7", "fail-write"), release, failure)
        for release in DROPPING_ERRORS + WITH_HOST_CALLS
        for failure in ("fail-write", "kill-sender")
    ],
)
def test_error_that_nccl_drops_ends_a_rank_that_only_waits(stack_on, release, failure):
    """For the host calls NCCL asks for errors only if it has a device communicator of its own."""
    culprit, survivors = FAILURES[failure]
    steps = "device:2,{}:device" if release in DROPPING_ERRORS else "host:1:2,{}:host"
    case = script(
        "dropped",
        f"windows:A,{steps.format(failure)}",
        # The first rank to end stops the run. If all survive, that must be the last, which waits.
        options="-s WEFT_ABORT_TIMEOUT=3",
        settings={"NCCL_SYM_GIN_KERNELS_ENABLE": "0"}
        | ({"WEFT_ABORT_TIMEOUT": "3"} if survivors < RANKS else {}),
    )
    status, found = stack_on(release).run(case)
    assert status == 1
    assert "this process ends (WEFT_EXIT_ON_ERROR): NCCL has dropped" in found.output
    assert all(COUNTDOWN in log for log in found.logs[:survivors])
    assert not list(blamed(culprit)(found))


@pytest.mark.parametrize("release", [shared_if(release == NEWEST, release) for release in TABLES])
def test_job_without_a_window_pays_nothing(stack_on, release):
    def holdings(steps, **settings):
        # A thread that NCCL used for connecting may still be ending.
        case = script("holdings", f"pause:1,{steps}", settings=settings)
        status, found = stack_on(release).run(case)
        assert status == 0
        return re.findall(r"rank 1 holds (.*)", found.output)

    (hidden,) = holdings("holdings,destroy:A", WEFT_RMA="0")
    offered, used = holdings("holdings,windows:A,device:1,holdings,close,destroy:A")
    assert hidden == offered != used


@BEYOND_SHARE
@pytest.mark.parametrize(
    "release, name", list(zip(TABLES, 2 * ["ofi", "aws-ofi", None], strict=True))
)
def test_compatibility_name(stack_on, release, name):
    settings = {"NCCL_NET_PLUGIN": name} if name else {}
    case = working("compatible", exchanges(release, rounds=1), settings=settings)
    status, found = stack_on(release).run(replace(case, libraries=(COMPAT,)))
    assert status == 0
    assert set(found.find(r"Using network (\S+)")) == {"Libfabric"}
    assert not [*took_table(release)(found), *left_nothing_open(found)]


@BEYOND_SHARE
@pytest.mark.parametrize("release", TABLES)
def test_job_on_sockets_is_refused_and_opens_nothing(stack_on, release):
    case = refused("sockets", settings={"NCCL_NET": "Socket"})
    status, found = stack_on(release).run(
        replace(case, machine=replace(case.machine, gpu_direct=False))
    )
    assert status == 0
    assert set(found.find(r"Using network (\S+)")) == {"Socket"}
    assert not found.find(r"WARN (NET/weft.*)")
    assert not any(nic["sends"] or nic["writes"] for nic in found.counters.values())
