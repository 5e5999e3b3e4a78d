"""Runs checked collectives of the real NCCL through weft, on the rigs, and prints TAP.

LD_LIBRARY_PATH chooses libfabric, and NCCL too if it holds one.
"""

import argparse
import fnmatch
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NoReturn

import evidence
from cases import Case, all_cases
from order_cases import order_cases
from outage_cases import outage_cases
from profiler_cases import profiler_cases
from topology_cases import topology_cases, whole_machine_cases
from tuner_cases import tuner_cases

HANG_LIMIT_SECONDS = 400
MACHINES = Path(__file__).resolve().parents[1] / "topo/machines.py"
NCCL_LEAKS = Path(__file__).resolve().with_name("nccl.leaks")

# The caller's settings must not change what a case tests.
SETTINGS = ("NCCL_", "WEFT_", "FI_", "SOFTEFA_", "SOFTCUDA_", "CPUCUDA_")
HARMLESS_SETTINGS = ("FI_LOG_LEVEL", "SOFTEFA_PRELOAD_FIRST", "SOFTEFA_TMPDIR", "SOFTEFA_VERBOSE")


def directory_with(name: str, text: str) -> Path:
    if not (Path(text) / name).exists():
        raise argparse.ArgumentTypeError(f"{text} has no {name}; build it first")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/stack/run", description=__doc__)
    for option, name, required in (
        ("--build", "libnccl-net-weft.so", True),
        ("--cpunccl", "nccl-check", True),
        ("--softefa", "softefa-run", False),
    ):
        parser.add_argument(
            option,
            type=functools.partial(directory_with, name),
            required=required,
            metavar="DIR",
            help=f"the directory that holds {name}",
        )
    parser.add_argument(
        "--libfabric-has-cuda",
        action="store_true",
        help="use libfabric's own support for GPU memory, which adds GPUDirect on p4d",
    )
    parser.add_argument(
        "--whole-machines",
        action="store_true",
        help="add the slow cases that run a rank on every GPU of two hosts",
    )
    parser.add_argument(
        "--outages",
        action="store_true",
        help="fail rails on more numbers of ranks, and kill a rank on more machines",
    )
    parser.add_argument(
        "--expect-nccl", metavar="VERSION", help="stop if another release of NCCL is loaded"
    )
    parser.add_argument("--seed", type=int, default=7, help="of the device's reordering")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("names", nargs="*", metavar="CASE", help="a name or pattern, as 'p5-*'")
    options = parser.parse_args()
    if options.seed < 1:
        parser.error("--seed must be positive; 0 would turn reordering off")

    cases = all_cases(options.libfabric_has_cuda) + tuner_cases() + outage_cases(options.outages)
    cases += topology_cases(options.libfabric_has_cuda) + profiler_cases(options.build)
    cases += order_cases()
    if options.whole_machines:
        cases += whole_machine_cases(options.libfabric_has_cuda)
    for pattern in options.names:
        if not any(fnmatch.fnmatch(case.name, pattern) for case in cases):
            parser.error(f"no case matches '{pattern}'; --list names them")
    patterns = options.names or ["*"]
    options.cases = [c for c in cases if any(fnmatch.fnmatch(c.name, p) for p in patterns)]
    return options


