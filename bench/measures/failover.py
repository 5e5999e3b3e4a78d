"""Times the detection of faults and the recovery, and counts what WEFT_FAILOVER=1 costs.

It runs on the software EFA device, and prints Markdown. LD_LIBRARY_PATH chooses libfabric.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import counts
import lockstep
from lockstep import Crowd, Job, Reading, Tool
from rig import Machine, MeasurementError, Rig, add_rig_options, positive, rig_of
from scale import kibibytes

FOUR_RAILS = Machine(4)
RAIL_FAULTS = {
    "The sender's NIC fails each request at once": "completion:host=0:nic=1",
    "The receiver's link goes down": "down:host=1:nic=1",
    "The same, on the first rail": "down:host=1:nic=0",
    "The sender's NIC hangs": "hang:host=0:nic=1",
    "Both NICs of the first rail hang": "hang:host=0:nic=0,hang:host=1:nic=0",
}
DEATHS = {
    "The sender is killed while the receiver waits": "",
    "Its machine goes too": "down:host=1",
}
CLOSINGS = {
    "The peer is killed": "",
    "Its machine goes too": "down:host=1",
}
MESSAGES = {
    "8 B, 8 in flight": counts.SMALL,
    "8 B, one at a time": counts.SINGLE,
    "512 KiB, 8 in flight": counts.LARGE,
}


def table(header: Sequence[str], rows: Iterator[Sequence[str]]) -> None:
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join([*row, *[""] * (len(header) - len(row))]), "|", flush=True)
    print()


def time_rows(rig: Rig, repeat: int, **kinds: dict[str, str]) -> Iterator[Sequence[str]]:
    settings = FOUR_RAILS.settings(rig.weft) | {"TEST_PLUGIN": str(rig.weft.file)}
    for kind, faults in kinds.items():
        for name, rules in faults.items():
            command = [str(rig.build / "bench/outage"), kind, rules]
            runs = [rig.run(FOUR_RAILS, settings, command).split() for _ in range(repeat)]
            columns = [[int(ms) / 1000 for ms in column] for column in zip(*runs, strict=True)]
            yield [name, *(f"{statistics.median(c):.2f} ({max(c):.2f})" for c in columns)]


def cost_rows(rig: Rig) -> Iterator[Sequence[str]]:
    def off_and_on(job: Job) -> list[lockstep.Outcome]:
        return [
            lockstep.run(rig, rig.weft, replace(job, machine=replace(job.machine, failover=on)))
            for on in (False, True)
        ]

    outcomes = off_and_on(Job(FOUR_RAILS, Crowd(), (*MESSAGES.values(), counts.IDLE)))
    for name, phase in (*MESSAGES.items(), ("a `test` that finds nothing", counts.IDLE)):
        figures = [Reading.instructions(each.readings[phase]) for each in outcomes]
        yield [f"Instructions: {name}", *(f"{figure:,.0f}" for figure in figures)]
    for name, phase in MESSAGES.items():
        figures = [Reading.work_requests(each.readings[phase]) for each in outcomes]
        yield [f"Work requests: {name}", *(f"{figure:.2f}" for figure in figures)]
    for name, crowd, count in (
        ("connection end", Crowd(connections=1000), 1000),
        ("communicator with a connection", Crowd(communicators=8), 8),
    ):
        outcomes = off_and_on(Job(FOUR_RAILS, crowd, (), Tool.NONE))
        yield [f"KiB for each {name}", *(f"{kibibytes(each, count):,.1f}" for each in outcomes)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/failover", description=__doc__)
    add_rig_options(parser, "bench/outage")
    parser.add_argument("--repeat", type=positive, default=5, help="runs of each time (5)")
    parser.add_argument("--only", choices=("times", "costs"), help="print just this table")
    options = parser.parse_args()
    rig = rig_of(options)
    try:
        if options.only != "costs":
            header = ("Seconds: median (worst)", "Reported after", "Longest pause", "Back after")
            table(header, time_rows(rig, options.repeat, rail=RAIL_FAULTS, death=DEATHS))
            header_of_closing = ("Seconds: median (worst)", "Closing 8 communicators")
            table(header_of_closing, time_rows(rig, options.repeat, close=CLOSINGS))
        if options.only != "times":
            table(("On 4 rails", "Failover off", "On"), cost_rows(rig))
    except MeasurementError as error:
        print(f"bench/failover: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
