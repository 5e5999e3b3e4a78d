"""weft why on reports that are made up: each rule of the diagnosis, and odd input."""

import json
import random
import sys

import pytest
from reports import LONG, Job, reports_of

from harness import processes

pytestmark = [pytest.mark.suite("cli"), pytest.mark.on_tcp]

# Prints the host's file, or for the second round its RAS report. A host without a file is down.
LAUNCHER = """#!/bin/sh
[ "$3" = why ] && exec cat "$(dirname "$0")/ras"
exec cat "$(dirname "$0")/hosts/$1"
"""


class Why:
    def __init__(self, testbed, folder):
        self.program = testbed.build / "weft"
        self.env = processes.environment(testbed.libfabric)
        self.version = processes.succeed(self.program, "--version", env=self.env).split()[1]
        self.folder = folder / "hosts"
        self.folder.mkdir()
        self.launcher = folder / "launcher"
        self.launcher.write_text(LAUNCHER)
        self.launcher.chmod(0o755)

    def save(self, *jobs):
        for file in self.folder.iterdir():
            file.unlink()
        for host, text in reports_of(*jobs, version=self.version).items():
            (self.folder / host).write_text(text)

    def run(self, *options, hosts=None):
        source = (
            ["--hosts", hosts, "--launcher", self.launcher] if hosts else ["--from", self.folder]
        )
        return processes.run(self.program, "why", *source, *options, env=self.env)

    def report(self, *options, hosts=None):
        result = self.run("--json", *options, hosts=hosts)
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["healthy"] else 1)
        return report

    def of(self, job, hosts=None):
        self.save(job)
        (answer,) = self.report(hosts=hosts)["jobs"]
        return answer


@pytest.fixture
def why(testbed, tmp_path):
    return Why(testbed, tmp_path)


def named(answer, key="rank"):
    return [suspect[key] for suspect in answer["suspects"]]


def gist(answer, key="rank"):
    return answer["cause"], answer["certain"], named(answer, key)


def late_rank(rank=5, **options):
    job = Job(**options)
    job.all_call(but={rank: 19})
    job.wait_in_ring(but=[rank])
    return job


def test_first_lines_name_the_rank_the_host_the_evidence_and_the_fix(why):
    why.save(late_rank())
    result = why.run()
    assert result.returncode == 1
    assert result.stdout.splitlines()[:4] == [
        "Job 4711 (python), with 8 ranks on 4 hosts, is stalled, after 60 s without progress.",
        "Rank 5 on gpu2 (process 106) has not entered the collective.",
        "  Evidence: rank 5 on gpu2 (process 106) has not called collective 20 (all-reduce of 1024"
        " bytes) of communicator 0000000000010001, which 7 of the 8 ranks have.",
        "            rank 6 on gpu3 (process 107) has waited 60 s to hear from rank 5 on gpu2"
        " (process 106).",
    ]
    assert "\n  Fix:  " in result.stdout and "\033" not in result.stdout


@pytest.mark.parametrize("number", [1, 0], ids=["with-ids", "before-nccl-2.28"])
def test_waits_are_followed_through_a_rank_that_waits_within_its_host(why, number):
    """The network shows only a wait for rank 5, which is healthy."""
    job = Job()
    job.all_call(but={4: 19}, number=number)
    job.wait_in_ring(but=[4])
    assert gist(why.of(job)) == ("not-entered", True, [4])


def test_rank_that_is_behind_only_because_of_another_communicator_is_passed_over(why):
    job = Job()
    job.call({4: 20, 5: 19}, number=1)
    job.call({0: 20, 2: 20, 4: 19, 6: 20}, number=2)
    job.note(6, "receiving", 4)
    assert gist(why.of(job)) == ("not-entered", False, [5])


def test_without_counts_all_ranks_that_fit_are_listed_and_the_likeliest_first(why):
    job = Job()
    job.note(0, "receiving", 4)
    job.note(1, "receiving", 4)
    job.note(2, "sending", 5)
    job.note(2, "receiving", 4)
    answer = why.of(job)
    assert gist(answer) == ("not-entered", False, [5, 4]) and "within a host" in answer["summary"]


def test_wait_to_send_may_be_for_a_neighbour_and_clears_nobody(why):
    job = late_rank()
    job.note(5, "sending", 6)
    assert gist(why.of(job)) == ("not-entered", True, [5])