def common_environment(options: argparse.Namespace) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(SETTINGS) or name in HARMLESS_SETTINGS
    }
    libraries = [str(options.build), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return inherited | {
        "LD_LIBRARY_PATH": ":".join(libraries),
        "LSAN_OPTIONS": f"suppressions={NCCL_LEAKS}:print_suppressions=0",
        "NCCL_NET_PLUGIN": "weft",
        "NCCL_DEBUG_SUBSYS": "INIT,ENV,NET,REG,TUNING",
    }


def machine_environment(case: Case, options: argparse.Namespace, logs: Path) -> dict[str, str]:
    machine = case.machine
    if not machine.efa_model:
        return {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "WEFT_PROTOCOL": machine.protocol}
    return {
        "FI_PROVIDER": "efa",
        "SOFTEFA_MODEL": machine.efa_model,
        "SOFTEFA_GPUS": str(case.gpus_per_host),
        "SOFTEFA_NICS": str(case.gpus_per_host * machine.rails),
        "SOFTEFA_HMEM": str(int(machine.gpu_direct and not options.libfabric_has_cuda)),
        "WEFT_EXPECT_GPUDIRECT": str(int(machine.gpu_direct)),
        "SOFTEFA_SEED": str(options.seed),
        "SOFTEFA_STATS": str(logs / "counters"),
    }


def tree_environment(tree: str, logs: Path) -> dict[str, str]:
    with (logs / "machine.xml").open("w") as file:
        subprocess.run([sys.executable, "-B", MACHINES, tree], stdout=file, check=True)
    return {
        "SOFTEFA_TOPOLOGY": file.name,
        "NCCL_TOPO_DUMP_FILE": str(logs / "topology.xml"),
        "NCCL_GRAPH_DUMP_FILE": str(logs / "graphs.xml"),
    }


def nccl_check(options: argparse.Namespace) -> list[str]:
    return [str(options.cpunccl / "with-cpucuda"), str(options.cpunccl / "nccl-check")]


def command_for(case: Case, options: argparse.Namespace, logs: Path) -> list[str]:
    command = [str(options.softefa / "softefa-run")] if case.machine.efa_model else []
    command += nccl_check(options)
    command += ["-n", str(case.ranks), "-g", str(case.gpus_per_host)]
    command += ["-t", str(HANG_LIMIT_SECONDS), "-l", str(logs)]
    if case.machine.gpu_direct:
        command += ["-x", "GDRDMA"]
    return command + case.arguments.split()


def checks_for(case: Case) -> list[evidence.Check]:
    machine = case.machine
    provider = "efa" if machine.efa_model else "tcp"
    checks: list[evidence.Check] = [
        evidence.went_through_weft,
        evidence.no_warnings_but(case.warnings) if case.warnings else evidence.no_warnings,
        evidence.devices_are(provider, machine.protocol, machine.rails),
    ]
    if machine.tree:  # Its own checks say which NICs are used.
        return [*checks, *case.checks]
    if machine.efa_model:
        checks.append(evidence.sound_nics(case.ranks * machine.rails))
    if machine.gpu_direct:
        checks.append(evidence.registered_dmabufs)
    return [*checks, *case.checks]


def read_if_present(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def run_case(case: Case, options: argparse.Namespace) -> list[str]:
    """Returns what went wrong, and keeps the logs if anything did."""
    logs = Path(tempfile.mkdtemp(prefix=f"weft-{case.name}."))
    settings = machine_environment(case, options, logs) | case.environment
    if case.machine.tree:
        settings |= tree_environment(case.machine.tree, logs)
    command = command_for(case, options, logs)
    result = subprocess.run(
        command,
        env=common_environment(options) | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    found = evidence.Evidence(
        [read_if_present(logs / f"rank{rank}.log") for rank in range(case.ranks)],
        evidence.parse_counters(read_if_present(logs / "counters")),
        read_if_present(logs / "topology.xml"),
        read_if_present(logs / "graphs.xml"),
        result.stdout,
    )
    problems = [f"nccl-check ended with status {result.returncode}"] if result.returncode else []
    problems += [problem for check in checks_for(case) for problem in check(found)]
    if not problems:
        shutil.rmtree(logs)
        return []
    assignments = [f"{name}={value}" for name, value in settings.items()]
    rerun = shlex.join(["env", "NCCL_NET_PLUGIN=weft", *assignments, *command])
    return [*problems, f"logs: {logs}", f"command: {rerun}", *result.stdout.splitlines()]


def bail_out(reason: str) -> NoReturn:
    print(f"Bail out! {reason}")
    sys.exit(1)


def nccl_release(options: argparse.Namespace) -> tuple[int, int]:
    result = subprocess.run(
        [*nccl_check(options), "-V"],
        env=common_environment(options),
        capture_output=True,
        text=True,
    )
    version = re.match(r"NCCL (\d+)\.(\d+)\.\d+", result.stdout)
    if not version:
        bail_out(f"nccl-check does not start: {' '.join(result.stderr.split())}")
    if options.expect_nccl and version[0] != f"NCCL {options.expect_nccl}":
        bail_out(f"{version[0]} was loaded; put {options.expect_nccl} first on LD_LIBRARY_PATH")
    print(f"# {version[0]}")
    return int(version[1]), int(version[2])


def refuse_default_plugin(options: argparse.Namespace) -> None:
    """Such a file would hide that NCCL 2.28 and 2.29 forget which plugin was asked for."""
    for directory in common_environment(options)["LD_LIBRARY_PATH"].split(":"):
        if (Path(directory) / "libnccl-net.so").exists():
            bail_out(f"{directory} holds a libnccl-net.so; take it off the library path")


def reason_to_skip(case: Case, options: argparse.Namespace, nccl: tuple[int, int]) -> str | None:
    if case.machine.efa_model and not options.softefa:
        return "needs the software EFA device (--softefa)"
    if nccl < case.oldest_nccl:
        return f"needs NCCL {case.oldest_nccl[0]}.{case.oldest_nccl[1]} or newer"
    return None


def main() -> int:
    options = parse_arguments()
    if options.list:
        print(*(case.name for case in options.cases), sep="\n")
        return 0
    refuse_default_plugin(options)
    nccl = nccl_release(options)
    print(f"1..{len(options.cases)}", flush=True)
    failed = False
    for number, case in enumerate(options.cases, 1):
        if reason := reason_to_skip(case, options, nccl):
            print(f"ok {number} - {case.name} # SKIP {reason}", flush=True)
            continue
        start = time.monotonic()
        problems = run_case(case, options)
        failed |= bool(problems)
        print(f"{'not ok' if problems else 'ok'} {number} - {case.name}")
        for line in [*problems, f"{time.monotonic() - start:.0f} s"]:
            print(f"# {line}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
