"""Every order in which real NCCL ends a communicator, its split and its shrunken child."""

import itertools
import os
from collections.abc import Iterator

from cases import Case, Machine

P5EN = Machine("p5en", "write", 1, "p5en", gpu_direct=True)
ENDINGS = ("destroy", "abort")
CHILDREN = {"B": "split:BA", "C": "shrink:CA"}
# Without TEST_LONG, a run takes one life in so many for each communicator of the family. It always
# takes those in which children that share their parent's resources go on after it.
SHARE = 8


def life(order: tuple[str, ...], endings: tuple[str, ...], shares: bool, early: bool) -> list[str]:
    """An early communicator connects before any has ended, and a late one only afterwards."""
    steps = ["init:A", *(step for name, step in CHILDREN.items() if name in order)]
    steps += [f"sum:{name}" for name in order if early]
    for index, (name, ending) in enumerate(zip(order, endings, strict=True)):
        steps.append(f"{ending}:{name}")
        # NCCL aborts all that share their resources together.
        if not (shares and "abort" in endings[: index + 1]):
            steps += [f"sum:{survivor}" for survivor in order[index + 1 :]]
    return [*steps, "idle"]


def lives(family: str, shares: bool) -> Iterator[list[str]]:
    endings = itertools.product(ENDINGS, repeat=len(family))
    choices = itertools.product(itertools.permutations(family), endings, (False, True))
    for number, (order, ending, early) in enumerate(choices):
        is_orphaning = order == tuple(family) and "abort" not in ending
        is_drawn = number % (SHARE * len(family)) == SHARE - 1
        if os.environ.get("TEST_LONG") == "1" or is_drawn or (shares and is_orphaning):
            yield life(order, ending, shares, early)


def order_case(family: str, shares: bool) -> Case:
    script = ",".join(step for steps in lives(family, shares) for step in steps)
    return Case(
        P5EN,
        f"orders-of-{len(family)}-{'sharing' if shares else 'apart'}",
        len(family),
        f"-e 64K -p {script} script",
        environment={
            "NCCL_COMM_SPLIT_SHARE_RESOURCES": str(int(shares)),
            "NCCL_COMM_SHRINK_SHARE_RESOURCES": str(int(shares)),
            "NCCL_BUFFSIZE": "65536",
            "SOFTEFA_RQ_DEPTH": "512",
        },
        oldest_nccl=(2, 27) if "C" in family else (0, 0),
    )


def order_cases() -> list[Case]:
    stalls = "-e 64K -p stall,idle,stall,idle,init:A,sum:A,destroy:A,idle script"
    return [
        *(order_case(family, shares) for family in ("AB", "ABC") for shares in (False, True)),
        Case(P5EN, "orders-abort-while-connecting", 3, stalls, warnings="."),
    ]
