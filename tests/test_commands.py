"""Runs the project's commands that judge for themselves."""

import re
import shlex
import sys
from xml.etree import ElementTree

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


@pytest.mark.suite("budget")
def test_bench_wire_fills_its_tables_and_draws_its_plot(build, softefa, tmp_path):
    """weft stands in for the peer. No time is judged, so the network need hardly be slowed."""
    plot = tmp_path / "wire.svg"
    command = [SOURCE / "bench/wire", build / "libnccl-net-weft.so", "table", "failover", "sweep"]
    command += ["--build", build, "--softefa", softefa, "--slowdown=10", "--plot", plot]
    command += ["-k", "groups of 4|^Incast of 1|^(8|100) B, depth 1, receive first; p5, 4"]
    output = succeed(*command, env=environment(provide("libfabric", "new")))

    two_figures = r" \| \d[^|]* \| \d[^|]* \|"
    for row in ("groups of 4; p5en, 2 rails", "sends taken at once", "4 hosts; p5, 4 rails"):
        assert len(re.findall(row + two_figures, output)) == 2
    assert "| p5, 4 rails, receive first | 2 |" in output
    curves = ElementTree.parse(plot).findall(".//{*}g[@transform]/{*}polyline")
    assert [len(curve.get("points").split()) for curve in curves] == [2, 2, 2]


@pytest.mark.suite("budget")
def test_bench_wire_times_puts(build, softefa):
    """Each pattern and kind of signal once. The stopwatch checks every payload."""
    command = [SOURCE / "bench/wire", "puts", "--build", build, "--softefa", softefa]
    command += ["--slowdown=10", "-k", "4 ranks, by loopback|an indexed signal;|Put of 1 MiB"]
    output = succeed(*command, env=environment(provide("libfabric", "new")))
    rows = re.findall(r"(?m)^\| (Dispatch|Round trip|Put of) [^|]* \| \d", output)
    assert rows == ["Dispatch", "Round trip", "Put of"]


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
    shared = {"LD_PRELOAD": "libhwloc.so.15"}  # They load only into a global copy, as MPI's is.
    log = succeed(build / "weft", "info", env=environment() | ON_LOOPBACK | verbose | shared)
    assert "hwloc_xml_libxml' ready" in log and "Final list of enabled" in log
    assert not re.search(r"Final list of enabled.*[ ,](pci|gl|opencl)\(", log)
