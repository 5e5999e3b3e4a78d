"""The pairing, the blame and the reports of weft check, on hosts that a script stands for."""

import json
import random
import shlex
import subprocess
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import pytest

from harness import processes
from harness.provide import provide

pytestmark = pytest.mark.suite("cli")
DOCTOR = Path(__file__).with_name("pretend_doctor.awk")
MOST_ROUNDS = 7


class PretendedCluster:
    def __init__(self, build):
        self.weft = build / "weft"
        self.env = processes.environment(provide("libfabric", "new"))
        self.env["VERSION"] = processes.succeed(self.weft, "--version", env=self.env).split()[1]

    def run(self, hosts, faults, *options, rails=4, log=""):
        hosts = f"gpu[1-{hosts}]" if isinstance(hosts, int) else hosts
        launcher = shlex.join(["awk", "-f", str(DOCTOR)])
        command = [self.weft, "check", "--hosts", hosts, "--launcher", launcher, *options]
        env = self.env | {"FAULTS": faults, "RAILS": str(rails), "LOG": str(log)}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)

    def report(self, *arguments, **options):
        result = self.run(*arguments, "--json", **options)
        report = json.loads(result.stdout)
        assert report["healthy"] == all(f["severity"] == "note" for f in report["findings"])
        assert result.returncode == (0 if report["healthy"] else 1)
        assert report["rounds"] <= MOST_ROUNDS
        return report


@pytest.fixture
def pretended(build):
    return PretendedCluster(build)


def findings_of(report):
    """Each as "id hosts [nic]", with the hosts' numbers."""
    return {
        " ".join(
            [f["id"], ",".join(sorted(host[3:] for host in f["hosts"])), f["nic"] or ""]
        ).strip()
        for f in report["findings"]
    }


def rails_not_good(report):
    return {
        (host["name"], number): rail["state"]
        for host in report["hosts"]
        for number, rail in enumerate(host["rails"])
        if rail["state"] != "good"
    }


@pytest.mark.parametrize("count", [2, 3, 4, 5, 16, 17])
def test_healthy_hosts_each_meet_two_partners(pretended, count):
    report = pretended.report(count, "")
    assert not report["findings"] and not rails_not_good(report) and report["exclude"] == ""
    assert report["rounds"] == 2 + count % 2
    assert {len(set(host["partners"])) for host in report["hosts"]} == {min(2, count - 1)}


@pytest.mark.parametrize("count", [3, 4, 5])
def test_bad_nic_is_blamed_wherever_it_stands(pretended, count):
    for host in range(1, count + 1):
        for fault, finding in (("weak", "slow-nic"), ("dead", "dead-nic")):
            report = pretended.report(count, f"{host}:{fault}:0", rails=1)
            assert findings_of(report) == {f"{finding} {host} rdmap0"}
            assert report["exclude"] == f"gpu{host}"


def test_single_rails_that_all_fail_drain_no_host(pretended):
    report = pretended.report(4, "*:down", rails=1)
    assert report["exclude"] == "" and "security group" in report["findings"][0]["fix"]


