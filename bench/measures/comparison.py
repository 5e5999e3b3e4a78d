"""Measures weft beside another NCCL plugin, the peer, on the stand-ins, and prints Markdown.

First run `make check TESTS=` in the build directory. LD_LIBRARY_PATH chooses libfabric. Times
need two idle cores. A missed target is shown in its row; only a failed run makes the status 1.
docs/performance.md explains the figures.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import counts
import one_sided
import scale
import times
from collectives import collective_rows
from floor import floor_rows
from lockstep import Crowd, Job, Tool
from page import find_section, has_section, replace_section
from plot import plot
from rig import (
    Machine,
    add_directory,
    add_rig_options,
    existing_file,
    peer_plugin,
    positive,
    rig_of,
)
from runs import Runs
from startup import startup_rows
from table import Row, markdown


@dataclass(frozen=True)
class Section:
    title: str
    rows: Callable[[Runs], Iterable[Row]]
    is_timed: bool = False
    other: str = "Peer"
    needs_nccl: bool = False


# Times come first, while the machine is as idle as it was found.
SECTIONS = {
    "speed": Section("Speed, with no delay", lambda runs: times.efa_rows(runs, 0), True),
    "delay": Section("Speed, with a delay of 20 µs", lambda runs: times.efa_rows(runs, 20), True),
    "tcp": Section("The tagged protocol on tcp", times.tcp_rows, True),
    "trips": Section("One-way trips, under a delay of 5 ms", times.trip_rows, True),
    "setup": Section("Connections and registrations", scale.setup_rows, True),
    "startup": Section("Start-up under real NCCL", startup_rows, True, needs_nccl=True),
    "nccl": Section("Real NCCL", collective_rows, True, "Other", needs_nccl=True),
    "floor": Section("The floor", floor_rows, True, "Floor"),
    "instructions": Section("Instructions per message", counts.instruction_rows),
    "device": Section("The device's counters, per message", counts.device_rows),
    "hidden": Section("Atomics, locks and cache lines, at 8 B", counts.hidden_rows),
    "flatness": Section("Instructions per 8 B message, at scale", scale.flatness_rows),
    "signals": Section("One-sided operations, where the CPU publishes", one_sided.mapped_rows),
    "loopback": Section("One-sided operations, where the NIC publishes", one_sided.loopback_rows),
}
PLOT = "plot"


def parse_arguments() -> argparse.Namespace:
    names = [*SECTIONS, PLOT]
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("peer", type=existing_file, help="the other plugin's file")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(names)}")
    add_rig_options(parser, "weft", "bench/floor/libfloor.so")
    add_directory(parser, "--cpunccl", "nccl-check", required=False)
    parser.add_argument(
        "--repeat", type=positive, default=5, metavar="N", help="most runs of each (default: 5)"
    )
    parser.add_argument(
        "--update",
        type=existing_file,
        metavar="PAGE",
        help="also refresh the rows that this page has between <!-- SECTION --> and <!-- end -->",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="where the plot goes (default: PAGE with the ending .svg, or BUILD/performance.svg)",
    )
    options = parser.parse_intermixed_args()

    for name in set(options.sections) - set(names):
        parser.error(f"there is no section '{name}': choose from {', '.join(names)}")
    page = options.update.read_text("utf-8") if options.update else ""
    usual = [n for n in names if not options.update or n == PLOT or has_section(page, n)]
    options.sections = [name for name in names if name in (options.sections or usual)]
    for name, section in SECTIONS.items():
        if section.needs_nccl and name in options.sections and not options.cpunccl:
            parser.error(f"the section {name} needs --cpunccl: give it, or name the other sections")
    try:
        for name in set(options.sections) - {PLOT} if options.update else ():
            find_section(page, name)
    except ValueError as error:
        parser.error(f"{options.update}: {error}")
    options.plot = options.plot or (options.update or options.build / "performance").with_suffix(
        ".svg"
    )
    if not options.plot.parent.is_dir():
        parser.error(f"there is no directory {options.plot.parent} for the plot")
    return options


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = f"{len(os.sched_getaffinity(0))} cores{f' ({model[1]})' if model else ''}"
    return f"Timed on {cores}, from a load average of {os.getloadavg()[0]:.1f}.\n"


def report(name: str, runs: Runs, page: Path | None, machine: str) -> None:
    section, failures = SECTIONS[name], runs.failures
    conditions = f"\n{machine}" if section.is_timed else ""
    table = markdown(section.rows(runs), section.other) + conditions
    print(f"## {section.title}\n\n{table}", flush=True)
    if page and runs.failures == failures:
        try:
            page.write_text(replace_section(page.read_text("utf-8"), name, table), "utf-8")
        except ValueError as error:
            sys.exit(f"compare: {page}: {error}")


def main() -> None:
    options = parse_arguments()
    runs = Runs(rig_of(options), peer_plugin(options.peer), options.cpunccl, options.repeat)
    machine = describe_machine()
    empty_job = Job(Machine(), Crowd(), (), Tool.NONE)
    if not all(runs.attempt(plugin, runs.runner(empty_job)) for plugin in runs.plugins):
        sys.exit("compare: both plugins must run on the software EFA device; check LD_LIBRARY_PATH")
    print("Figures from stand-ins, not hardware: medians, with (max - min) / median in brackets.\n")
    try:
        for name in options.sections:
            if name == PLOT:
                options.plot.write_text(plot(runs))
                print(f"The plot is in {options.plot}.")
            else:
                report(name, runs, options.update, machine)
    finally:
        runs.pool.shutdown(cancel_futures=True)
    if runs.failures:
        sys.exit(f"compare: {runs.failures} runs failed; their tables were not put into any page")


if __name__ == "__main__":
    main()
