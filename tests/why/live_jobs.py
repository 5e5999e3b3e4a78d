"""Jobs of real NCCL on stand-in hosts."""

import contextlib
import json
import re
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import processes
from harness.efa_hosts import EfaHosts, software_efa
from harness.provide import provide

HANG_LIMIT_SECONDS = 120
PATIENCE = 2
RAILS = 2


def until(condition, what):
    deadline = time.monotonic() + HANG_LIMIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@dataclass
class Job:
    hosts: EfaHosts
    folder: Path
    per_host: int
    ranks: list = field(default_factory=list)

    def host_of(self, rank):
        return self.hosts.names[rank // self.per_host]

    def order(self, rank, text):
        (self.folder / "order").write_text(text)
        (self.folder / "order").rename(self.folder / f"order.{rank}")

    def inject(self, rule):
        self.order(0, f"inject {rule}")
        until(lambda: not (self.folder / "order.0").exists(), "the rule to be taken")

    def step(self):
        """The one that all ranks have begun; -1 before the first."""
        for index, rank in enumerate(self.ranks):
            assert rank.poll() is None, (self.folder / f"log.{index}").read_text()
        files = [self.folder / f"step.{index}" for index in range(len(self.ranks))]
        return min(int(file.read_text()) if file.exists() else -1 for file in files)

    def run_steps(self, count):
        goal = self.step() + count
        until(lambda: self.step() >= goal, f"step {goal}")


@dataclass
class Cluster:
    hosts: EfaHosts
    build: Path
    rig: Path
    env: dict
    folder: Path
    per_host: int
    stack: contextlib.ExitStack

    def start(self, pattern, name="4711", settings=None, odd_rank=None, odd_settings=None):
        job = Job(self.hosts, self.folder / name, self.per_host)
        job.folder.mkdir()
        size = len(self.hosts.names) * self.per_host
        for rank in range(size):
            host = rank // self.per_host
            env = self.env | {
                "RANK": str(rank),
                "WORLD_SIZE": str(size),
                "LOCAL_RANK": str(rank % self.per_host),
                "SLURM_JOB_ID": name,
                "NCCL_HOSTID": str(host),
                "NCCL_RAS_ADDR": f"127.0.0.1:{free_port()}",
            }
            env |= (settings or {}) | (odd_settings if rank == odd_rank else {})
            command = [*self.hosts.enter(job.host_of(rank)), self.rig / "with-cpucuda"]
            command += [self.rig / "nccl-loop", job.folder, pattern]
            with open(job.folder / f"log.{rank}", "w") as log:
                started = processes.start(command, env, stdout=log, stderr=log)
                job.ranks.append(self.stack.enter_context(started))
        return job

    def why(self, *options):
        command = [self.build / "weft", "why", *self.hosts.options, "--weft", self.build / "weft"]
        env = processes.environment(provide("libfabric", "new"))
        return processes.run(*command, "--patience", str(PATIENCE), *options, env=env)

    def busy_nics(self, host):
        """Those that have carried data, as (number for a rule, name)."""
        command = [self.hosts.launcher, host, self.build / "weft", "stats", "--json"]
        with processes.start(command, self.env) as stats:
            ranks = json.loads(stats.communicate()[0])["processes"]
        rails = [rail for rank in ranks for device in rank["devices"] for rail in device["rails"]]
        busy = {rail["name"] for rail in rails if rail["sent_bytes"] or rail["received_bytes"]}
        names = sorted({rail["name"] for rail in rails}, key=lambda n: int(re.search(r"\d+", n)[0]))
        return [(number, name) for number, name in enumerate(names) if name in busy]

    def answer(self):
        result = self.why("--json")
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["healthy"] else 1)
        return report


@contextlib.contextmanager
def cluster_of(host_count, per_host, build, nccl, softefa, folder, settings=None):
    hosts = EfaHosts(host_count, folder)
    env = processes.environment(build, nccl.libraries, provide("libfabric", "new")) | {
        "NCCL_NET_PLUGIN": "weft",
        "NCCL_NET": "weft",
        "NCCL_RAS_ENABLE": "1",
        "FI_PROVIDER": "efa",
        "SOFTEFA_MODEL": "p5",
        "SOFTEFA_HMEM": "1",
        "SOFTEFA_GPUS": str(per_host),
        "SOFTEFA_NICS": str(per_host * RAILS),
        "SOFTEFA_TIMEOUT_MS": "500",
        "CPUCUDA_GPUS": str(per_host),
        "CPUCUDA_NAP": "1",
    }
    with software_efa(softefa, env | (settings or {})) as inside, contextlib.ExitStack() as stack:
        yield Cluster(hosts, build, nccl.rig, inside, folder, per_host, stack)