CASES = {
    "one host": (1, "", "", "untested 1"),
    "one host with a dead NIC": (1, "1:down:0", "gpu1", "dead-nic 1 rdmap0", "untested 1"),
    "two hosts, one weak": (2, "1:weak:1", "", "unsure 1,2"),
    "two hosts, one dead": (2, "2:dead:1", "", "unsure 1,2"),
    "two hosts, one down": (2, "2:down:1", "gpu2", "dead-nic 2 rdmap1", "untested 1"),
    "two hosts that differ": (2, "2:nccl", "", "hosts-differ 1", "hosts-differ 2"),
    "two hosts, one leaves": (2, "2:leaves", "gpu2", "dropped-out 2", "untested 1"),
    "half the speed": (8, "3:half:2", "gpu3", "slow-nic 3 rdmap2"),
    "all rails slow": (8, "3:weak", "gpu3", "slow-rails 3"),
    "all rails dead": (8, "3:dead", "gpu3", "dead-rails 3"),
    "all rails dead everywhere": (3, "*:down", "", "dead-rails 1,2,3"),
    "only one good partner": (
        3,
        "1:weak:0 2:gone@0 2:gone@3",
        "gpu2",
        "dropped-out 2",
        "unsure 1,3",
    ),
    "between two bad partners": (
        *(8, "2:weak:0 5:dead:0", "gpu[2,5]"),
        *("slow-nic 2 rdmap0", "dead-nic 5 rdmap0"),
    ),
    "no survey pair is good": (
        *(4, "1:weak:0 4:weak:0", "gpu[1,4]"),
        *("slow-nic 1 rdmap0", "slow-nic 4 rdmap0"),
    ),
    "down in loopback": (5, "2:down:3", "gpu2", "dead-nic 2 rdmap3"),
    "a rail is dead everywhere": (4, "*:dead:1", "", "unsure 1,2,3,4"),
    "busy for three rounds": (8, "3:weak@0 3:weak@1 3:weak@3", ""),
    "a path": (8, "2:cut-from-1", "", "bad-path 1,2"),
    "a path, once": (8, "2:dead@0:1", "", "passed-later 1,2"),
    "wrong data, once": (8, "2:corrupt@0:1", "gpu[1-2]", "wrong-data 1,2", "passed-later 1,2"),
    "a harmless setting": (5, "2:patient", "", "odd-one-out 2"),
    "gone": (5, "2:gone", "gpu2", "no-answer 2"),
    "all gone": (3, "*:gone", "", "no-answer 1,2,3"),
    "rubbish": (5, "2:rubbish", "gpu2", "no-answer 2"),
    "leaves": (6, "2:leaves 1:weak:0", "gpu[1-2]", "dropped-out 2", "slow-nic 1 rdmap0"),
    "leaves late": (6, "2:gone@1 2:gone@3", "gpu2", "dropped-out 2"),
    "partners leave together": (6, "1:leaves 2:leaves", "gpu[1-2]", "dropped-out 1,2"),
    "launcher fails once": (6, "2:gone@1", "", "passed-later 2"),
    "crashes in pairs": (6, "4:crash", "gpu4", "cannot-pair 4"),
    "NICs change": (6, "4:renamed", "gpu4", "cannot-pair 4"),
    "firewall": (4, "*:walled", "", "unsure 1,2,3,4"),
    "another NCCL": (5, "4:nccl", "gpu4", "odd-one-out 4"),
    "another setting": (5, "1:setting 4:setting", "gpu[1,4]", "odd-one-out 1,4"),
    "another kernel": (5, "4:kernel", "", "odd-one-out 4"),
    "a rail short": (5, "4:short", "gpu4", "odd-one-out 4", "untested 4"),
    "newer weft": (5, "4:newer", "gpu4", "odd-one-out 4", "other-version 4", "untested 4"),
    "older weft": (5, "4:old", "", "other-version 4", "untested 4"),
    "unfit to pair": (4, "1:fatal", "gpu1", "fatal-variable 1", "untested 1"),
    "error on some": (3, "1:error 2:error", "gpu[1-2]", "port-down 1,2"),
    "error on all": (3, "*:error", "", "port-down 1,2,3"),
    "warning on one": (3, "1:warning", "gpu1", "open-files 1"),
    "warning on most": (3, "1:warning 2:warning", "", "open-files 1,2"),
    "note": (3, "1:note", "", "no-cuda 1"),
}


@pytest.mark.parametrize("case", CASES)
def test_findings_and_hosts_to_drain(pretended, case):
    count, faults, exclude, *expected = CASES[case]
    report = pretended.report(count, faults)
    assert (findings_of(report), report["exclude"]) == (set(expected), exclude)


def test_silent_and_mangled_hosts_stop_nothing(pretended):
    report = pretended.report(6, "2:silent 3:mangled 5:weak:1", "--timeout", "2")
    assert {"no-answer 2", "no-answer 3", "other-version 3", "slow-nic 5 rdmap1"} <= findings_of(
        report
    )
    assert report["exclude"] == "gpu[2-3,5]"


