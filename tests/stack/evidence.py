"""Checks of what a run left behind: NCCL's logs and the software device's counters.

A check yields one sentence for each thing that is wrong.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# In the order of NCCL's numbers for them, which older releases log in place of names.
NCCL_PROTOCOLS = ("LL", "LL128", "Simple")

# More reads than probing a NIC at start-up could explain.
FEWEST_FLUSHES = 8

# What a release prints on the stand-ins with no plugin too: 2.22 at each abort, the others at each
# start. 2.29.7 probes its own InfiniBand network for GIN, although that is turned off.
NCCLS_OWN_WARNINGS = {
    "2.22": (
        r"\[Proxy Service \d+\] Failed to execute operation Close from rank \d+, retcode 3",
        r"\[Service thread\] (Accept failed|Could not receive type from localRank)",
    ),
    "2.29": (r"lib wrapper not initialized",),
    "2.32": (r"RMA/Socket : rma_socket requires GDRCopy",),
}


@dataclass(frozen=True)
class Evidence:
    logs: list[str]  # by rank
    counters: dict[str, dict[str, int]]  # by NIC; holds only those that were used
    topology: str = ""  # as rank 0 dumped them, on a whole machine
    graphs: str = ""
    output: str = ""  # of nccl-check

    def find(self, pattern: str) -> list[str]:
        return [match for log in self.logs for match in re.findall(pattern, log)]


Check = Callable[[Evidence], Iterator[str]]


def read_if_present(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def parse_counters(text: str) -> dict[str, dict[str, int]]:
    counters = {}
    for line in text.splitlines():
        host, nic, *fields = line.split()
        pairs = (field.split("=") for field in fields)
        counters[f"{host} {nic}"] = {name: int(value) for name, value in pairs}
    return counters


def went_through_weft(evidence: Evidence) -> Iterator[str]:
    for what, pattern in ("network", r"Using network (\S+)"), ("route", r"via NET/([^/]+)/"):
        names = set(evidence.find(pattern))
        if names != {"weft"}:
            yield f"every {what} should be weft, but they are {sorted(names)}"


def no_warnings(evidence: Evidence) -> Iterator[str]:
    releases = evidence.find(r"NCCL version (\d+\.\d+)")
    own = [pattern for release in set(releases) for pattern in NCCLS_OWN_WARNINGS.get(release, ())]
    for warning in sorted(set(evidence.find(r"NCCL WARN (.*)"))):
        if not any(re.match(pattern, warning) for pattern in own):
            yield f"unexpected warning: {warning}"


def no_warnings_but(expected: str) -> Check:
    def check(evidence: Evidence) -> Iterator[str]:
        return (line for line in no_warnings(evidence) if not re.search(expected, line))

    return check


def devices_are(provider: str, protocol: str, rails: int) -> Check:
    wanted = (provider, protocol, str(rails))

    def check(evidence: Evidence) -> Iterator[str]:
        for rank, log in enumerate(evidence.logs):
            seen = set(re.findall(r"NET/weft: .*provider (\w+).*protocol (\w+), (\d+) rail", log))
            if seen != {wanted}:
                yield f"rank {rank} has provider, protocol and rails {sorted(seen)}, not {wanted}"

    return check


def communicators(count: int) -> Check:
    def check(evidence: Evidence) -> Iterator[str]:
        for rank, log in enumerate(evidence.logs):
            if (seen := log.count("Using network weft")) != count:
                yield f"rank {rank} made {seen} communicators on weft, not {count}"

    return check


def logged(text: str) -> Check:
    def check(evidence: Evidence) -> Iterator[str]:
        if not evidence.find(re.escape(text)):
            yield f"no rank logged '{text}'"

    return check


def shared_a_nic(evidence: Evidence) -> Iterator[str]:
    """NCCL groups receives when one rank's proxy sends for another, and names it in the route."""
    if not evidence.find(r"via NET/weft/\d+\(\d+\)\S*/Shared"):
        yield "no GPU sent through another's NIC, so no receives were grouped"


def nccl_protocols(evidence: Evidence) -> set[str]:
    names = evidence.find(r"Bytes -> Algo \S+ proto (\w+)")
    spellings = {
        key: name for i, name in enumerate(NCCL_PROTOCOLS) for key in (str(i), name.upper())
    }
    return {spellings.get(name.upper(), name) for name in names}


def used_protocol(name: str) -> Check:
    def check(evidence: Evidence) -> Iterator[str]:
        if name not in nccl_protocols(evidence):
            yield f"NCCL never chose {name}"

    return check


def only_protocol(name: str) -> Check:
    def check(evidence: Evidence) -> Iterator[str]:
        if (seen := nccl_protocols(evidence)) != {name}:
            yield f"NCCL should choose only {name}, but chose {sorted(seen)}"

    return check


def sound_nics(count: int) -> Check:
    """Also keeps the checks of every rail from passing on rails that nobody opened."""

    def check(evidence: Evidence) -> Iterator[str]:
        if len(evidence.counters) != count:
            yield f"{len(evidence.counters)} NICs were used, not {count}"
        for nic, counters in evidence.counters.items():
            if counters["misuses"]:
                yield f"{nic} counted {counters['misuses']} misuses"

    return check


def on_every_rail(counter: str, fewest: int = 1) -> Check:
    def check(evidence: Evidence) -> Iterator[str]:
        for nic, counters in evidence.counters.items():
            if counters[counter] < fewest:
                yield f"{nic} counted {counters[counter]} {counter}; expected {fewest} or more"

    return check


def reordered(evidence: Evidence) -> Iterator[str]:
    if not any(counters["overtaken"] for counters in evidence.counters.values()):
        yield "the device delivered everything in order"


registered_dmabufs = on_every_rail("dmabuf_registrations")
wrote_on_every_rail = on_every_rail("writes_with_imm")
flushed_on_every_rail = on_every_rail("reads", FEWEST_FLUSHES)
