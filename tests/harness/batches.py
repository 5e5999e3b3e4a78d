"""Lists and runs the cases of a C program in one configuration.

Starting libfabric and the rig takes longer than most cases do. So the selected cases of a batch run
in one call of the program, which gives each a process of its own.
"""

from dataclasses import dataclass

import pytest

from harness import configurations, processes, tap
from harness.once import once
from harness.provide import build_directory, provide, sanitizer_runtime

LONG = {"TEST_LONG": "1", "TEST_HANG_LIMIT": "600"}


@dataclass(frozen=True)
class Batch:
    program: str  # tests/PROGRAM/PROGRAM
    configuration: str
    build: str = "main"
    is_long: bool = False

    def __str__(self):
        words = [self.build, "long" * self.is_long, self.program, self.configuration]
        return "-".join(word for word in words if word not in ("", "main", "alone"))

    def settings(self):
        table = configurations.SWEEP if self.program == "sweep" else configurations.CONTRACT
        return table[self.configuration] | (LONG if self.is_long else {})

    def call(self, config, *arguments):
        build, settings = build_directory(config, self.build), self.settings()
        command, libfabric = [build / "tests" / self.program / self.program], "best"
        # On cxi the rig lends only its stand-in for CUDA.
        if settings.get("FI_PROVIDER") in ("efa", "cxi"):
            command.insert(0, f"{provide('rig', 'softefa')}/softefa-run")
            libfabric = "old" if self.configuration == "efa-full" else "new"
            first = sanitizer_runtime(self.build)
            if settings["FI_PROVIDER"] == "cxi":
                first += f" {build}/tests/cxi/libcxi-wrapper.so"
            settings["SOFTEFA_PRELOAD_FIRST"] = first
        env = processes.environment(provide("libfabric", libfabric)) | settings
        env.setdefault("TEST_PLUGIN", str(build / "libnccl-net-weft.so"))
        result = processes.run(*command, *arguments, env=env, cwd=build)
        return result.returncode, result.stdout

    def cases(self, config):
        """The program leaves out those that need what this configuration lacks."""
        status, output = once((self, "--list"), lambda: self.call(config, "--list"))
        names = [line for line in output.splitlines() if line.isidentifier()]
        if status or not names:
            pytest.fail(f"{self} could not list its cases:\n{output}", pytrace=False)
        return names

    def run(self, config, names):
        """Returns the status and the output."""
        return once((self, names), lambda: self.call(config, *names))

    def check(self, config, names, name):
        status, output = self.run(config, names)
        verdicts = tap.parse(output)
        own = [verdict for verdict in verdicts if verdict.name == name]
        if not own or name == names[-1]:
            tap.check_ending(status, output, verdicts)
        (verdict,) = own
        verdict.check()
