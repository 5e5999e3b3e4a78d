"""Runs one case of real NCCL through weft, on the rigs, and checks what it left behind."""

import sys
from dataclasses import dataclass
from pathlib import Path

import evidence
import pytest
from cases import Case
from evidence import read_if_present

from harness import processes
from harness.fixtures import Nccl
from harness.processes import ON_LOOPBACK, SOURCE
from harness.provide import provide

# Those that the tests install, beside the one that they find on the machine.
RELEASES = ("2.26.5", "2.27.7", "2.28.3", "2.29.7", "2.30.7", "2.31.2", "2.32.7")
HANG_LIMIT_SECONDS = 400
COMPAT = "nccl-compat"  # the directory of a build that holds aws-ofi-nccl's names


def job_environment(*libraries: Path | str) -> dict[str, str]:
    return processes.environment(*libraries) | {
        "LSAN_OPTIONS": f"suppressions={SOURCE}/tests/stack/nccl.leaks:print_suppressions=0",
        "NCCL_DEBUG_SUBSYS": "INIT,ENV,NET,REG,TUNING",
    }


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


@dataclass(frozen=True)
class Stack:
    config: pytest.Config
    build: Path
    nccl: Nccl
    logs: Path
    sanitizer_runtime: str = ""

    def machine_settings(self, case: Case) -> dict[str, str]:
        machine = case.machine
        if not machine.efa_model:
            return ON_LOOPBACK | {"WEFT_PROTOCOL": machine.protocol}
        return {
            "FI_PROVIDER": "efa",
            "SOFTEFA_MODEL": machine.efa_model,
            "SOFTEFA_GPUS": str(case.gpus_per_host),
            "SOFTEFA_NICS": str(case.gpus_per_host * machine.rails),
            "SOFTEFA_HMEM": str(int(machine.gpu_direct and not self.config.option.cuda_libfabric)),
            "WEFT_EXPECT_GPUDIRECT": str(int(machine.gpu_direct)),
            "SOFTEFA_SEED": str(self.config.option.seed),
            "SOFTEFA_STATS": str(self.logs / "counters"),
            "SOFTEFA_PRELOAD_FIRST": self.sanitizer_runtime,
        }

    def tree_settings(self, tree: str) -> dict[str, str]:
        file = self.logs / "machine.xml"
        file.write_text(processes.succeed(sys.executable, SOURCE / "tests/topo/machines.py", tree))
        return {
            "SOFTEFA_TOPOLOGY": str(file),
            "NCCL_TOPO_DUMP_FILE": str(self.logs / "topology.xml"),
            "NCCL_GRAPH_DUMP_FILE": str(self.logs / "graphs.xml"),
        }

    def environment(self, case: Case) -> dict[str, str]:
        libfabric = self.config.option.cuda_libfabric or provide(
            "libfabric", "new" if case.machine.efa_model else "best"
        )
        own = [self.build, *(self.build / directory for directory in case.libraries)]
        env = job_environment(*own, self.nccl.libraries, libfabric)
        if COMPAT not in case.libraries:
            # Such a file would hide that NCCL 2.28 and 2.29 forget which plugin was asked for.
            for folder in env["LD_LIBRARY_PATH"].split(":"):
                assert not Path(folder, "libnccl-net.so").exists(), "take it off the library path"
            env["NCCL_NET_PLUGIN"] = "weft"
        env |= self.machine_settings(case)
        env |= {name: text.format(build=self.build) for name, text in case.environment.items()}
        return env | (self.tree_settings(case.machine.tree) if case.machine.tree else {})

    def command(self, case: Case) -> list[str]:
        command = [f"{provide('rig', 'softefa')}/softefa-run"] if case.machine.efa_model else []
        command += self.nccl.check_command
        command += ["-n", str(case.ranks), "-g", str(case.gpus_per_host)]
        command += ["-t", str(HANG_LIMIT_SECONDS), "-l", str(self.logs)]
        if case.machine.gpu_direct:
            command += ["-x", "GDRDMA"]
        return command + case.arguments.split()

    def run(self, case: Case) -> tuple[int, evidence.Evidence]:
        if self.nccl.release < case.oldest_nccl:
            pytest.skip("needs NCCL {}.{} or newer".format(*case.oldest_nccl))
        result = processes.run(*self.command(case), env=self.environment(case))
        return result.returncode, evidence.Evidence(
            [read_if_present(self.logs / f"rank{rank}.log") for rank in range(case.ranks)],
            evidence.parse_counters(read_if_present(self.logs / "counters")),
            read_if_present(self.logs / "topology.xml"),
            read_if_present(self.logs / "graphs.xml"),
            result.stdout,
        )

    def check(self, case: Case) -> None:
        status, found = self.run(case)
        problems = [problem for check in checks_for(case) for problem in check(found)]
        if status:
            problems.insert(0, f"{self.nccl.checker} ended with status {status}")
        if problems:
            pytest.fail("\n".join([*problems, f"The logs are in {self.logs}"]), pytrace=False)
