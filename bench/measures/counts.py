"""What a message costs on one connection, counted in lock step."""

from collections.abc import Callable, Iterator

from lockstep import Crowd, Job, Phase, Reading, Tool
from rig import Machine
from runs import Runs
from table import FEWER, NO_MORE, Row, Target, at_most, counted, ratio, size_text

SMALL = Phase()
SMALL_EARLY = Phase("sender-first")
SINGLE = Phase(depth=1)
SINGLE_EARLY = Phase("sender-first", depth=1)
LARGE = Phase(size=512 << 10, repeats=16)
IDLE = Phase("empty-test", depth=1)
SINGLE_IN_NEW_REGION = Phase("region-each", depth=1)

ONE_RAIL = Job(Machine(), Crowd(), (SMALL, SMALL_EARLY, SINGLE, SINGLE_EARLY, IDLE))
NO_EAGER = Job(Machine(eager=False), Crowd(), (SMALL,))
FOUR_RAILS = Job(Machine(4), Crowd(), (LARGE, IDLE))
HOST_MEMORY = Job(Machine(), Crowd(on_gpu=False), (SMALL, SINGLE, SINGLE_EARLY))

# Each with its targets for all instructions and for the plugin's own.
MESSAGES = (
    ("8 B, eager sends off", NO_EAGER, SMALL, Target(0.4), Target(0.25)),
    ("8 B, receive first", ONE_RAIL, SMALL, Target(0.4), Target(0.25)),
    ("8 B, send first", ONE_RAIL, SMALL_EARLY, Target(0.4), Target(0.25)),
    ("8 B, one at a time, receive first", ONE_RAIL, SINGLE, None, None),
    ("8 B, one at a time, send first", ONE_RAIL, SINGLE_EARLY, None, None),
    ("8 B, one at a time, send first, host memory", HOST_MEMORY, SINGLE_EARLY, None, None),
    ("512 KiB, 4 rails", FOUR_RAILS, LARGE, Target(0.5), None),
)


def instruction_rows(runs: Runs) -> Iterator[Row]:
    runs.start([NO_EAGER, ONE_RAIL, FOUR_RAILS, HOST_MEMORY], runs.plugins)
    for name, job, phase, target, _ in MESSAGES:
        yield runs.count_row(f"All code: {name}", job, phase, Reading.instructions, target)
    for name, job, phase, _, target in MESSAGES:
        yield runs.count_row(f"Own code: {name}", job, phase, Reading.own_instructions, target)
    for job in (ONE_RAIL, FOUR_RAILS):
        name = f"All code: a `test` that finds nothing, {counted(job.machine.rails, 'rail')}"
        yield runs.count_row(name, job, IDLE, Reading.instructions, Target(0.4))


def imbalance(reading: Reading) -> float:
    sent: list[int] = reading.meters["sender"]["tx_bytes"][:4]
    return ratio(max(sent), min(sent))


def control_bytes(reading: Reading) -> float:
    return reading.device("tx_bytes") - SMALL.size


def device_rows(runs: Runs) -> Iterator[Row]:
    sizes = (8, 64 << 10, 300_000, 400_000, 512 << 10, 4 << 20)
    balance = Job(Machine(4), Crowd(), tuple(Phase(size=s, repeats=16) for s in sizes), Tool.NONE)
    regions = Job(Machine(), Crowd(regions=100), (SINGLE_IN_NEW_REGION,), Tool.NONE)
    runs.start([ONE_RAIL, FOUR_RAILS, HOST_MEMORY, balance, regions], runs.plugins)
    for name, job, phase, _, _ in MESSAGES[1:]:
        yield runs.count_row(f"Work requests: {name}", job, phase, Reading.work_requests, NO_MORE)
    for name, job, phase, _, _ in MESSAGES[1:]:
        target = FEWER if phase.depth > 1 else NO_MORE
        yield runs.count_row(f"Doorbells: {name}", job, phase, Reading.doorbells, target)
    for name, phase in (("8 in flight", SMALL), ("one at a time", SINGLE)):
        yield runs.count_row(
            f"Doorbells of receive queues: 8 B, {name}",
            ONE_RAIL,
            phase,
            lambda reading: reading.device("rq_doorbells"),
        )
    for name, job, phase in (
        ("8 in flight", ONE_RAIL, SMALL),
        ("one at a time", ONE_RAIL, SINGLE),
        ("one at a time, each in another of 100 regions", regions, SINGLE_IN_NEW_REGION),
    ):
        yield runs.count_row(f"Control bytes: {name}", job, phase, control_bytes, at_most(36))
    for phase in balance.phases:
        name = f"Bytes on the busiest of 4 rails over the idlest: {size_text(phase.size)}"
        yield runs.count_row(name, balance, phase, imbalance, at_most(1.05))


def data_lines(reading: Reading) -> float:
    return reading.events("DLmr", "DLmw")


def hidden_rows(runs: Runs) -> Iterator[Row]:
    one, eight = Phase(depth=1, repeats=1), Phase(repeats=1)
    alone = Job(Machine(), Crowd(communicators=2), (one, eight), Tool.CACHES)
    together = Job(Machine(), Crowd(threads=2), (eight,), Tool.CACHES)
    runs.start([ONE_RAIL, alone, together], runs.plugins)
    figures: dict[str, Callable[[Reading], float]] = {
        "Atomic instructions": Reading.atomics,
        "pthread locks that the plugin takes": lambda reading: reading.locks("plugin"),
        "pthread locks that libfabric takes": lambda reading: reading.locks("libfabric"),
    }
    for measure, figure in figures.items():
        for name, phase in (("8 in flight", SMALL), ("a `test` that finds nothing", IDLE)):
            yield runs.count_row(f"{measure}: {name}", ONE_RAIL, phase, figure)
    for name, phase in (("one message", one), ("each of 8 in flight", eight)):
        yield runs.count_row(f"Cache lines of data: {name}", alone, phase, data_lines)
    yield runs.count_row("Cache lines of code: one message", alone, one, lambda r: r.events("ILmr"))

    # A line that both threads touch misses once, and so is lacking from their sum.
    ours, theirs = (
        [
            2 * eight.units * (apart - joint)
            for apart, joint in zip(
                runs.counts(plugin, alone, eight, data_lines),
                runs.counts(plugin, together, eight, data_lines),
                strict=False,
            )
        ]
        for plugin in runs.plugins
    )
    yield Row("Cache lines of data that two threads both touch, 8 messages each", ours, theirs)