def test_waits_alone_are_never_certain(why):
    """The rank at their end may be in a first send, or in a barrier outside NCCL."""
    job = Job(per_host=1)
    job.wait_in_ring(but=[1, 2])
    job.note(1, "sending", 2)
    assert gist(why.of(job)) == ("not-entered", False, [2])


def test_cpu_that_waits_for_its_gpu_is_not_blamed_for_another_gpu_that_hangs(why):
    job = late_rank()
    job.ranks[5]["communicators"][0]["receives"] = False
    answer = why.of(job)
    assert gist(answer) == ("not-entered", False, [5]) and "any GPU" in answer["summary"]
    job = Job()
    job.all_call(but={5: 19, 2: 19})
    job.wait_in_ring()
    assert not why.of(job)["certain"]


def test_open_receive_does_not_clear_the_neighbour_of_a_rank_that_is_behind(why):
    job = Job()
    job.call({1: 20, 3: 20, 5: 19, 7: 20})
    job.note(4, "receiving", 6)
    job.note(6, "receiving", 4)
    assert gist(why.of(job)) == ("not-entered", False, [5, 4])


def test_job_in_which_nothing_happens_is_idle_and_not_healthy(why):
    job = Job()
    job.all_call()
    answer = why.of(job)
    assert (answer["state"], answer["suspects"]) == ("idle", []) and "60 s" in answer["notes"][0]
    del job.ranks[3]
    assert gist(why.of(job)) == ("dead-rank", False, [3])


def test_victims_of_a_watchdog_do_not_hide_the_culprit(why):
    job = late_rank()
    job.note(0, "peer-gone", 2, seconds=3)
    del job.ranks[2]
    answer = why.of(job)
    assert not answer["certain"] and named(answer)[0] == 5 and named(answer)[-1] == 2
    job.ranks = {5: job.ranks[5]}
    job.note(5, "peer-gone", 6, seconds=3)
    assert 5 in named(why.of(job))


def test_failed_nic_comes_before_the_ranks_and_hosts_that_seem_lost_through_it(why):
    job = Job()
    job.note(3, "own-nic-failed", 4)
    job.note(6, "peer-gone", 4)
    del job.ranks[4]
    assert gist(why.of(job)) == ("dead-nic", False, [3, 4])
    job = Job()
    for rank, peer in ((6, 5), (0, 6), (2, 6)):
        job.note(rank, "path-silent", peer)
    del job.ranks[4], job.ranks[5]
    assert gist(why.of(job, hosts="gpu[0-3]"), "host") == ("dead-nic", False, ["gpu3", "gpu2"])


def test_counts_that_a_cuda_graph_has_shifted_prove_nothing(why):
    job = Job()
    job.all_call(1000, but={3: 999})
    for rank, process in job.ranks.items():
        for age, collective in enumerate(process["communicators"][0]["recent"]):
            collective["bytes"] <<= age % 3
            collective["digest"] += 5000 * (rank == 3)
    assert why.of(job)["state"] == "idle"
    job.wait_in_ring()
    assert not why.of(job)["certain"]


def test_groups_within_hosts_do_not_pass_for_one_of_the_job_before_nccl_2_28(why):
    job = Job(per_host=1)
    job.all_call(but={2: 15}, number=0)
    for process in job.ranks.values():
        process["communicators"][0]["spans_hosts"] = False
    assert why.of(job)["state"] == "idle"


def test_stop_of_a_moment_is_no_fault(why):
    job = running_job({})
    job.ranks[2] |= {"stopped": True, "halted_seconds": 0.2}
    assert why.of(job)["state"] == "healthy"


def test_waits_in_a_circle_name_nobody_with_certainty(why):
    job = Job(per_host=1)
    job.wait_in_ring()
    answer = why.of(job)
    assert gist(answer)[:2] == ("unclear", False) and sorted(named(answer)) == [0, 1, 2, 3]


def test_stopped_or_frozen_rank_comes_before_those_that_it_holds_up(why):
    for field in ({"stopped": True, "halted_seconds": 1.5}, {"halted_seconds": LONG}):
        job = late_rank()
        job.ranks[2] |= field
        assert gist(why.of(job)) == ("stopped", True, [2])


def test_dead_rank_is_named_by_its_peers_or_by_the_gap_that_it_leaves(why):
    for is_seen_gone in (True, False):
        job = Job()
        job.wait_in_ring(but=[6])
        if is_seen_gone:
            job.note(6, "peer-gone", 5)
        del job.ranks[5]
        answer = why.of(job)
        assert gist(answer) == ("dead-rank", True, [5]) and named(answer, "host") == ["gpu2"]


