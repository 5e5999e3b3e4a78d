"""Times collectives of the real NCCL, on the CPU stand-in for CUDA."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rig import Machine, MeasurementError, Plugin
from runs import Runs
from table import Row, size_text
from times import FEW_RUNS

RANKS = 3
MACHINE = Machine(rails=2)
OPERATIONS = {"allreduce-float": "All-reduce", "sendrecv": "All-to-all"}
SMALLEST, FACTOR, LARGEST = 1 << 10, 64, 4 << 20
ITERATIONS = 20

SOCKETS = Plugin("sockets", Path())


def run_nccl_check(runs: Runs, plugin: Plugin, arguments: Sequence[str]) -> str:
    """nccl-check fails if a value is wrong, or if NCCL took another network."""
    assert runs.cpunccl
    route = "Socket" if plugin == SOCKETS else "GDRDMA"
    with tempfile.TemporaryDirectory(prefix="weft-bench.") as directory:
        command = [str(runs.cpunccl / "with-cpucuda"), str(runs.cpunccl / "nccl-check")]
        command += ["-x", route, "-l", directory, *arguments]
        # Some releases of NCCL take a plugin only by name.
        Path(directory, "libnccl-net-measured.so").symlink_to(plugin.file)
        settings = MACHINE.settings(plugin) | {
            "NCCL_NET_PLUGIN": "none" if plugin == SOCKETS else "measured"
        }
        return runs.rig.run(MACHINE, settings, command, libraries=[Path(directory)])


def time_collectives(runs: Runs, plugin: Plugin) -> dict[tuple[str, int], float]:
    arguments = [f"-n{RANKS}", f"-b{SMALLEST}", f"-f{FACTOR}", f"-e{LARGEST}", f"-i{ITERATIONS}"]
    output = run_nccl_check(runs, plugin, [*arguments, "-o", ",".join(OPERATIONS)])
    found = re.findall(r"^(\S+) +(\d+) bytes: ([\d.]+) us$", output, re.MULTILINE)
    if not found:
        raise MeasurementError(f"nccl-check printed no times:\n{output}")
    return {(name, int(size)): float(time) for name, size, time in found}


def collective_rows(runs: Runs) -> Iterator[Row]:
    plugins = (*runs.plugins, SOCKETS)
    ours, *others = runs.in_turn(plugins, lambda p: time_collectives(runs, p), FEW_RUNS)
    for other, theirs in zip(("the peer", "NCCL's sockets"), others, strict=True):
        for key in next(iter(ours + theirs), {}):
            name = f"{OPERATIONS[key[0]]} of {size_text(key[1])}, µs, against {other}"
            yield Row(name, [run[key] for run in ours], [run[key] for run in theirs])
