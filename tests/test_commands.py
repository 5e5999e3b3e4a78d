"""Runs the project's commands that judge for themselves."""

import re
import shlex
import sys

import pytest

from harness import tap
from harness.processes import ON_LOOPBACK, SOURCE, environment, run, succeed
from harness.provide import provide


@pytest.mark.suite("fuzz")
def test_no_forged_input_does_harm():
    provide("packages", "clang-14", "libclang-rt-14-dev")
    env = environment() | {"LIBFABRIC_DIR": provide("libfabric", "headers")}
    tap.check_all(run(SOURCE / "tests/simulation/fuzz", env=env))


@pytest.mark.suite("budget")
def test_counts_stay_within_their_budgets(build, softefa):
    provide("valgrind")
    command = [SOURCE / "bench/budget", "--build", build, "--softefa", softefa]
    tap.check_all(run(*command, env=environment(provide("libfabric", "new"))))


@pytest.mark.suite("rigs")
@pytest.mark.parametrize("rig", ["softefa", "cpunccl"])
def test_rig_passes_its_self_test(rig):
    provide("rig", rig, "all", *["selftest"] * (rig == "softefa"))
    libfabric = provide("libfabric", "new") if rig == "softefa" else ""
    make = shlex.split(provide("rig-command", rig))
    tap.check_all(run(*make, "check", env=environment(libfabric)))


@pytest.mark.suite("demo")
def test_demo():
    succeed(SOURCE / "scripts/demo")


@pytest.mark.suite("outages_long")
def test_demo_of_failover():
    succeed(SOURCE / "scripts/demo", "failover")


@pytest.mark.suite("scripts")
def test_bench_compare_rewrites_the_tables_of_its_page():
    succeed(sys.executable, "-m", "doctest", SOURCE / "bench/measures/page.py")


@pytest.mark.suite("hwloc")
def test_hwloc_plugins_load_but_discover_nothing(build):
    """They bring a second XML parser, and components that start the GPU's runtimes."""
    provide("packages", "libhwloc-plugins")
    verbose = {"HWLOC_PLUGINS_VERBOSE": "1", "HWLOC_COMPONENTS_VERBOSE": "1"}
    log = succeed(build / "weft", "info", env=environment() | ON_LOOPBACK | verbose)
    assert "hwloc_xml_libxml' ready" in log and "Final list of enabled" in log
    assert not re.search(r"Final list of enabled.*[ ,](pci|gl|opencl)\(", log)