def test_of_several_ranks_that_have_ended_the_one_that_vanished_comes_first(why):
    job = Job()
    job.note(2, "peer-left", 1)
    job.note(6, "peer-gone", 5)
    del job.ranks[1], job.ranks[5]
    assert gist(why.of(job)) == ("dead-rank", False, [5, 1])


def test_dead_host_needs_a_failed_launcher_or_two_witnesses(why):
    job = Job()
    job.note(6, "path-silent", 5)
    del job.ranks[4], job.ranks[5]
    assert gist(why.of(job), "host") == ("dead-host", False, ["gpu2"])
    assert gist(why.of(job, hosts="gpu[0-3]"), "host") == ("dead-host", True, ["gpu2"])
    job.note(3, "path-silent", 4)
    assert gist(why.of(job), "host") == ("dead-host", True, ["gpu2"])


def test_host_that_its_peers_reach_is_not_dead_for_failing_to_report(why):
    job = late_rank()
    del job.ranks[4], job.ranks[5]
    assert gist(why.of(job, hosts="gpu[0-3]")) == ("unseen", False, [5, 4, 1, 7])


@pytest.mark.parametrize(
    ("state", "kind", "job_state"),
    [
        ("path-silent", "dead", "stalled"),
        ("path-down", "dead", "slow"),
        ("path-slow", "slow", "slow"),
    ],
)
def test_nic_is_blamed_only_once_two_hosts_have_trouble_with_it(why, state, kind, job_state):
    job = running_job({})
    job.note(6, state, 5, nic="nic3", peer_nic="nic1")
    job.note(5, state, 6, nic="nic1", peer_nic="nic3")
    assert gist(why.of(job), "nic") == (f"{kind}-path", False, ["nic1", "nic3"])
    job.note(3, state, 5, nic="nic2", peer_nic="nic1")
    answer = why.of(job)
    assert gist(answer, "nic") == (f"{kind}-nic", True, ["nic1"]) and answer["state"] == job_state
    job.note(3, state, 4, nic="nic2", peer_nic="nic0")
    assert gist(why.of(job), "host") == (f"{kind}-nic", True, ["gpu2"])


def test_nic_that_has_failed_by_itself_needs_no_witness(why):
    job = Job()
    job.note(3, "own-nic-failed", 5, nic="nic2")
    assert gist(why.of(job), "nic") == ("dead-nic", True, ["nic2"])


def test_slow_nic_beside_a_hang_is_only_a_note(why):
    job = late_rank()
    for rank in (0, 4):
        job.note(rank, "path-slow", 2, peer_nic="nic1")
    answer = why.of(job)
    assert gist(answer) == ("not-entered", True, [5])
    assert answer["notes"] == ["NIC nic1 of rank 2 on gpu1 is slow."]


def test_different_collective_is_blamed_on_the_minority(why):
    def with_odd(ranks, number=20):
        job = Job()
        job.all_call(odd={rank: {number: ("all-gather", 64)} for rank in ranks})
        job.wait_in_ring()
        return why.of(job)

    assert gist(with_odd([0])) == ("different-collectives", True, [0])
    assert gist(with_odd([3, 6], number=15)) == ("different-collectives", True, [3, 6])
    assert gist(with_odd([0, 1, 2, 3]))[:2] == ("different-collectives", False)
    long_ago = with_odd([3], number=2)
    assert gist(long_ago)[:2] == ("different-collectives", False) and named(long_ago)[0] == 3


def test_communicators_in_another_order_are_blamed_on_the_minority(why):
    job = Job()
    job.all_call(but={3: 19}, number=1)
    job.all_call(19, but={3: 20}, number=2)
    assert gist(why.of(job)) == ("different-collectives", True, [3])


def test_setting_is_the_cause_only_if_no_rank_is_late(why):
    for count, name, expected in (
        (1, "NCCL_ALGO", ("different-settings", True)),
        (5000, "NCCL_ALGO", ("different-settings", False)),
        (1, "weft", ("unclear", False)),
    ):
        job = Job(per_host=1)
        job.all_call(count)
        job.wait_in_ring()
        job.set_all(settings={name: "one"})
        job.ranks[2]["settings"] = {name: "another"}
        assert gist(why.of(job))[:2] == expected
    job = late_rank()
    job.ranks[2]["settings"] = {"NCCL_ALGO": "tree"}
    answer = why.of(job)
    assert gist(answer) == ("not-entered", True, [5]) and "NCCL_ALGO" in answer["notes"][0]


