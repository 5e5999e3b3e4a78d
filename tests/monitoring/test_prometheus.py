"""Tests the alert rules and the dashboard with promtool and a real Prometheus."""

import contextlib
import json
import os
import re
import signal
import time
import uuid
from pathlib import Path

import pytest
from servers import EXAMPLES, exporter, made_up_job, prometheus, prometheus_tool, until

from harness import processes

pytestmark = pytest.mark.suite("cli")

CASES = Path(__file__).with_name("alert-cases.yml")
DASHBOARD = json.loads((EXAMPLES / "weft-dashboard.json").read_text())
QUERIES = [(p["title"], t["expr"]) for p in DASHBOARD["panels"] for t in p["targets"]]
RULES = (EXAMPLES / "weft-alerts.yml").read_text()


def test_rules_pass_their_cases():
    processes.succeed(prometheus_tool("promtool"), "check", "config", EXAMPLES / "prometheus.yml")
    processes.succeed(prometheus_tool("promtool"), "test", "rules", CASES)
    assert set(re.findall(r"- alert: (\w+)", RULES)) == set(
        re.findall(r"Weft\w+", CASES.read_text())
    )


@pytest.mark.on_tcp
def test_page_is_sound_and_has_every_metric_that_is_asked_for(testbed, tmp_path):
    with made_up_job() as pid, exporter(testbed, pid) as server:
        page = server.scrape()
    (tmp_path / "page").write_text(page)
    with (tmp_path / "page").open() as file:
        command = [prometheus_tool("promtool"), "check", "metrics"]
        with processes.start(command, {}, stdin=file) as check:
            assert check.communicate() == ("", "") and check.returncode == 0
    wanted = set(re.findall(r"weft_\w+", RULES + json.dumps(DASHBOARD)))
    assert wanted and wanted <= set(re.findall(r"(?m)^(\w+){", page))


def answered(server, job_id=".*"):
    """Runs every query as Grafana would over the last minutes. Returns those that gave data."""
    now = time.time()
    span = {"start": now - 300, "end": now, "step": 1}
    values = {"$job_id": job_id, "$instance": ".*", "$__rate_interval": "4s"}
    return {
        (title, query)
        for title, query in QUERIES
        for filled in [re.sub(r"\$\w+", lambda name: values[name[0]], query)]
        if server.ask("query_range", span | {"query": filled})["result"]
    }


def shows(server, title, word=""):
    return any(title == panel and word in query for panel, query in answered(server))


def firing(server):
    return {alert["metric"]["alertname"] for alert in server.query('ALERTS{alertstate="firing"}')}


def ever_raised(server):
    """Also those that were only pending."""
    return {alert["metric"]["alertname"] for alert in server.query("ALERTS[1h]")}


@pytest.mark.on_tcp
def test_prometheus_runs_the_dashboard_and_sees_errors_from_before_it_started(testbed, tmp_path):
    with (
        made_up_job(errors=3) as pid,
        exporter(testbed, pid) as target,
        prometheus(tmp_path, target, "4711") as server,
    ):
        assert until(lambda: firing(server)) == {"WeftErrors"}
        of_traffic_or_faults = {"Least busy rails", "Longest waits", "Paths in trouble"}
        expected = {query for query in QUERIES if query[0] not in of_traffic_or_faults}
        until(lambda: answered(server, "4711") == expected)
        assert not answered(server, "another")
        for variable in DASHBOARD["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values = server.ask(
                f"label/{label}/values", {"match[]": series.replace("$job_id", ".*")}
            )
            assert values == [{"job_id": "4711", "instance": f"127.0.0.1:{target.port}"}[label]]


@pytest.fixture
def fabric(tmp_path):
    return {"SOFTEFA_FABRIC": str(tmp_path / "fabric"), "SOFTEFA_TMPDIR": str(tmp_path)}


