"""Hides one fault in a job, and judges what `weft why` then says."""

import signal
from dataclasses import dataclass

from live_jobs import until

PATTERNS = {
    "ring": ("allreduce", {"NCCL_ALGO": "ring"}),
    "tree": ("allreduce", {"NCCL_ALGO": "tree"}),
    "alltoall": ("alltoall", {}),
    "grid": ("grid", {}),
}
# Slow enough for the link, and not the CPU, to set a message's time.
SLOWED_NETWORK = {
    "SOFTEFA_LINK_MBPS": "50",
    "SOFTEFA_TIMEOUT_MS": "5000",
    "NCCL_PROTO": "simple",
    "NCCL_MAX_NCHANNELS": "1",
}
FABRIC_SETTINGS = {"slow-nic": SLOWED_NETWORK, "dead-nic-with-failover": {"WEFT_FAILOVER": "1"}}


@dataclass(frozen=True)
class Truth:
    state: str
    cause: str | None = None
    rank: int | None = None
    host: str | None = None
    nic: str | None = None

    def fits(self, suspect):
        known = {"rank": self.rank, "host": self.host, "nic": self.nic}
        if self.rank is not None and suspect["host"] is None:
            del known["host"]  # A gap in the numbers need not show the host.
        return all(suspect[key] == value for key, value in known.items() if value is not None)


def judge(truth, job):
    """To name anything else with certainty is wrong, and so is to leave the culprit off a list."""
    suspects = job["suspects"]
    if truth.cause is None:
        return "right" if not suspects else "wrong" if job["certain"] else "unsure"
    if not job["certain"]:
        return "unsure" if any(map(truth.fits, suspects)) else "wrong"
    is_right = job["cause"] == truth.cause and len(suspects) == 1 and truth.fits(suspects[0])
    return "right" if is_right else "wrong"


def start(cluster, pattern, fault, victim, settings=None):
    """Returns a job that has run well for a while, unless its fault is there from the start."""
    program, own_settings = PATTERNS[pattern]
    other = {"NCCL_ALGO": "tree" if pattern == "ring" else "ring"} if fault == "setting" else {}
    job = cluster.start(program, "4711", own_settings | (settings or {}), victim, other)
    job.run_steps(1 if fault == "setting" else 3)
    return job


def spoil_nic(cluster, job, fault, victim, dice):
    host = job.host_of(victim)
    # The counters are published with a delay.
    number, name = dice.choice(until(lambda: cluster.busy_nics(host), f"traffic on {host}"))
    rule = "weak" if fault == "slow-nic" else "down"
    job.inject(f"{rule}:host={victim // job.per_host}:nic={number}")
    state = "stalled" if fault == "dead-nic" else "slow"
    return Truth(state, fault.removesuffix("-with-failover"), host=host, nic=name)


def kill_host(cluster, job, victim):
    host = job.host_of(victim)
    job.inject(f"down:host={victim // job.per_host}")
    cluster.hosts.kill(host, [p for rank, p in enumerate(job.ranks) if job.host_of(rank) == host])
    return Truth("stalled", "dead-host", host=host)


def hide(cluster, job, fault, victim, dice):
    """Returns the truth."""
    causes = {
        "absent": "not-entered",
        "late": "straggler",
        "collective": "different-collectives",
        "size": "different-collectives",
        "swap": "different-collectives",
        "setting": "different-settings",
        "stopped": "stopped",
        "killed": "dead-rank",
    }
    if fault == "none":
        job.run_steps(20)
        return Truth("healthy")
    if "nic" in fault:
        return spoil_nic(cluster, job, fault, victim, dice)
    if fault == "dead-host":
        return kill_host(cluster, job, victim)
    if fault in ("stopped", "killed"):
        job.ranks[victim].send_signal(signal.SIGSTOP if fault == "stopped" else signal.SIGKILL)
    elif fault != "setting":
        job.order(victim, fault)
    if fault == "late":
        job.run_steps(12)
    return Truth(
        "slow" if fault == "late" else "stalled", causes[fault], victim, job.host_of(victim)
    )


def answers_on(cluster, truth, name="4711"):
    """Asks again and again. Skips the answers from before the fault has taken effect."""

    def ask():
        (job,) = (job for job in cluster.answer()["jobs"] if job["job"] == name)
        # On a busy machine, some rank may really be a straggler beside the fault.
        is_aside = job["cause"] == "straggler" != truth.cause
        if truth.cause is None:
            return job if job["state"] == "healthy" else None
        return job if job["state"] == truth.state and not is_aside else None

    while True:
        yield until(ask, f"a job that is {truth.state}")


def expect_culprit(cluster, truth, name="4711"):
    """It may be unsure while the evidence comes in, but never wrong."""
    answers = answers_on(cluster, truth, name)

    def is_named():
        job = next(answers)
        assert judge(truth, job) != "wrong", (truth, job)
        return job if judge(truth, job) == "right" else None

    return until(is_named, "a certain answer")
