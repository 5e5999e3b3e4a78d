"""Shows where a plugin spends its instructions, by function, on the software EFA device.

Figures are per message (or put, poll or registration). LD_LIBRARY_PATH chooses libfabric.
"""

import argparse
import sys
from collections import Counter

import lockstep
from callgrind import Cost
from lockstep import ENDS, KINDS, ONE_SIDED_KINDS, Crowd, Job, Phase, Reading
from rig import (
    SIGNAL_WAYS,
    Machine,
    MeasurementError,
    add_rig_options,
    existing_file,
    peer_plugin,
    positive,
    rig_of,
)

SMALLEST_SHOWN = 0.5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/profile", description=__doc__)
    add_rig_options(parser)
    parser.add_argument("--plugin", type=existing_file, metavar="FILE", help="in place of weft")
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0], help="default: %(default)s")
    for name, default, meaning in (
        ("size", 8, "bytes in a message"),
        ("depth", 8, "messages in flight, up to 8, or one-sided operations, up to 32"),
        ("repeats", 64, "batches of that many"),
        ("rails", 1, "NICs"),
        *((name, 1, "at each end") for name in ("threads", "communicators", "connections")),
        ("regions", 1, "at each end"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(f"--{name}", type=positive, default=default, metavar="N", help=text)
    parser.add_argument("--host-memory", action="store_true", help="in place of GPU memory")
    parser.add_argument("--no-eager", action="store_true", help="turn eager sends off")
    parser.add_argument("--failover", action="store_true", help="with WEFT_FAILOVER=1")
    parser.add_argument(
        "--signals",
        choices=SIGNAL_WAYS,
        default=SIGNAL_WAYS[0],
        help="how weft publishes them, in the one-sided kinds (default: %(default)s)",
    )
    parser.add_argument("--lines", action="store_true", help="list source lines")
    return parser.parse_args()


def name_of(cost: Cost, with_line: bool) -> str:
    name = f"{cost.owner:9}  {cost.function}" + (f"  {cost.line}" if with_line else "")
    return f"{name} -> {cost.callee}" if cost.callee else name


def show(reading: Reading, with_lines: bool) -> None:
    for end in ENDS:
        totals: Counter[str] = Counter()
        for cost in reading.costs[end]:
            totals[name_of(cost, with_lines)] += cost.events["Ir"]
        print(f"{totals.total() / reading.units:9.1f}  {end}")
        for name, count in totals.most_common():
            if count / reading.units >= SMALLEST_SHOWN:
                print(f"{count / reading.units:9.1f}    {name}")
        print()
    print(
        f"{reading.instructions():,.0f} instructions, {reading.own_instructions():,.0f} of them in "
        f"the plugin; {reading.atomics():.2f} atomic; {reading.locks('libfabric'):.2f} locks in "
        f"libfabric; {reading.work_requests():.2f} work requests; {reading.doorbells():.2f} "
        f"doorbells to send, {reading.device('rq_doorbells'):.2f} to receive"
    )


def main() -> None:
    options = parse_arguments()
    rig = rig_of(options)
    plugin = peer_plugin(options.plugin) if options.plugin else rig.weft
    signals = options.signals if options.kind in ONE_SIDED_KINDS else None
    machine = Machine(
        options.rails, eager=not options.no_eager, failover=options.failover, signals=signals
    )
    counts = (options.threads, options.communicators, options.connections, options.regions)
    crowd = Crowd(*counts, on_gpu=not options.host_memory)
    phase = Phase(options.kind, options.size, options.depth, options.repeats)
    try:
        outcome = lockstep.run(rig, plugin, Job(machine, crowd, (phase,)))
    except MeasurementError as error:
        sys.exit(f"profile: {error}")
    show(outcome.readings[phase], options.lines)


if __name__ == "__main__":
    main()
