"""The runs of NCCL's device API and its put and signal calls, and what each must show."""

import re
from collections.abc import Iterator

import evidence
from cases import Case, Machine
from evidence import Check, Evidence
from outage_cases import EVENTS

P5 = Machine("p5", "write", 4, "p5", gpu_direct=True)
P5EN = Machine("p5en", "write", 2, "p5en", gpu_direct=True)
P4D = Machine("p4d", "tagged", 1, "p4d")
TCP = Machine("tcp", "write")

RANKS = 3
# Each release, and the table that it must take from weft.
TABLES = {
    "2.28.9": "gin 11",
    "2.29.7": "gin 12",
    "2.30.4": "gin 13",
    "2.30.7": "rma 14",
    "2.31.2": "rma 15",
    "2.32.7": "rma 17",
}
WITH_HOST_CALLS = ("2.30.7", "2.31.2", "2.32.7")
# These pass on only the error of a put, so a rank that only waits learns nothing.
DROPPING_ERRORS = ("2.28.9", "2.29.7")
# These forget where they found the tables once their last communicator has ended.
FORGETTING = ("2.29.7", "2.30.4")
KEEP_PLUGIN = {"NCCL_GIN_PLUGIN": "libnccl-net-weft.so", "NCCL_GIN_PLUGIN_REF_COUNT": "1"}
# Each failure's culprit and number of survivors. The NIC of rank 1 refuses the write that fails.
FAILURES = {"fail-write": (1, 3), "kill-sender": (2, 2), "kill-target": (2, 2)}

# The checker looks at its signals far more often than this, so it sees one that overtakes a put.
SETTINGS = {"CPUCUDA_NAP": "1", "SOFTEFA_JITTER_US": "3000"}
MAPPING_DRIVER = {"SOFTCUDA_VERSION": "13030"}
# The last is from the InfiniBand code that 2.30.4 tries next.
REFUSALS = r"GIN not supported|does not support symmetric memory|lib wrapper not initialized"
COUNTDOWN = "This NCCL release drops the error"


def took_table(release: str) -> Check:
    kind, version = TABLES[release].split()

    def check(found: Evidence) -> Iterator[str]:
        for rank, log in enumerate(found.logs):
            if not re.search(rf"Loaded {kind} plugin \w+ \(v{version}\)", log):
                yield f"rank {rank} did not load weft's table {kind} {version}"

    return check


def printed(pattern: str) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        if not re.search(pattern, found.output):
            yield f"the checker did not print '{pattern}'"

    return check


def counted(counter: str) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        if not any(counters[counter] for counters in found.counters.values()):
            yield f"no NIC counted {counter}"

    return check


def left_nothing_open(found: Evidence) -> Iterator[str]:
    for nic, counters in found.counters.items():
        for name, count in counters.items():
            if name.startswith("live_") and count:
                yield f"{nic} was left with {name}={count}"


def signalled_by(way: str) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        if (ways := set(found.find(r"reach the GPU by (\w+)"))) != set(way.split()):
            yield f"signals should reach the GPU by {way}, but did by {sorted(ways)}"

    return check


def saw_remote_errors(survivors: int) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        seen = re.findall(r"rank \d+ saw: (.*)", found.output)
        if len(seen) != survivors or not all("remote" in error for error in seen):
            yield f"{survivors} ranks should see a remote error, but they saw {seen}"

    return check


def blamed(culprit: int) -> Check:
    """A log names the culprit as the peer that failed, or as the one that another peer has lost."""
    naming = rf"rank {culprit} of a group of \d+, failed|It had lost [^,]*, rank {culprit}\b"

    def check(found: Evidence) -> Iterator[str]:
        for rank, log in enumerate(found.logs):
            if rank != culprit and not re.search(naming, log):
                yield f"the log of rank {rank} does not name rank {culprit}"

    return check


def script(promise, steps, *checks, machine=P5, options="", settings=None, warnings=None) -> Case:
    """The all-reduce shows which network NCCL uses, and that it works beside the windows."""
    arguments = f"-e 1M -t 120 -w 30 {options} -p init:A,sum:A,{steps} script"
    environment = SETTINGS | (settings or {})
    return Case(machine, promise, RANKS, arguments, checks, environment, warnings=warnings)


def working(promise, steps, *checks, **options) -> Case:
    steps = f"windows:A,{steps},close,sum:A,destroy:A,idle"
    return script(promise, steps, evidence.reordered, left_nothing_open, *checks, **options)


def refused(promise, *checks, **options) -> Case:
    return script(promise, "refused:A,sum:A,destroy:A", *checks, warnings=REFUSALS, **options)


def exchanges(release: str, rounds: int = 3, length: int = 24) -> str:
    host_calls = f",host:{rounds}:{length // 3}" if release in WITH_HOST_CALLS else ""
    return f"device:4,exchange:{rounds}:{length}{host_calls}"


