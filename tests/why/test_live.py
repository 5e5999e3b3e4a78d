"""weft why on jobs of real NCCL: 8 ranks on 4 stand-in hosts, over the software EFA."""

import random
import signal
import time
from collections import Counter

import pytest
from hidden_faults import FABRIC_SETTINGS, Truth, answers_on, expect_culprit, hide, judge, start
from live_jobs import PATIENCE, cluster_of, until

pytestmark = pytest.mark.suite("stack")
ON_REQUEST = pytest.mark.suite("why_trials")

ANY_PATTERN = ("none", "absent", "late", "stopped", "killed", "dead-host", "dead-nic")
OF_ALL_REDUCE = ("collective", "size", "setting", "dead-nic-with-failover", "slow-nic")
FAULTS = {
    "ring": ANY_PATTERN + OF_ALL_REDUCE,
    "tree": ANY_PATTERN + OF_ALL_REDUCE[:-1],
    "alltoall": ANY_PATTERN,
    "grid": ("absent", "late", "swap", "killed"),
}


@pytest.fixture
def make_cluster(build, nccl, softefa, tmp_path):
    def make(fault="none", hosts=4, per_host=2):
        return cluster_of(
            hosts, per_host, build, nccl, softefa, tmp_path, FABRIC_SETTINGS.get(fault)
        )

    return make


def test_faults_that_pass_are_named_one_after_another(make_cluster):
    with make_cluster() as cluster:
        job = start(cluster, "ring", "none", None)
        expect_culprit(cluster, Truth("healthy"))
        expect_culprit(cluster, hide(cluster, job, "absent", 4, None))
        until(lambda: "\nRank 4 on host3 (process" in cluster.why().stdout, "the same as text")
        job.order(4, "")
        expect_culprit(cluster, hide(cluster, job, "stopped", 3, None))
        job.ranks[3].send_signal(signal.SIGCONT)
        job.run_steps(2)
        expect_culprit(cluster, hide(cluster, job, "collective", 2, None))
        truth = hide(cluster, job, "killed", 6, None)
        job.ranks[6].wait()
        until(lambda: cluster.answer()["jobs"][0]["cause"] != "different-collectives", "the death")
        expect_culprit(cluster, truth)


@pytest.mark.parametrize(
    "fault",
    [
        "dead-nic",
        "setting",
        *(
            pytest.param(fault, marks=ON_REQUEST)
            for fault in ("late", "dead-host", "slow-nic", "dead-nic-with-failover", "size")
        ),
    ],
)
def test_culprit_is_named(make_cluster, fault):
    with make_cluster(fault) as cluster:
        job = start(cluster, "ring", fault, 4)
        expect_culprit(cluster, hide(cluster, job, fault, 4, random.Random(1)))


@pytest.mark.parametrize(
    "nccl", ["2.27.7", pytest.param("2.32.7", marks=ON_REQUEST)], indirect=True
)
def test_ras_counts_the_collectives_that_weft_cannot(make_cluster, nccl):
    """Before 2.28 RAS answers in text, and weft cannot tell small communicators apart."""
    settings = {"NCCL_TUNER_PLUGIN": "none"} if nccl.release >= (2, 28) else {}
    with make_cluster(hosts=3) as cluster:
        job = start(cluster, "ring" if settings else "grid", "none", None, settings)
        truth = hide(cluster, job, "absent", 3, None)
        answers = answers_on(cluster, truth)
        answer = until(lambda: (job := next(answers))["used_ras"] and job, "the use of RAS")
        assert judge(truth, answer) != "wrong" and truth.fits(answer["suspects"][0]), answer
        assert "by NCCL's RAS" in answer["evidence"][0]


def test_two_jobs_on_the_same_hosts_are_kept_apart(make_cluster):
    with make_cluster(hosts=2) as cluster:
        jobs = [cluster.start("allreduce", name) for name in ("4711", "4712")]
        for job in jobs:
            job.run_steps(2)
        answer = expect_culprit(cluster, hide(cluster, jobs[0], "absent", 2, None))
        assert (answer["ranks_seen"], answer["hosts"]) == (4, 2)
        expect_culprit(cluster, Truth("healthy"), "4712")


@ON_REQUEST
def test_hidden_faults_are_never_blamed_on_another(build, nccl, softefa, tmp_path, pytestconfig):
    """Judges the first answer that sees anything amiss. Stragglers need a quiet machine."""
    dice = random.Random(pytestconfig.option.seed)
    outcomes = Counter()
    for pattern, faults in FAULTS.items():
        for fault in faults:
            hosts, per_host = dice.choice([(4, 2), (4, 2), (3, 3)])
            victim = dice.randrange(hosts * per_host)
            folder = tmp_path / f"{pattern}-{fault}"
            fabric = FABRIC_SETTINGS.get(fault)
            with cluster_of(hosts, per_host, build, nccl, softefa, folder, fabric) as cluster:
                truth = hide(cluster, start(cluster, pattern, fault, victim), fault, victim, dice)
                time.sleep(2 * PATIENCE if truth.state == "stalled" else 0)
                answers = answers_on(cluster, truth) if truth.cause else cluster.answer()["jobs"]
                outcome = judge(truth, next(iter(answers)))
            print(f"trial: {pattern}, {hosts} x {per_host}, {fault} at rank {victim}: {outcome}")
            outcomes[outcome] += 1
    print("trials:", dict(outcomes))
    assert not outcomes["wrong"]
