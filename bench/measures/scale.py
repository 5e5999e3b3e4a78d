"""What many connections, regions, communicators and threads cost."""

from collections.abc import Iterator

from lockstep import ENDS, Crowd, Job, Outcome, Phase, Reading, Tool
from rig import Machine
from runs import Runs
from table import Row, Target, at_most, counted

# Each batch goes to another connection or region.
ROAMING = Phase(repeats=256)
REGISTRATION = Phase("register-again", depth=1, repeats=10_000)


def crowded(crowd: Crowd) -> Job:
    return Job(Machine(), crowd, (ROAMING,), runs=1)


def flatness_rows(runs: Runs) -> Iterator[Row]:
    alone = crowded(Crowd())
    jobs = {
        "10,000 connections and regions": crowded(Crowd(connections=10_000)),
        "10,000 regions on one connection": crowded(Crowd(regions=10_000)),
        "500 communicators": crowded(Crowd(communicators=500)),
        "4 threads, each with a communicator": crowded(Crowd(threads=4)),
    }
    runs.start([*jobs.values(), alone], runs.plugins)
    for name, job in jobs.items():
        ours, theirs = (
            [
                100 * (many / one - 1)
                for many in runs.counts(plugin, job, ROAMING, Reading.instructions)
                for one in runs.counts(plugin, alone, ROAMING, Reading.instructions)
            ]
            for plugin in runs.plugins
        )
        yield Row(f"% more instructions with {name}", ours, theirs, at_most(10))


def kibibytes(outcome: Outcome, among: int) -> float:
    """At the costlier end."""
    return max(outcome.setup_bytes[end] for end in ENDS) / (among - 1) / 1024


def setup_rows(runs: Runs) -> Iterator[Row]:
    for rails, count, repeat in ((1, 1000, runs.repeat), (4, 1000, runs.repeat), (1, 10_000, 2)):
        job = Job(Machine(rails), Crowd(connections=count), (), Tool.NONE)
        outcomes = runs.in_turn(runs.plugins, runs.runner(job), repeat)
        name = f"{counted(count, 'connection')}, {counted(rails, 'rail')}"
        ours, theirs = ([1e6 * o.setup_seconds / (count - 1) for o in each] for each in outcomes)
        yield Row(f"µs to connect, register and send once: {name}", ours, theirs, Target(0.5))
        ours, theirs = ([kibibytes(o, count) for o in each] for each in outcomes)
        yield Row(f"KiB for each connection end: {name}", ours, theirs, at_most(8))

    for count in (8, 500):
        job = Job(Machine(), Crowd(communicators=count), (), Tool.NONE)
        outcomes = runs.in_turn(runs.plugins, runs.runner(job), 2)
        ours, theirs = ([kibibytes(o, count) for o in each] for each in outcomes)
        yield Row(f"KiB for each of {count} communicators with a connection, 1 rail", ours, theirs)

    for memory, on_gpu in (("GPU", True), ("host", False)):
        job = Job(Machine(), Crowd(regions=10_000, on_gpu=on_gpu), (REGISTRATION,), Tool.NONE)
        outcomes = runs.in_turn(runs.plugins, runs.runner(job), runs.repeat)
        ours, theirs = ([o.readings[REGISTRATION].microseconds() for o in e] for e in outcomes)
        name = f"µs to register and release a cached range among 10,000: {memory} memory"
        yield Row(name, ours, theirs, Target(0.05))