def data_cases(release: str) -> Iterator[Case]:
    steps = exchanges(release)
    on_all_rails = (took_table(release), evidence.wrote_on_every_rail)
    yield working("by-loopback", steps, signalled_by("loopback"), *on_all_rails)
    yield working("by-dmabuf", steps, signalled_by("dmabuf"), machine=P5EN, settings=MAPPING_DRIVER)
    yield working(
        "mixed-ways",
        f"{steps},device:3,exchange:3:24",
        signalled_by("dmabuf loopback"),
        options="-s WEFT_SIGNALS=loopback",
        settings=MAPPING_DRIVER,
    )
    yield working("wrapping-rings", "device:2,exchange:2:600", settings={"SOFTEFA_SQ_DEPTH": "64"})


def failure_cases(release: str, path: str) -> Iterator[Case]:
    """NCCL cannot abort a communicator whose stream waits for a signal, so those ranks exit."""
    before = "windows:A,device:2" if path == "device" else "windows:A,host:1:2"
    after = "abort:A,close,idle" if path == "device" else "exit"
    if release in DROPPING_ERRORS:
        before += ",keep-putting"
    for step, (culprit, survivors) in FAILURES.items():
        steps = f"{before},{step}:{path},{after}"
        told = (saw_remote_errors(survivors), blamed(culprit))
        yield script(f"{step}-on-{path}", steps, *told, warnings=".")


def ending_cases(release: str) -> Iterator[Case]:
    start = "windows:A,device:2,exchange:1:8"
    on_b = "windows:B,device:1,exchange:1:8,close,destroy:B,idle"
    steps = f"init:B,{start},abort-busy,close,{on_b}"
    yield script("abort-under-traffic", steps, left_nothing_open, warnings=".")
    yield script(
        "communicator-after-the-last",
        f"{start},close,destroy:A,idle,init:B,{on_b}",
        settings=KEEP_PLUGIN if release in FORGETTING else {},
    )
    yield script("one-rank-destroys-first", f"{start},leave:destroy,close,idle", left_nothing_open)
    yield script("one-rank-exits-first", f"{start},leave:exit,close,idle")


def failover_case(promise: str, steps: str, *checks: Check) -> Case:
    """The faults strike in mid-round. The checker's sums show a signal that is lost or repeated."""
    settings = {"WEFT_FAILOVER": "1", "SOFTEFA_TIMEOUT_MS": "100"}
    checks = (counted("error_completions"), *checks)
    return working(f"failover-{promise}", steps, *checks, settings=settings, warnings=EVENTS)


def failover_cases(release: str) -> Iterator[Case]:
    went_on = evidence.logged("goes on over 3 of 4 paths")
    for promise, rule, *checks in (
        ("nic-dies", "down:host=1:nic=2:after=60", went_on),
        ("nic-hangs", "hang:host=0:nic=0:after=60", went_on),
        ("acknowledgements-are-lost", "lost_ack:host=0:nic=1:after=30:count=20"),
    ):
        yield failover_case(promise, f"device:4,inject:{rule},exchange:2:24", *checks)
    if release in WITH_HOST_CALLS:
        steps = "host:1:2,inject:down:host=1:nic=2:after=4,host:2:24"
        yield failover_case("nic-dies-under-host-calls", steps, went_on)


def refusal_cases(release: str) -> Iterator[Case]:
    why = evidence.logged("one-sided operations are not offered")
    yield refused("switched-off", why, settings={"WEFT_RMA": "0"})
    if release != "2.28.9":  # Its ranks do not compare their plugins, so the others would wait.
        yield refused("switched-off-on-one-rank", why, options="-s WEFT_RMA=0")
    yield refused("no-table", why, machine=P4D)
    yield refused("no-table", why, machine=TCP)


def cases_for(release: str) -> Iterator[Case]:
    yield from data_cases(release)
    yield from ending_cases(release)
    yield from failover_cases(release)
    yield from refusal_cases(release)
    yield from failure_cases(release, "device")
    if release in WITH_HOST_CALLS:
        yield from failure_cases(release, "host")
    if release in DROPPING_ERRORS:
        yield script(
            "abort-stops-the-countdown",
            "windows:A,device:2,keep-putting,kill-sender:device,abort:A,close,pause:9",
            evidence.logged(COUNTDOWN),
            settings={"WEFT_ABORT_TIMEOUT": "8"},
            warnings=".",
        )
    if release != "2.28.9":  # It has 4 contexts at most.
        yield working(
            "129-contexts",
            "device:129,exchange:1:260",
            printed("129 contexts of depth 256"),
            options="-e 4M -t 400",
            # In 2.29.7 the first device communicator, which is NCCL's own, fixes the number.
            settings={"SOFTEFA_JITTER_US": "200"}
            | MAPPING_DRIVER  # By loopback, 100,000 operations take minutes on a busy machine.
            | ({"NCCL_GIN_NCONTEXTS": "129"} if release == "2.29.7" else {}),
        )
    if release >= "2.31":
        yield working(
            "two-proxy-threads",
            exchanges(release, rounds=6),
            printed("on 2 connections"),
            settings={"NCCL_GIN_PROXY_NTHREADS": "2"},
        )
