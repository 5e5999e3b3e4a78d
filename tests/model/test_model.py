"""Checks failover.pml exhaustively with SPIN, and then each mutation of it."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.processes import run, succeed
from harness.provide import provide

pytestmark = pytest.mark.suite("model")

# The shape, the mutation, and the property that the mutated rule is there for.
MUTATIONS = [
    ("FAN_IN", "NO_FENCE", "exactly_once|no_late_write"),
    ("FAN_IN", "NO_QUERY", "exactly_once|no_late_write"),
    ("FAN_IN", "EARLY_REPLY", "no_late_write"),
    ("FAN_IN", "STALE_REPLY", "exactly_once|no_late_write"),
    ("FAN_IN", "DONE_AT_ACK", "all_arrive"),
    ("FAN_IN", "TRUST_ACK", "all_arrive"),
    ("FAN_IN", "ASK_ONCE", "all_arrive"),
    ("FAN_IN", "NO_DRAIN", "fence_does_not_spread"),
    ("FAN_IN", "FENCE_SUCCESSOR", "fence_does_not_spread"),
    ("CHAIN", "SHARED_ENDPOINT", "fence_does_not_spread"),
]


def verify(directory, shape, mutation, flags, search):
    provide("packages", "spin")
    shutil.copy(Path(__file__).with_name("failover.pml"), directory)
    succeed("spin", f"-D{shape}", f"-DMUTATION={mutation}", "-a", "failover.pml", cwd=directory)
    compiler = os.environ.get("CC", "cc")
    succeed(compiler, "-w", "-DNOREDUCE", "-DNOFAIR", *flags, "-o", "pan", "pan.c", cwd=directory)
    return run("./pan", "-n", "-w21", search, cwd=directory).stdout


@pytest.mark.parametrize("shape", ["FAN_IN", "CHAIN"])
def test_protocol_holds(tmp_path, shape):
    """The search for cycles shows that every run ends."""
    output = verify(tmp_path, shape, "NONE", ["-O1", "-DNP"], "-l")
    assert re.search(r"(?m)errors: 0$", output)
    assert not re.search("not completed|too small|out of memory", output)


@pytest.mark.parametrize("shape, mutation, broken", MUTATIONS, ids=[row[1] for row in MUTATIONS])
def test_mutation_breaks_its_property(tmp_path, shape, mutation, broken):
    output = verify(tmp_path, shape, mutation, ["-O0", "-DSAFETY"], "-m1000")
    assert re.search(f"assertion violated ({broken}) ", output)