def running_job(shares):
    job = Job()
    job.set_all(idle_seconds=0.1)
    job.all_call(seconds=0.1)
    for rank, share in shares.items():
        job.ranks[rank] |= {"waiting_share": share}
        job.ranks[rank]["waited_for"] = [{"id": job.ids[rank - 1], "share": share}]
    return job


def test_ring_in_which_all_wait_alike_is_healthy(why):
    why.save(running_job(dict.fromkeys(range(0, 8, 2), 0.9)))
    assert why.report()["healthy"]
    assert why.run().stdout == "Job 4711 (python), with 8 ranks on 4 hosts, is healthy.\n"


def test_straggler_is_told_from_its_neighbour_by_when_it_calls(why):
    job = running_job({0: 0.6, 2: 0.6, 6: 0.6})
    answer = why.of(job)
    assert gist(answer)[:2] == ("straggler", False) and sorted(named(answer)) == [4, 5]
    for collective in job.ranks[5]["communicators"][0]["recent"]:
        collective["seconds"] += 0.6
    assert gist(why.of(job)) == ("straggler", True, [4])


def test_long_wait_in_a_job_that_still_works_is_no_certain_hang(why):
    job = late_rank()
    job.ranks[0]["idle_seconds"] = 0.1
    answer = why.of(job)
    assert (answer["state"], answer["certain"], named(answer)) == ("waiting", False, [5])
    (answer,) = why.report("--patience", "100")["jobs"]
    assert answer["state"] == "healthy" and "has waited 60 s" in answer["notes"][0]


def test_report_that_was_taken_earlier_does_not_make_its_ranks_late(why):
    job = Job(per_host=1)
    job.all_call(but={2: 19})
    job.times["gpu2"] = 1000 - 2 * LONG
    assert not why.of(job)["suspects"]


@pytest.mark.parametrize("tie", ["job", "launch", "communicators"])
def test_two_jobs_on_the_same_hosts_are_kept_apart(why, tie):
    hung, healthy = late_rank(name="a"), Job(name="b", first_id=100)
    healthy.all_call(seconds=0.1)
    healthy.set_all(idle_seconds=0.1)
    for job, name in ((hung, "a"), (healthy, "b")):
        job.set_all(job=name if tie == "job" else None, launch=name if tie == "launch" else None)
    why.save(healthy, hung)
    first, second = why.report()["jobs"]
    assert gist(first) == ("not-entered", True, [5]) and second["state"] == "healthy"
    assert first["ranks_seen"] == second["ranks_seen"] == 8
    if tie != "communicators":
        assert why.report("--job", "b")["healthy"]
    assert "there is no job c" in why.run("--job", "c").stdout


