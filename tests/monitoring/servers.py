"""The exporter and a real Prometheus, on free ports of loopback."""

import contextlib
import json
import os
import re
import struct
import subprocess
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from harness import processes
from harness.provide import provide

EXAMPLES = processes.SOURCE / "examples"
HANG_LIMIT_SECONDS = 60


def until(condition, seconds=HANG_LIMIT_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return result


def get(url):
    """Past any proxy that the environment names."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=HANG_LIMIT_SECONDS) as reply:
        return reply.read().decode()


@contextlib.contextmanager
def made_up_job(devices=1, errors=0, **options):
    """Yields the pid of a process with a stats file of version 1, whose layout is final."""
    head = struct.pack("=8sII32s64s", b"weftstat", 1, devices, b"7", b"4711").ljust(41072, b"\0")
    counters = [1, 1, 1, 1, errors, 0, 0, 0, 0, 0]
    rails = [struct.pack("=64sQ10Q", b"nic%d" % rail, 100000, *counters) for rail in range(8)]
    with open(os.memfd_create("weft-stats"), "wb", buffering=0) as file:
        file.write(head + (struct.pack("=5Q", 8, 0, 1, 1, 1) + b"".join(rails)) * devices)
        job = subprocess.Popen(["sleep", "600"], pass_fds=[file.fileno()], **options)
    try:
        yield str(job.pid)
    finally:
        job.kill()
        job.wait()


@dataclass
class Exporter:
    process: subprocess.Popen
    host: str
    port: int

    def scrape(self):
        return get(f"http://{self.host}:{self.port}/metrics")

    def open_files(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


@contextlib.contextmanager
def exporter(testbed, *pids, address="0", launcher=()):
    """It must outlast the block, and then end on SIGTERM without a word."""
    command = [*launcher, testbed.build / "weft", "stats", "--listen", address, *pids]
    with processes.start(command, processes.environment(testbed.libfabric)) as process:
        line = process.stderr.readline()
        listening = re.search(r"listening on (\S+), port (\d+)", line)
        assert listening, line
        yield Exporter(process, listening[1], int(listening[2]))
        process.terminate()
        assert process.communicate(timeout=5) == ("", "") and process.returncode == 0


def prometheus_tool(name):
    return Path(provide("prometheus"), name)


@dataclass
class Prometheus:
    address: str

    def ask(self, path, parameters):
        query = urllib.parse.urlencode(parameters)
        answer = json.loads(get(f"http://{self.address}/api/v1/{path}?{query}"))
        assert answer["status"] == "success" and not answer.get("warnings"), answer
        return answer["data"]

    def query(self, expression):
        return self.ask("query", {"query": expression})["result"]

    def is_ready(self):
        with contextlib.suppress(OSError):
            return get(f"http://{self.address}/-/ready")


@contextlib.contextmanager
def prometheus(folder, target, job_id):
    """Runs on the example's files, but at a faster pace, and blind to this machine's other jobs."""
    text = (EXAMPLES / "prometheus.yml").read_text().replace("15s", "1s")
    text = text.replace(":7473", f":{target.port}")
    text = text.replace("- weft-alerts", f"- {EXAMPLES}/weft-alerts")
    text += "    metric_relabel_configs:\n"
    text += f"      - {{source_labels: [job_id], regex: '{job_id}', action: keep}}\n"
    (folder / "prometheus.yml").write_text(text)
    log = folder / "prometheus.log"
    command = [prometheus_tool("prometheus"), "--web.listen-address=127.0.0.1:0"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with log.open("w") as file, processes.start(command, {}, cwd=folder, stderr=file) as process:
        until(lambda: process.poll() is not None or listening_port(process.pid))
        assert process.poll() is None, log.read_text()
        server = Prometheus(f"127.0.0.1:{listening_port(process.pid)}")
        until(server.is_ready)
        yield server


def listening_port(pid):
    """Prometheus does not say which free port it took."""
    links = set()
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(entry))
    for fields in map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:]):
        if fields[3] == "0A" and f"socket:[{fields[9]}]" in links:
            return int(fields[1].partition(":")[2], 16)
