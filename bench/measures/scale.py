"""What many connections, regions, communicators and threads cost."""

from collections.abc import Iterator, Sequence

from lockstep import ENDS, Crowd, Job, Outcome, Phase, Reading, Tool
from rig import Machine, Plugin
from runs import Runs
from table import Row, Target, at_most, counted

# Each batch goes to another connection or region.
ROAMING = Phase(repeats=256)
# Each message does.
REGION_EACH = Phase("region-each")
REGISTRATION = Phase("register-again", depth=1, repeats=10_000)

# Under callgrind, the peer takes minutes to make 10,000.
PEERS_MOST_CONNECTIONS = 1000

# Of one rank in an all-to-all of 16,000 GPUs, 8 to a host, with one channel for each peer.
ALL_TO_ALL_ENDS = 2 * (16_000 - 8)


def crowded(crowd: Crowd, phase: Phase = ROAMING) -> Job:
    return Job(Machine(), crowd, (phase,), runs=1)


def plugins_for(runs: Runs, job: Job) -> Sequence[Plugin]:
    return runs.plugins if job.crowd.connections <= PEERS_MOST_CONNECTIONS else [runs.rig.weft]


def flatness_rows(runs: Runs) -> Iterator[Row]:
    alone = crowded(Crowd())
    jobs = {
        "1,000 connections and regions": crowded(Crowd(connections=1000)),
        "10,000 connections and regions": crowded(Crowd(connections=10_000)),
        "10,000 regions, another for each batch": crowded(Crowd(regions=10_000)),
        "8 regions, another for each message": crowded(Crowd(regions=8), REGION_EACH),
        "10,000 regions, another for each message": crowded(Crowd(regions=10_000), REGION_EACH),
        "500 communicators": crowded(Crowd(communicators=500)),
        "4 threads, each with a communicator": crowded(Crowd(threads=4)),
    }
    for job in (alone, *jobs.values()):
        runs.start([job], plugins_for(runs, job))
    base = runs.count_row("One of each", alone, ROAMING, Reading.instructions)
    yield base
    target = at_most(int(1.1 * base.ours[0])) if base.ours else None
    for name, job in jobs.items():
        ours, *theirs = (
            runs.counts(plugin, job, job.phases[0], Reading.instructions)
            for plugin in plugins_for(runs, job)
        )
        yield Row(name, ours, theirs[0] if theirs else None, target)


def kibibytes(outcome: Outcome, among: int) -> float:
    """At the costlier end."""
    return max(outcome.setup_bytes[end] for end in ENDS) / (among - 1) / 1024


def setup_rows(runs: Runs) -> Iterator[Row]:
    for rails, count, repeat in ((1, 1000, runs.repeat), (4, 1000, runs.repeat), (1, 10_000, 2)):
        job = Job(Machine(rails), Crowd(connections=count), (), Tool.NONE)
        outcomes = runs.in_turn(runs.plugins, runs.runner(job), repeat)
        name = f"{counted(count, 'connection')}, {counted(rails, 'rail')}"
        times = [[1e6 * o.setup_seconds / (count - 1) for o in each] for each in outcomes]
        sizes = [[kibibytes(o, count) for o in each] for each in outcomes]
        yield Row(f"µs to connect, register and send once: {name}", times[0], times[1], Target(0.5))
        yield Row(f"KiB for each connection end: {name}", sizes[0], sizes[1], at_most(8))
        if rails == 4:
            for unit, samples, factor in (("seconds", times, 0.5e-6), ("MiB", sizes, 1 / 1024)):
                ours, theirs = ([ALL_TO_ALL_ENDS * factor * x for x in each] for each in samples)
                yield Row(f"At that rate, {unit} for {ALL_TO_ALL_ENDS:,} ends", ours, theirs)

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