def test_rank_numbers_that_repeat_are_not_believed(why):
    job = late_rank()
    for rank, process in job.ranks.items():
        process |= {"rank": str(rank // 2), "job_ranks": 4}
    answer = why.of(job)
    assert gist(answer) == ("not-entered", True, [None]) and named(answer, "pid") == [106]


RAS_TEXT = """OK
ERROR: Unknown command SET FORMAT json
#0-0 (615d26a2399255ca) MISMATCH
  Communicator ranks have different AllReduce operation counts
  7 ranks have launched up to operation 20
  Rank 4 has launched up to operation 19 -- GPU 0 managed by process {pid} on node 10.0.0.2

"""


def ras_json(pid):
    ranks = [
        {"rank": rank, "host": f"10.0.0.{rank // 2}", "pid": pid + rank % 2}
        | {"collective_counts": {"Broadcast": 3, "AllReduce": 20 - (rank == 4)}}
        for rank in range(8)
    ]
    return "OK\nOK\n" + json.dumps({"communicators": [{"hash": "0x1", "size": 8, "ranks": ranks}]})


@pytest.mark.parametrize(
    "write", [lambda pid: RAS_TEXT.format(pid=pid), ras_json], ids=["text", "json"]
)
def test_ras_finds_the_rank_that_is_behind_unless_it_speaks_of_another_job(why, write):
    job = Job()
    job.wait_in_ring(but=[4])
    job.set_all(ras_address="localhost:28028")
    why.launcher.with_name("ras").write_text(write(100))
    answer = why.of(job, hosts="gpu[0-3]")
    assert gist(answer) == ("not-entered", False, [4]) and answer["used_ras"]
    for other in (write(900), "", write(100)[:90]):
        why.launcher.with_name("ras").write_text(other)
        answer = why.of(job, hosts="gpu[0-3]")
        assert named(answer) != [4] and not answer["used_ras"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"Welcome to gpu\n{text}\nConnection closed.\n".encode(),
        lambda text: json.dumps(json.loads(text)).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "banner", "one-line"],
)
def test_report_as_people_save_it_gives_the_same_answer(why, save):
    why.save(late_rank())
    clean = why.report()
    for file in list(why.folder.iterdir()):
        file.write_bytes(save(file.read_text()))
    (why.folder / ".DS_Store").write_bytes(b"\0")
    assert why.report() == clean


def test_host_that_was_saved_twice_counts_once(why):
    why.save(late_rank())
    clean = why.report()["jobs"]
    (why.folder / "gpu2 (copy)").write_text((why.folder / "gpu2").read_text())
    assert why.report()["jobs"] == clean


def test_reports_of_all_hosts_in_one_file_are_all_read(why):
    why.save(late_rank())
    clean = why.report()["jobs"]
    files = list(why.folder.iterdir())
    (why.folder / "all").write_text("\n".join(file.read_text() for file in files))
    for file in files:
        file.unlink()
    assert why.report()["jobs"] == clean


def test_rubbish_and_other_versions_are_findings_and_stop_nothing(why):
    why.save(late_rank())
    old = {"version": "0.0.9", "host": "old", "processes": [{"pid": 7, "stopped": True}]}
    (why.folder / "cut").write_text((why.folder / "gpu0").read_text()[:200])
    (why.folder / "empty").touch()
    (why.folder / "newer").write_text('{"version": "9.0", "host": "new", "processes": []}')
    (why.folder / "old").write_text(json.dumps(old))
    report = why.report()
    findings = {finding["host"]: finding["seen"] for finding in report["findings"]}
    assert gist(report["jobs"][0]) == ("not-entered", True, [5])
    assert "not a whole report" in findings["cut"] and "not a whole report" in findings["empty"]
    assert "version 9.0" in findings["new"] and "process 7, which is stopped" in findings["old"]


def test_names_stay_text(why):
    job = late_rank(name='%s\033[2J\n"')
    job.host_of = lambda rank: f"gpu{rank // 2}\033[31m%n"
    why.save(job)
    text = why.run().stdout
    assert "\033" not in text and text.startswith('Job %s?[2J?"') and "gpu2?[31m%n" in text, text


def test_any_value_in_any_field_gives_an_answer(why):
    def places(value):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    dice = random.Random(14)
    values = [None, -1, 0, 3, 2**31 - 1, 2**70, 1e308, "", "7", "path-silent", [], [None], {}, True]
    for _ in range(60):
        job = late_rank()
        job.note(3, dice.choice(["peer-gone", "path-slow", "listening", "peer-left"]), 6)
        for holder, key in dice.sample(list(places(list(job.ranks.values()))), 40):
            if not isinstance(holder, list):
                holder[key] = dice.choice(values)
        why.save(job)
        assert why.report()["hosts"] == 4


def test_what_cannot_be_done_is_explained(why):
    assert "has no files" in why.run().stdout
    for options, complaint, status in (
        (["--from", why.folder / "none"], "cannot read the folder", 1),
        (["--from", why.folder, "--hosts", "a"], "--from asks no host", 2),
        (["--patience", "0"], "--patience must be", 2),
        (["gpu1"], "name hosts with --hosts", 2),
        (["--ras", "1", "--json"], "--ras asks this host alone", 2),
        (["--ras", str(2**31 - 1)], "no such process", 1),
    ):
        result = processes.run(why.program, "why", *options, env=why.env)
        assert complaint in result.stdout and result.returncode == status
    (why.folder / "idle").write_text(json.dumps({"host": "a", "processes": []}))
    assert why.run().stdout.startswith("No job that uses weft was found on 1 host.")


def test_benchmark_finds_its_culprit(why):
    command = [sys.executable, processes.SOURCE / "bench/why", "--build", why.program.parent]
    assert "160 ranks" in processes.succeed(*command, "--hosts", "20", env=why.env)