def test_random_faults_are_found_and_no_healthy_nic_is_blamed(pretended):
    for seed in range(10):
        dice = random.Random(seed)
        count = dice.randint(9, 24)
        truth = {
            (host, dice.randrange(4)): dice.choice(["weak", "dead", "down"])
            for host in dice.sample(range(1, count + 1), count // 3)
        }
        faults = " ".join(f"{host}:{fault}:{rail}" for (host, rail), fault in truth.items())
        assert rails_not_good(pretended.report(count, faults)) == {
            (f"gpu{host}", rail): "slow" if fault == "weak" else "dead"
            for (host, rail), fault in truth.items()
        }, (count, faults)


@pytest.mark.parametrize(
    ("faults", "bound", "called"), [("", "0.0.0.0", "10.0.0.1"), ("*:ipv6", "::", "fd00::1")]
)
def test_pairs_meet_by_address_and_retest_only_suspects(pretended, tmp_path, faults, bound, called):
    log = tmp_path / "log"
    pretended.report(4, f"{faults} 3:weak:2", "--nccl", "/a b", "--port", "9000", log=log)
    runs = log.read_text().splitlines()
    listener, client = sorted(run for run in runs if ".0.0 " in run)
    assert listener.endswith(f"--port=9000 --wait=60 --rails=0,1,2,3 --listen {bound}")
    assert client.endswith(f"--port=9000 --wait=60 --rails=0,1,2,3 {called}")
    assert all("--nccl=/a b" in run for run in runs)
    assert len(runs) == 3 * 4 + 2 * 2 and all("--rails=2 " in run for run in runs[-4:])


def test_pairs_on_one_machine_meet_on_loopback_at_ports_of_their_own(pretended, tmp_path):
    pretended.report(4, "*:shared", log=tmp_path / "log")
    runs = [run.split() for run in (tmp_path / "log").read_text().splitlines() if "--pair" in run]
    listeners = {(run[0], run[4]) for run in runs if "--listen" in run}
    assert listeners == {("gpu1", "--port=7472"), ("gpu3", "--port=7474"), ("gpu4", "--port=7475")}
    assert {run[-1] for run in runs} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("count", "rails"), [(200, 2), pytest.param(2000, 32, marks=pytest.mark.suite("check_trials"))]
)
def test_large_cluster_takes_no_more_rounds(pretended, count, rails):
    weak = range(7, count, 100)
    faults = " ".join(f"{host}:weak:1" for host in weak) + " 100:gone 150:dead:0"
    report = pretended.report(count, faults, rails=rails)
    expected = {(f"gpu{host}", 1): "slow" for host in weak} | {("gpu150", 0): "dead"}
    assert rails_not_good(report) == expected and report["rounds"] == 5
    assert sum(host["drain"] for host in report["hosts"]) == len(weak) + 2


def test_text_ends_with_the_option_for_sbatch(pretended):
    faults = " ".join(f"{host}:weak:1" for host in range(1, 13))
    lines = pretended.run(40, faults + " 20:error").stdout.splitlines()
    assert lines[0].endswith("160 rails: 148 good, 12 slow.") and "\033" not in "".join(lines)
    assert "  ... and 2 more, which --json and --html list." in lines
    assert shlex.split(lines[-1]) == ["sbatch", "--exclude", "gpu[1-12,20]"]
    assert pretended.run(3, "").stdout.endswith("No problem found.\n")
    assert pretended.run(2, "1:dead").stdout.endswith("No host is singled out to drain.\n")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.cells, self.links, self.ids, self.text = set(), Counter(), set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.cells[attributes.get("class")] += tag == "td"
        self.links |= {attributes[key] for key in ("href", "src") if key in attributes}
        self.ids.add(f"#{attributes.get('id')}")

    def handle_data(self, data):
        self.text += data


def test_page_has_every_rail_and_keeps_text_as_text(pretended, tmp_path):
    path, odd_name = tmp_path / "page.html", "<i>\"&amp;'200"
    faults = " ".join(f"{host}:weak:1" for host in range(20, 33)) + " 3:dead:0 5:gone 200:error"
    pretended.run(f"gpu[1-120],{odd_name}", faults, "--html", path)
    page = Page(path)
    assert not page.tags & {"script", "i", "link", "img"} and page.links <= page.ids
    assert odd_name in page.text and "<script>alert(1)</script> &" in page.text
    # Hosts with findings have a second row, in a map of their own.
    assert (page.cells["slow"], page.cells["dead"]) == (2 * 13, 2)
    assert sum(page.cells[shade] for shade in "abc") == (120 + 15) * 4 - 2 * 14
    assert page.text.count("\N{BLACK DOWN-POINTING TRIANGLE}") >= 2 * 13
    assert pretended.run(2, "", "--html", path).returncode == 0
    assert "No problem found" in Page(path).text
    pretended.run(2, "*:warning 1:dead:5", "--html", path, rails=32)
    assert "no host is singled out" in Page(path).text and Page(path).cells["unsure"] == 2


def test_page_that_cannot_be_written(pretended, tmp_path):
    log = tmp_path / "log"
    result = pretended.run(2, "", "--html", tmp_path / "no/page.html", log=log)
    assert result.returncode == 1 and "cannot write" in result.stderr and not log.exists()
    result = pretended.run(2, "", "--html", "/dev/full")
    assert result.returncode == 1 and "No space" in result.stderr and "No problem" in result.stdout


def test_wrong_command_lines_of_check(pretended):
    for *arguments, complaint in (
        ("gpu1", "name hosts with --hosts"),
        ("--html", "", "needs a file"),
        ("--nccl", "", "needs a file"),
        ("--port", "0", "from 1 to"),
        ("--patience", "x", "--patience"),
        ("--frob", "unknown option"),
    ):
        result = pretended.run(2, "", *arguments)
        assert result.returncode == 2 and complaint in result.stderr and not result.stdout
    assert "\n  --html FILE " in pretended.run(2, "", "--help").stdout
