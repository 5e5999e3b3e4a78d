"""Runs weft doctor on a host that is healthy but for what a case changes."""

import contextlib
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import processes

HANG_LIMIT_SECONDS = 200
LOOPBACK = "127.0.0.1"

Process = subprocess.Popen[str]
Settings = dict[str, str]


@dataclass
class Result:
    status: int
    output: str
    errors: str
    ignored: frozenset[str]

    @property
    def report(self) -> Any:
        assert self.output.startswith("{"), self
        return json.loads(self.output)

    def finds(self, *expected: str, maybe: tuple[str, ...] = ()) -> "Result":
        """Exactly these findings, each as "id" or "id: part of what was seen"."""
        findings = self.report["findings"]
        optional = self.ignored | set(maybe)
        wanted = [text.partition(": ") for text in expected]
        assert {f["id"] for f in findings} - optional == {w[0] for w in wanted} - optional, self
        for name, _, seen in wanted:
            assert any(f["id"] == name and seen in f["seen"] for f in findings), (seen, self)
        assert all(f["fix"].endswith(".") for f in findings), self
        healthy = all(f["severity"] == "note" for f in findings)
        assert self.report["healthy"] == healthy and self.status == int(not healthy), self
        return self

    def rails(self, field: str) -> list[Any]:
        return [rail[field] for rail in self.report["rails"]]


@dataclass
class Host:
    build: Path
    softefa: Path | None
    libfabric: str
    scratch: Path

    @property
    def pretend(self) -> Path:
        return self.build / "tests/doctor/libpretend.so"

    @property
    def plugin(self) -> Path:
        return self.build / "libnccl-net-weft.so"

    def library_path(self, *first: Path) -> str:
        return processes.library_path(*first, self.libfabric)

    def environment(self) -> Settings:
        settings = processes.environment(self.build, self.libfabric)
        settings |= {"NCCL_NET_PLUGIN": "weft", "NCCL_CONF_FILE": "/dev/null"}
        if not self.softefa:
            tcp = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "HWLOC_SYNTHETIC": "pu:1"}
            return settings | tcp
        return settings | {
            "SOFTEFA_PRELOAD_FIRST": str(self.pretend),
            "SOFTEFA_MODEL": "p5",
            "SOFTEFA_INSTANCE": "test.large",
            "SOFTEFA_NICS": "2",
            "SOFTEFA_HMEM": "1",
            "SOFTEFA_HOST": "0",
            "SOFTEFA_TIMEOUT_MS": "100",
        }

    def start(
        self, arguments: tuple[str, ...], settings: Settings
    ) -> AbstractContextManager[Process]:
        """The setting BEFORE is a shell command, which runs inside the rig."""
        command = ["sh", "-ec", 'eval "${BEFORE:-}"; exec "$@"', "sh", str(self.build / "weft")]
        if self.softefa:
            command.insert(0, str(self.softefa / "softefa-run"))
        return processes.start([*command, "doctor", *arguments], self.environment() | settings)

    def finish(self, process: Process) -> Result:
        output, errors = process.communicate(timeout=HANG_LIMIT_SECONDS)
        # Without the rig, these depend on the machine.
        ignored = () if self.softefa else ("no-cuda", "open-files")
        return Result(process.returncode, output, errors, frozenset(ignored))

    def run(self, *arguments: str, **settings: str) -> Result:
        with self.start(arguments, settings) as process:
            return self.finish(process)

    def check(self, *arguments: str, **settings: str) -> Result:
        return self.run("--json", "--nccl", str(self.pretend), *arguments, **settings)

    @contextlib.contextmanager
    def listener(self, *arguments: str, **settings: str) -> Iterator[tuple[Process, int]]:
        own = ("--json", "--nccl", str(self.pretend), "--listen", LOOPBACK, "--port", "0")
        with self.start((*own, *arguments), settings) as process:
            assert process.stderr
            line = process.stderr.readline()
            found = re.fullmatch(rf"weft: listening on {LOOPBACK}, port (\d+)\n", line)
            assert found, line
            yield process, int(found[1])

    def pair(self, here: Settings, there: Settings, *arguments: str) -> tuple[Result, Result]:
        """The reports of a client and of its listener."""
        wire = {"SOFTEFA_FABRIC": str(self.scratch / "fabric")}
        with self.listener(*arguments, **wire | {"SOFTEFA_HOST": "1"} | there) as (process, port):
            client = self.check(LOOPBACK, "--port", str(port), *arguments, **wire | here)
            return client, self.finish(process)
