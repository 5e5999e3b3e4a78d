"""Runs in which real NCCL must find weft's tuner by itself, and obey it."""

from collections.abc import Iterator
from pathlib import Path

import evidence
from cases import Case, Machine
from evidence import Check, Evidence

# In the order of NCCL's numbers for them, which older releases log in place of names.
NCCL_ALGORITHMS = ("Tree", "Ring")

KIB, MIB = 1 << 10, 1 << 20


def name_of(word: str, names: tuple[str, ...]) -> str:
    return (names[int(word)] if word.isdigit() else word).lower()


def chose(size: int, method: str, channels: int | None = None) -> Check:
    """In every communicator. Only the first rank logs, and older releases name no channels."""
    pattern = rf"\b{size} Bytes -> Algo (\w+) proto (\w+)(?: channel\S+=\{{(\d+)\.\.(\d+))?"

    def check(found: Evidence) -> Iterator[str]:
        choices = found.find(pattern)
        methods = {
            f"{name_of(c[0], NCCL_ALGORITHMS)}/{name_of(c[1], evidence.NCCL_PROTOCOLS)}"
            for c in choices
        }
        counts = {int(c[3]) - int(c[2]) + 1 for c in choices if c[2]}
        if methods != {method}:
            yield f"{size} bytes should go by {method}, but went by {sorted(methods)}"
        if channels and counts - {channels}:
            yield f"{size} bytes should go on {channels} channels, but went on {sorted(counts)}"

    return check


def tuner_cases() -> list[Case]:
    tcp = Machine("tcp-write", "write")
    site = {"WEFT_TUNER_FILE": str(Path(__file__).resolve().with_name("contrary.tuner"))}
    sweep = "-o allreduce-int -b 1K -e 1M -f 32"
    return [
        Case(
            tcp,
            "tuner-of-a-site-is-obeyed",
            2,
            sweep,
            (chose(KIB, "tree/simple"), chose(32 * KIB, "ring/ll"), chose(MIB, "ring/ll", 1)),
            site,
        ),
        Case(
            tcp,
            "tuner-outlives-its-communicator",
            2,
            "-e 1M again",
            (evidence.communicators(2), chose(MIB, "ring/ll", 1)),
            site,
        ),
        Case(
            Machine("p5en", "write", 2, "p5en", gpu_direct=True),
            "tuner-built-in-is-obeyed",
            3,
            "-o allreduce-int -b 16K -e 4M -f 16",
            (
                chose(16 * KIB, "tree/ll"),
                chose(256 * KIB, "tree/ll128"),
                chose(4 * MIB, "ring/ll128"),
            ),
        ),
    ]
