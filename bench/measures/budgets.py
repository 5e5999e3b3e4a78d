"""Holds weft's counts on the software EFA device to their budgets, and prints TAP.

LD_LIBRARY_PATH chooses libfabric.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import counts
import lockstep
import one_sided
from lockstep import Crowd, Job, Outcome, Reading
from rig import MeasurementError, add_rig_options, existing_file, rig_of
from scale import REGION_EACH, ROAMING, crowded

CASES = {
    "8B": (counts.ONE_RAIL, counts.SMALL),
    "8B-send-first": (counts.ONE_RAIL, counts.SMALL_EARLY),
    "8B-one-at-a-time": (counts.ONE_RAIL, counts.SINGLE),
    "8B-eager": (counts.HOST_MEMORY, counts.SINGLE_EARLY),
    "8B-1000-connections": (crowded(Crowd(connections=1000)), ROAMING),
    "8B-region-each": (crowded(Crowd(regions=100), REGION_EACH), REGION_EACH),
    "512KiB-4-rails": (counts.FOUR_RAILS, counts.LARGE),
    "empty-test": (counts.ONE_RAIL, counts.IDLE),
    "empty-test-4-rails": (counts.FOUR_RAILS, counts.IDLE),
    "put-signal": (one_sided.MAPPED, one_sided.SINGLE),
    "put-signal-burst": (one_sided.MAPPED, one_sided.MANY),
    "put-burst": (one_sided.MAPPED, one_sided.PLAIN),
    "bare-signal": (one_sided.MAPPED, one_sided.BARE),
    "put-va-signal": (one_sided.MAPPED, one_sided.ADDRESSED),
    "empty-progress": (one_sided.MAPPED, one_sided.IDLE),
    "loopback-signal": (one_sided.LOOPBACK, one_sided.SINGLE),
    "loopback-burst": (one_sided.LOOPBACK, one_sided.MANY),
    "loopback-va-signal": (one_sided.LOOPBACK, one_sided.ADDRESSED),
}
COLUMNS = {
    "instructions": Reading.instructions,
    "own instructions": Reading.own_instructions,
    "work requests": Reading.work_requests,
    "doorbells": Reading.doorbells,
}


def parse_budgets(text: str) -> Iterator[tuple[str, list[float]]]:
    for line in text.splitlines():
        if not (words := line.partition("#")[0].split()):
            continue
        limits = [float(word) for word in words[1:]]
        if len(limits) != len(COLUMNS) or not all(map(math.isfinite, limits)):
            raise ValueError(f"'{words[0]}' needs one number each for {', '.join(COLUMNS)}")
        yield words[0], limits


def read_budgets(file: Path) -> dict[str, list[float]]:
    budgets = list(parse_budgets(file.read_text("utf-8-sig")))
    if sorted(name for name, _ in budgets) != sorted(CASES):
        raise ValueError(f"it needs exactly one line for each of {', '.join(CASES)}")
    return dict(budgets)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/budget", description=__doc__)
    add_rig_options(parser)
    default = Path(__file__).parent.with_name("budgets.txt")
    parser.add_argument("--budgets", type=existing_file, default=default, help="%(default)s")
    options = parser.parse_args()
    try:
        budgets = read_budgets(options.budgets)
    except ValueError as error:
        parser.error(f"{options.budgets}: {error}")

    rig = rig_of(options)
    outcomes: dict[Job, Outcome] = {}
    number, failed = 0, False
    print(f"1..{len(CASES) * len(COLUMNS)}")
    for name, (job, phase) in CASES.items():
        try:
            outcomes[job] = outcomes.get(job) or lockstep.run(rig, rig.weft, job)
        except MeasurementError as error:
            print("Bail out!", str(error).replace("\n", "\n# "))
            return 1
        for (column, figure), limit in zip(COLUMNS.items(), budgets[name], strict=True):
            count = figure(outcomes[job].readings[phase])
            number, failed = number + 1, failed or count > limit
            verdict = "not ok" if count > limit else "ok"
            print(f"{verdict} {number} - {name}: {count:.2f} {column}, of {limit:g}", flush=True)
    if failed:
        print("# bench/profile shows where the instructions go.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
