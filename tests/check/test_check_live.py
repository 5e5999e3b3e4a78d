"""weft check with real doctors, on stand-in hosts of the software EFA with link rates."""

import contextlib
import json
import os
import random
import socket

import pytest

from harness import processes
from harness.efa_hosts import EfaHosts, software_efa
from harness.provide import provide

pytestmark = pytest.mark.suite("cli")
ON_REQUEST = pytest.mark.suite("check_trials")
NICS = ("rdmap19s0", "rdmap20s0")


def first_of_free_ports(count):
    """They lie below those that Linux gives to clients."""
    while True:
        first = random.SystemRandom().randrange(10000, 30000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


@pytest.fixture
def check_hosts(build, softefa, tmp_path):
    def check(count, faults, mbps, *options):
        hosts = EfaHosts(count, tmp_path)
        pretend = build / "tests/doctor/libpretend.so"
        env = processes.environment(build, provide("libfabric", "new")) | {
            "NCCL_NET_PLUGIN": "weft",
            "NCCL_CONF_FILE": "/dev/null",
            "SOFTEFA_PRELOAD_FIRST": str(pretend),
            "SOFTEFA_MODEL": "p5",
            "SOFTEFA_INSTANCE": "test.large",
            "SOFTEFA_NICS": str(len(NICS)),
            "SOFTEFA_HMEM": "1",
            "SOFTEFA_LINK_MBPS": str(mbps),
            "SOFTEFA_FAULTS": faults,
        }
        command = [build / "weft", "check", *hosts.options, "--weft", build / "weft", "--json"]
        command += ["--nccl", pretend, "--port", str(first_of_free_ports(count)), *options]
        with software_efa(softefa, env) as inside:
            result = processes.run(*command, env=inside)
        report = json.loads(result.stdout)
        problems = [f for f in report["findings"] if f["severity"] != "note"]
        assert result.returncode == (1 if problems else 0)
        return report["exclude"], [(f["id"], *f["hosts"], f["nic"]) for f in problems]

    return check


def test_weak_nic_among_3_hosts(check_hosts):
    found = check_hosts(3, "weak:host=1:nic=1", 8000)
    assert found == ("host2", [("slow-nic", "host2", NICS[1])])


@ON_REQUEST
def test_weak_nic_among_16_hosts(check_hosts):
    found = check_hosts(16, "weak:host=10:nic=1", 1000)
    assert found == ("host11", [("slow-nic", "host11", NICS[1])])


@ON_REQUEST
@pytest.mark.parametrize("when", ["", ":after=150"], ids=["from the start", "on the wire"])
def test_dead_nic_among_16_hosts(check_hosts, when):
    found = check_hosts(16, f"down:host=4:nic=0{when}", 1000)
    assert found == ("host5", [("dead-nic", "host5", NICS[0])])


@ON_REQUEST
def test_host_whose_rails_are_all_weak(check_hosts):
    assert check_hosts(5, "weak:host=4", 4000) == ("host5", [("slow-rails", "host5", None)])


@ON_REQUEST
def test_16_healthy_hosts_on_a_busy_machine(check_hosts):
    with contextlib.ExitStack() as stack:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            stack.enter_context(processes.start(["sh", "-c", "while :; do :; done"], None))
        assert check_hosts(16, "", 1000) == ("", [])
