"""The rows of bench/wire: what each one runs, its bound and its goal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from experiments import (
    SEND_FIRST,
    TOGETHER,
    Collectives,
    Contender,
    Experiment,
    Figure,
    Messages,
    PingPong,
    Puts,
    Results,
    Rounds,
)
from network import P5, P5EN, Network
from rig import signal_settings
from table import FEWER, NO_MORE, Sample, Target, at_most, size_text

NO_SLOWER = Target(1.05)
LARGE = 16 << 20
LATE_US, BUSY_US = 15, 60
TOKENS, TOKEN_SIZE, EXPERTS_PER_TOKEN = 128, 7 << 10, 8
NEAR_THE_BOUND = 1.15
# The settings of the one-sided rows, by the words that their names get.
VARIANTS = {
    "": signal_settings("dmabuf"),
    ", by loopback": signal_settings("loopback"),
    ", with failover": signal_settings("dmabuf") | {"WEFT_FAILOVER": "1"},
}


@dataclass(frozen=True)
class Goal:
    name: str
    experiment: Experiment
    point: object
    bound: float | None = None
    target: Target | None = NO_SLOWER
    figure: Figure = Figure.RECEIVER

    def sample(self, results: Results, who: Contender | None) -> Sample | None:
        if not who:
            return None
        return results.readings[self.experiment, who].get((self.point, self.figure), [])


def messages(
    name: str,
    network: Network,
    rounds: Rounds,
    target: Target = NO_SLOWER,
    senders: int = 1,
    connections: int = 1,
) -> Goal:
    warm_up = replace(rounds, count=2, label="warm-up")
    experiment = Messages(network, (warm_up, rounds), senders, connections)
    bound = max(network.bound(rounds.size * rounds.depth * senders * connections), rounds.lag)
    return Goal(f"{name}; {network}", experiment, rounds, bound, target)


def collective(name: str, experiment: Collectives, target: Target) -> Goal:
    point = experiment.operations[0], experiment.largest
    bound = experiment.bound(*point)
    return Goal(f"{name}; {experiment.network}", experiment, point, bound, target)


def collective_goals() -> Iterator[Goal]:
    for network in (P5, P5EN):
        # Five spinning ranks outnumber the cores of a small machine, so this runs slower still.
        size = 5 * 96 << 10
        exchange = Collectives(network, 5, ("sendrecv",), size, size, stretch=2.5)
        yield collective("All-to-all, 5 ranks, 96 KiB for each peer", exchange, FEWER)
    total = Collectives(P5EN, 3, ("allreduce-float",), 3 << 20, 3 << 20)
    yield collective("All-reduce of 3 MiB, 3 ranks", total, NO_SLOWER)


def single_goals() -> Iterator[Goal]:
    for size, limit in ((150_000, 14.5), (250_000, 16.5), (450_000, 20)):
        yield messages(f"{size_text(size)}, receive first", P5, Rounds(size), at_most(limit))
    yield messages("1,000 B, posted together", P5EN, Rounds(1000, lag=TOGETHER), at_most(14))


def weak_goals() -> Iterator[Goal]:
    """A NIC turns weak after healthy messages, and later recovers."""
    warm_up = Rounds(LARGE, count=1, label="warm-up")
    first, learning = Rounds(LARGE, count=1, label="first"), Rounds(LARGE, count=1)
    steady, recovered = (Rounds(LARGE, count=3, label=label) for label in ("steady", "recovered"))
    recovering = Rounds(LARGE, count=4)
    slow, healthy = P5.bound(LARGE, weak_rails=1), P5.bound(LARGE)
    for where, host in (("both ends", ("0", "1")), ("the sender", "1"), ("the receiver", "0")):
        rules = ",".join(f"weak:host={number}:nic=1" for number in host)
        steps = (warm_up, rules, first, learning, steady, rules.replace("weak", "strong"))
        # Any slower, and failover would take the first message's stripe for a write that hangs.
        run = Messages(P5, (*steps, recovering, recovered), runs_alone=False, stretch=0.5)
        name = f"16 MiB, one rail weak at {where}"
        yield Goal(f"{name}, first message; {P5}", run, first, slow)
        yield Goal(f"{name}, steady; {P5}", run, steady, slow, at_most(510))
        yield Goal(f"{name}, recovered; {P5}", run, recovered, healthy)


def count_of(goal: Goal, figure: Figure, target: Target | None) -> Goal:
    what = "sends taken at once" if figure == Figure.TAKEN_AT_ONCE else "receiver not ready"
    return replace(goal, name=f"{goal.name}: {what}", bound=None, target=target, figure=figure)


def eager_goals() -> Iterator[Goal]:
    burst = Rounds(3000, depth=8, lag=SEND_FIRST)
    for name, rounds, target in (
        ("sends first", burst, Target(0.7)),
        ("sends first, receives in groups of 4", replace(burst, group=4), Target(0.7)),
        (f"receives {LATE_US} µs late", replace(burst, lag=LATE_US), NO_SLOWER),
    ):
        goal = messages(f"8 of 3,000 B, {name}", P5EN, rounds, target)
        yield from (goal, count_of(goal, Figure.TAKEN_AT_ONCE, None))


def crowd_goals() -> Iterator[Goal]:
    for name, lag in (("sends first", SEND_FIRST), (f"receives {BUSY_US} µs late", BUSY_US)):
        rounds = Rounds(3000, depth=8, lag=lag, count=5)
        name = f"Burst of 8 of 3,000 B on 4 connections from each of 16 hosts, {name}"
        goal = messages(name, P5EN, rounds, senders=16, connections=4)
        yield from (goal, count_of(goal, Figure.NOT_READY, at_most(0)))
    for senders, rounds in ((4, Rounds(200_000)), (7, Rounds(60_000, depth=2))):
        name = f"Incast of {rounds.depth} of {size_text(rounds.size)} from each of {senders} hosts"
        yield messages(name, P5, rounds, senders=senders)


def modelled_goals() -> list[Goal]:
    return [*collective_goals(), *single_goals(), *weak_goals(), *eager_goals(), *crowd_goals()]


def puts(name: str, network: Network, rounds: Puts, ranks: int = 2, variant: str = "") -> Goal:
    warm_up = replace(rounds, count=1, label="warm-up")
    settings = tuple(VARIANTS[variant].items())
    experiment = Messages(network, (warm_up, rounds), ranks - 1, settings=settings)
    legs = 1 if rounds.pattern == "one-way" else 2
    bound = legs * network.bound(rounds.size * rounds.depth * (ranks - 1))
    target = None if variant else NO_SLOWER
    return Goal(f"{name}{variant}; {network}", experiment, rounds, bound, target)


def expert_goal(network: Network, ranks: int, variant: str = "") -> Goal:
    """Every rank has an equal share of the experts, and a token is put once for each of its own."""
    rounds = Puts("all-to-all", "va", TOKEN_SIZE, TOKENS * EXPERTS_PER_TOKEN // ranks, count=5)
    goal = puts(f"Dispatch and combine, {ranks} ranks", network, rounds, ranks, variant)
    assert goal.bound
    return replace(goal, target=replace(NO_MORE, ceiling=NEAR_THE_BOUND * goal.bound))


def weak_put_goals() -> Iterator[Goal]:
    warm_up = Puts("one-way", "indexed", LARGE, count=1, label="warm-up")
    learning = replace(warm_up, count=2, label="learning")
    steady = replace(warm_up, count=3, label="steady")
    steps = (warm_up, "weak:host=0:nic=1", learning, steady)
    run = Messages(P5, steps, settings=tuple(VARIANTS[""].items()))
    name = f"Put of 16 MiB, one rail weak at the target, steady; {P5}"
    bound = P5.bound(LARGE, weak_rails=1)
    yield Goal(name, run, steady, bound, replace(NO_MORE, ceiling=NEAR_THE_BOUND * bound))


def weak_expert_goal() -> Goal:
    """Every token is too short to stripe, and the weak NIC both sends and receives."""
    healthy = expert_goal(P5, 4)
    assert isinstance(healthy.point, Puts) and isinstance(healthy.experiment, Messages)
    learning, steady = replace(healthy.point, count=6, label="learning"), healthy.point
    run = replace(healthy.experiment, steps=("weak:host=0:nic=1", learning, steady))
    name = f"Dispatch and combine, 4 ranks, one rail weak at one rank, steady; {P5}"
    bound = 2 * P5.bound(steady.size * steady.depth * run.senders, weak_rails=1)
    return Goal(name, run, steady, bound, FEWER)


def put_goals() -> list[Goal]:
    goals = [expert_goal(P5EN, 4, variant) for variant in VARIANTS]
    goals += [expert_goal(P5, 4), expert_goal(P5EN, 8)]
    for signal, name in (("indexed", "an indexed"), ("va", "a VA")):
        rounds = Puts("round-trip", signal, 4096)
        name = f"Round trip of 4 KiB with {name} signal"
        goals += [puts(name, P5EN, rounds, variant=variant) for variant in ("", ", by loopback")]
    for size, count in ((1 << 20, 8), (LARGE, 3)):
        rounds = Puts("one-way", "indexed", size, count=count)
        goals.append(puts(f"Put of {size_text(size)}", P5, rounds))
    return [*goals, *weak_put_goals(), weak_expert_goal()]


def ping_pong_goals() -> list[Goal]:
    run = PingPong(1, (8, 8 << 10))
    return [Goal(f"Ping-pong of {size_text(size)}", run, size, None, NO_MORE) for size in run.sizes]
