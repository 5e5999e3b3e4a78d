"""Real NCCL while rails fail and come back, and when a rank is killed."""

import re
from collections.abc import Iterator

import evidence
from cases import Case, Machine
from evidence import Evidence

P5 = Machine("p5", "write", 4, "p5", gpu_direct=True)
EVENTS = r"NET/weft: the path from .* is down"

# After the second step, host 1 has only rail 3 to hosts 0 and 2.
STEPS = (
    "down:host=1:nic=0",
    "hang:host=1:nic=1,down:host=0:nic=2,down:host=2:nic=2",
    "up:host=0,up:host=1,up:host=2",
)


def survivors_saw_errors(found: Evidence) -> Iterator[str]:
    seen = re.findall(r"rank \d+ saw: (.*)", found.output)
    if len(seen) != len(found.logs) - 1 or not all("remote" in error for error in seen):
        yield f"every survivor should see a remote error, but they saw {seen}"


def recovered(found: Evidence) -> Iterator[str]:
    for event in "is down", "goes on over 1 of 4 paths", "works again":
        if not found.find(f"NET/weft: .*{event}"):
            yield f"no rank logged '{event}'"


def failover_case(protocol: str, ranks: int) -> Case:
    return Case(
        P5,
        f"failover-{protocol}-{ranks}-ranks",
        ranks,
        f"-b 4K -e 1M -f 16 -o allreduce-int,sendrecv -d 200 -a -p {';'.join(STEPS)} faults",
        (evidence.only_protocol(protocol), recovered),
        {
            "WEFT_FAILOVER": "1",
            "NCCL_PROTO": protocol,
            "SOFTEFA_TIMEOUT_MS": "100",
        },
        warnings=EVENTS,
    )


def kill_case(machine: Machine) -> Case:
    return Case(machine, "kill", 3, "-e 1M -w 60 kill", (survivors_saw_errors,), warnings=".")


def late_case(machine: Machine, late_ms: int, outage_ms: int, failover: bool = False) -> Case:
    """The late rank's link is down for a part of the time that the other waits for it."""
    return Case(
        machine,
        f"late-rank-and-outage{'-with-failover' * failover}",
        2,
        f"-e 1M -L {late_ms} -p 1500@down;{1500 + outage_ms}@up late",
        (evidence.logged("gets no answer from"), evidence.logged("answers again")),
        {"WEFT_FAILOVER": str(int(failover)), "SOFTEFA_TIMEOUT_MS": "500"},
        warnings="gets no answer from",
    )


def dead_nic_case(promise: str, rules: str) -> Case:
    return Case(
        P5,
        f"failover-{promise}",
        2,
        "-b 256K -e 16M",
        (evidence.logged(" is down: "),),
        {"WEFT_FAILOVER": "1", "SOFTEFA_FAULTS": rules, "SOFTEFA_TIMEOUT_MS": "300"},
        warnings=EVENTS,
    )


def waiting_cases(exhaustive: bool) -> list[Case]:
    return [
        late_case(P5, *((14000, 9000) if exhaustive else (6000, 2500))),
        late_case(Machine("p4d", "tagged", 1, "p4d"), 6000, 2500),
        late_case(P5, 6500, 3000, failover=True),
        dead_nic_case("between-write-and-flush", "down:host=1:nic=1:after=300"),
        dead_nic_case("at-first-contact", "down:host=1:nic=0,down:host=1:nic=1"),
    ]


def outage_cases(exhaustive: bool) -> list[Case]:
    if not exhaustive:
        runs = (("Simple", 3), ("LL", 2), ("LL128", 2))
        return [*(failover_case(*run) for run in runs), kill_case(P5), *waiting_cases(False)]
    return [
        *(failover_case(name, ranks) for name in evidence.NCCL_PROTOCOLS for ranks in (2, 3, 4)),
        *waiting_cases(True),
        kill_case(P5),
        kill_case(Machine("p4d", "tagged", 1, "p4d")),
        kill_case(Machine("tcp-write", "write")),
        kill_case(Machine("tcp-tagged", "tagged")),
    ]
