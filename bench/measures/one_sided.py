"""What a one-sided operation costs, counted in lock step."""

from collections.abc import Iterator

from lockstep import Crowd, Job, Phase, Reading
from rig import Machine
from runs import Runs
from table import Row, Target, at_most

SIZE, BURST = 4096, 32
SINGLE = Phase("put-signal", SIZE, 1)
MANY = Phase("put-signal", SIZE, BURST, 16)
PLAIN = Phase("puts-then-signal", SIZE, BURST, 16)
BARE = Phase("signal", depth=1)
ADDRESSED = Phase("put-va-signal", SIZE, 1)
# Every 256th poll also runs the timer, which a short phase would meet only in some runs.
IDLE = Phase("empty-progress", depth=1, repeats=1024)

NAMES = {
    SINGLE: "put with an indexed signal, one at a time",
    MANY: f"put with an indexed signal, in bursts of {BURST}",
    PLAIN: f"plain put, in bursts of {BURST} that end in a signal",
    BARE: "bare indexed signal",
    ADDRESSED: "put with a VA signal",
    IDLE: "a progress call that finds nothing",
}
MAPPED, LOOPBACK = (
    Job(Machine(2, signals=way), Crowd(), tuple(NAMES)) for way in ("dmabuf", "loopback")
)

FIGURES = {
    "Instructions": Reading.instructions,
    "Work requests": Reading.work_requests,
    "Doorbells": Reading.doorbells,
}
# These hold where the CPU publishes. The ceilings are half of the peer's counts without libc.
TARGETS = {
    ("Instructions", SINGLE): Target(0.5, ceiling=2137),
    ("Instructions", IDLE): Target(0.5, ceiling=170),
    ("Work requests", SINGLE): at_most(1.05),
    ("Work requests", MANY): at_most(1.05),
    ("Doorbells", MANY): at_most(0.25),
    ("Doorbells", PLAIN): at_most(0.25),
}


def rows(runs: Runs, job: Job) -> Iterator[Row]:
    """The peer has only one way to publish, so it runs one job for both of weft's."""
    runs.start([job], [runs.rig.weft])
    runs.start([MAPPED], [runs.peer])
    for measure, figure in FIGURES.items():
        for phase, name in NAMES.items():
            if phase == IDLE and figure != Reading.instructions:
                continue
            ours = runs.counts(runs.rig.weft, job, phase, figure)
            theirs = runs.counts(runs.peer, MAPPED, phase, figure)
            target = TARGETS.get((measure, phase)) if job == MAPPED else None
            yield Row(f"{measure}: {name}", ours, theirs, target)


def mapped_rows(runs: Runs) -> Iterator[Row]:
    return rows(runs, MAPPED)


def loopback_rows(runs: Runs) -> Iterator[Row]:
    return rows(runs, LOOPBACK)
