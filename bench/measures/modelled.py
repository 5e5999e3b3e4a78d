"""Times weft, and another NCCL plugin if one is given, on a modelled network, and prints Markdown.

First run `make check TESTS=` in the build directory. LD_LIBRARY_PATH chooses libfabric. A missed
goal is shown in its row; only a failed run makes the status 1. docs/performance.md explains the
figures.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import sweep
from comparison import describe_machine
from experiments import STOPWATCH, Collectives, Contender, Figure, Lab, Messages, Results
from goals import NO_SLOWER, Goal, modelled_goals, ping_pong_goals, put_goals
from network import LEAST_RAIL_MEGABITS, USUAL_SLOWDOWN
from page import find_section, replace_section
from rig import add_directory, add_rig_options, existing_file, peer_plugin, positive, rig_of
from table import Row, Sample, grid, number_text

PEER_MOST_RAILS = 4  # aws-ofi-nccl does not start with more.
TITLES = {
    "table": "Modelled µs",
    "failover": "Modelled µs with WEFT_FAILOVER=1",
    "puts": "One-sided operations, in modelled µs",
    "pingpong": "Real µs, with no delay and no rate",
    "sweep": "The sweep, in modelled µs",
}


def slowdown(text: str) -> int:
    if LEAST_RAIL_MEGABITS % positive(text):
        raise argparse.ArgumentTypeError(f"{text} does not divide {LEAST_RAIL_MEGABITS}")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from None


def setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name, value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/wire", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="[PEER] SECTION", help=f"a plugin's file; {', '.join(TITLES)}")
    add_rig_options(parser, "weft", STOPWATCH)
    add_directory(parser, "--cpunccl", "nccl-check", required=False)
    add("-k", type=pattern, metavar="REGEX", help="only the rows and points whose names have this")
    add("--list", action="store_true", help="print those names, and measure nothing")
    add("--all", action="store_true", help="print every point of the sweep, not only slow ones")
    add("--set", type=setting, action="append", metavar="NAME=VALUE", help="a variable for weft")
    add(
        "--slowdown",
        type=slowdown,
        default=USUAL_SLOWDOWN,
        metavar="N",
        help="real time over modelled time (default: %(default)s)",
    )
    add(
        "--repeat",
        type=positive,
        default=5,
        metavar="N",
        help="most runs of NCCL and of ping-pong (default: %(default)s)",
    )
    add(
        "--update",
        type=existing_file,
        metavar="PAGE",
        help="also refresh the rows that this page has between <!-- SECTION --> and <!-- end -->",
    )
    add(
        "--plot",
        type=Path,
        metavar="FILE",
        help="where the sweep's plot goes (default: wire.svg beside PAGE, or in BUILD)",
    )
    return parser


def goals_of(section: str, options: argparse.Namespace) -> list[Goal]:
    wanted = options.k or re.compile("")
    if section == "sweep":
        return sweep.goals(wanted)
    goals = {"pingpong": ping_pong_goals, "puts": put_goals}.get(section, modelled_goals)()
    return [goal for goal in goals if wanted.search(goal.name)]


def check_page(options: argparse.Namespace) -> None:
    if options.k or options.set or not options.peer:
        raise ValueError("it shows every row with defaults: give the peer, and no -k or --set")
    for name in options.sections:
        find_section(options.update.read_text("utf-8"), name)


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    words = options.words
    options.peer = Path(words.pop(0)).resolve() if words and words[0] not in TITLES else None
    if options.peer and not options.peer.is_file():
        parser.error(f"{options.peer} is no plugin's file, and none of {', '.join(TITLES)}")
    for name in set(words) - set(TITLES):
        parser.error(f"there is no section '{name}': choose from {', '.join(TITLES)}")
    named = {name: goals_of(name, options) for name in TITLES if name in (words or TITLES)}
    options.sections = {name: goals for name, goals in named.items() if goals}
    if not options.sections:
        parser.error("no row matches -k: see --list")
    experiments = (goal.experiment for goals in named.values() for goal in goals)
    if not (options.cpunccl or options.list) and Collectives in map(type, experiments):
        parser.error("the collectives need --cpunccl: give it, or choose other rows with -k")
    try:
        if options.update:
            check_page(options)
    except ValueError as error:
        parser.error(f"{options.update}: {error}")
    folder = options.update.parent if options.update else options.build
    options.plot = options.plot or folder / "wire.svg"
    if not options.plot.parent.is_dir():
        parser.error(f"there is no directory {options.plot.parent} for the plot")
    return options


def sender_text(results: Results, goal: Goal, who: Contender | None) -> str:
    if goal.figure != Figure.RECEIVER or not isinstance(goal.experiment, Messages):
        return ""
    sample = replace(goal, figure=Figure.SENDER).sample(results, who)
    return number_text(statistics.median(sample)) if sample else ""


def goal_table(
    results: Results, goals: Sequence[Goal], ours: Contender, other: Contender | None
) -> str:
    other_name = other.name if other else "Peer"
    head = ["Measure", ours.name, other_name, "Ratio", "Bound", "Goal", "Met"]
    lines = [[*head, f"Sender: {ours.name}", f"Sender: {other_name}"]]
    lines.append(["---", *["---:"] * 4, "---", "---", "---:", "---:"])
    for goal in goals:
        sample: Sample = goal.sample(results, ours) or []
        cells = Row(goal.name, sample, goal.sample(results, other), goal.target).cells()
        cells.insert(head.index("Bound"), number_text(goal.bound) if goal.bound else "")
        lines.append([*cells, *(sender_text(results, goal, who) for who in (ours, other))])
    return grid(lines)


def measure(section: str, results: Results, options: argparse.Namespace) -> str:
    goals: list[Goal] = options.sections[section]
    ours = Contender("weft", results.lab.rig.weft, tuple(options.set or ()))
    other = (
        Contender("Peer", peer_plugin(options.peer), (), PEER_MOST_RAILS) if options.peer else None
    )
    if section == "failover":
        other = replace(ours, name="Without")
        ours = replace(ours, name="With", settings=(*ours.settings, ("WEFT_FAILOVER", "1")))
        goals = [replace(g, target=NO_SLOWER) if g.figure == Figure.RECEIVER else g for g in goals]
    results.gather((goal.experiment, who) for goal in goals for who in (ours, other) if who)
    if section != "sweep":
        return goal_table(results, goals, ours, other)
    if other:
        goals = sweep.measure_doubtful_again(results, goals, ours, other)
    options.plot.write_text(sweep.plot(results, goals, ours, other))
    print(f"The plot is in {options.plot}.\n")
    slow = sweep.slow_points(results, goals, ours, other)
    shown = goals if options.all or not other else slow
    if shown:
        print(goal_table(results, shown, ours, other))
    return sweep.summary(results, goals, ours, other) if other else ""


def main() -> None:
    options = parse_arguments()
    if options.list:
        for section, goals in options.sections.items():
            print(*(f"{section}: {goal.name}" for goal in goals), sep="\n")
        return
    results = Results(Lab(rig_of(options), options.cpunccl, options.slowdown, options.repeat))
    machine = describe_machine()
    print("Figures from a model, not hardware: medians, with (max - min) / median in brackets.\n")
    for section in options.sections:
        print(f"## {TITLES[section]}\n", flush=True)
        table = f"{measure(section, results, options)}\n{machine}"
        print(table, flush=True)
        if options.update and not results.failures:
            try:
                page = replace_section(options.update.read_text("utf-8"), section, table)
            except ValueError as error:
                sys.exit(f"wire: {options.update}: {error}")
            options.update.write_text(page, "utf-8")
    if results.failures:
        sys.exit(f"wire: {results.failures} runs failed; no page was changed after the first")


if __name__ == "__main__":
    main()