@pytest.fixture
def inject(softefa, fabric):
    return lambda rule: processes.succeed(softefa / "softefa-ctl", "inject", rule, env=fabric)


@pytest.fixture
def watched_job(testbed, nccl, fabric, tmp_path):
    """Starts real NCCL on two hosts of four rails, and yields it with its Prometheus."""
    job_id = uuid.uuid4().hex

    @contextlib.contextmanager
    def start(seconds=600, **settings):
        env = processes.environment(testbed.build, testbed.libfabric) | fabric | settings
        env |= processes.SOFTWARE_P5 | {"NCCL_NET_PLUGIN": "weft", "SLURM_JOB_ID": job_id}
        env |= {"SOFTEFA_LINK_MBPS": "100", "CPUCUDA_NAP": "1"}
        command = [testbed.softefa / "softefa-run", *nccl.check_command, "-t", "900"]
        command += ["-l", tmp_path, "-b", "8M", "-e", "8M", "-o", "allreduce-int"]
        command += ["-d", str(seconds * 500), "-p", "clear", "faults"]
        with processes.start(command, env) as job:
            until(lambda: len(server.query("sum by (pid) (weft_sent_bytes_total) > 1e7")) == 2)
            yield job, server

    with exporter(testbed) as target, prometheus(tmp_path, target, job_id) as server:
        yield start


def real_job(test):
    """The rules keep their real durations, so each of these takes a minute or two."""
    return pytest.mark.suite("monitoring")(pytest.mark.on_efa(test))


def nics_in(server, query):
    return {series["metric"]["nic"] for series in server.query(query)}


def await_alert_on_rail(server, name, rail):
    until(lambda: name in firing(server), 120)
    nics = nics_in(server, f'weft_errors_total{{rail="{rail}"}}')
    assert nics_in(server, f'ALERTS{{alertname="{name}",alertstate="firing"}}') == nics


@real_job
def test_healthy_job_raises_nothing(watched_job):
    with watched_job(seconds=70) as (job, server):
        output = job.communicate()
        assert job.returncode == 0, output
        until(lambda: not server.query("weft_stopped"))
        assert not ever_raised(server)
        assert shows(server, "Throughput by job") and shows(server, "Least busy rails")


@real_job
def test_stopped_rank_raises_stalled_job(watched_job):
    with watched_job() as (_, server):
        pid = int(server.query("weft_stopped")[0]["metric"]["pid"])
        # The software EFA wakes a process that is stopped while it holds the fabric's lock.
        until(lambda: os.kill(pid, signal.SIGSTOP) or firing(server), 180)
        assert ever_raised(server) == {"WeftJobStalled"}
        assert shows(server, "Longest waits")


@real_job
def test_dead_nic_raises_path_down_until_it_returns(watched_job, inject):
    with watched_job(WEFT_FAILOVER="1") as (_, server):
        inject("down:host=1:nic=2")
        await_alert_on_rail(server, "WeftPathDown", 2)
        await_alert_on_rail(server, "WeftErrors", 2)
        assert firing(server) == {"WeftPathDown", "WeftErrors"}
        assert shows(server, "Paths in trouble", "down")
        inject("up:host=1")
        until(lambda: firing(server) == {"WeftErrors"})


@real_job
def test_dead_host_raises_path_silent(watched_job, inject):
    with watched_job(WEFT_FAILOVER="1") as (_, server):
        inject("down:host=1")
        until(lambda: "WeftPathSilent" in firing(server))
        assert shows(server, "Paths in trouble", "silent")


@real_job
def test_weak_nic_raises_slow_rail_until_it_recovers(watched_job, inject):
    with watched_job() as (_, server):
        inject("weak:host=1:nic=1")
        await_alert_on_rail(server, "WeftRailSlow", 1)
        assert ever_raised(server) == {"WeftRailSlow"}
        assert shows(server, "Paths in trouble", "slow")
        inject("strong:host=1")
        until(lambda: not firing(server))
