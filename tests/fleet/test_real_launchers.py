"""OpenSSH, Slurm and kubectl themselves."""

import contextlib
import os
import re
import shutil
import signal
import time

import kubernetes_api
import pytest
from fleet_program import AWKWARD_LINES, PRINT_ARGUMENTS, wait_until
from launcher_servers import Head

from harness.hosts import Hosts
from harness.provide import provide

pytestmark = pytest.mark.suite("launchers")

SSH = ["--launcher", "ssh -F ssh_config"]
SHELL = ["--weft", "sh"]
NODES = ["gpu1", "gpu2", "gpu3", "gpu4"]
LAYOUTS = [
    "--ntasks-per-node=2 --gres=gpu:h100:2 --mem=1000",
    "--ntasks-per-node=2 --gpus-per-task=1 --mem-per-cpu=500",
    "--ntasks=8 --gpus=8 --exclusive",
    "--ntasks-per-node=2 --cpus-per-task=1 --gpus-per-node=2 --mem-per-gpu=500",
]
# Without --no-kill, Slurm ends the whole job once a node is marked down.
JOB = """
env >job-environment
exec srun --no-kill sh -c 'touch rank-$SLURM_PROCID; exec sleep 1000'
"""


@pytest.fixture
def head(fleet, tmp_path):
    if os.geteuid():
        pytest.skip("sshd and slurmd need root")
    provide("packages", "iproute2", "procps")
    with contextlib.ExitStack() as stack, contextlib.closing(Hosts(tmp_path)) as hosts:
        yield Head(hosts, fleet, stack)


@pytest.fixture
def sshd(head):
    provide("packages", "openssh-server")
    head.start_sshd()


@pytest.fixture
def slurmds(head, fleet, request):
    """With a job that holds every CPU, GPU and byte, and in that job's environment."""
    provide("packages", "munge", "slurmctld", "slurmd")
    daemons = head.start_slurm(len(NODES))
    layout = ["--nodes=4", "--no-kill", *getattr(request, "param", LAYOUTS[0]).split()]
    head.run("sbatch", f"--chdir={fleet.folder}", *layout, fleet.script("job", JOB))
    wait_until(lambda: len(list(fleet.folder.glob("rank-*"))) == 8)
    text = (fleet.folder / "job-environment").read_text()
    fleet.env |= dict(re.findall(r"^(SLURM_\w+)=(.*)", text, re.MULTILINE))
    return daemons


def steps_are_gone(head):
    return "weft" not in head.run("squeue", "--steps", "-h", "-o", "%j")


def test_ssh_keeps_arguments_whole(fleet, sshd):
    answers = fleet.ask(*SSH, "--hosts=a,root@b", *SHELL, "all", *PRINT_ARGUMENTS)
    assert {host: a.output for host, a in answers.items()} == dict.fromkeys(
        ["a", "root@b"], AWKWARD_LINES
    )


def test_ssh_tells_why_each_host_failed_and_never_prompts(fleet, sshd):
    fleet.env |= {"SSH_ASKPASS": str(fleet.script("ask", "touch asked")), "DISPLAY": ":0"}
    hosts = "--hosts=silent,refusing,stranger,keyless,well"
    answers = fleet.ask(*SSH, hosts, "--timeout=5", "all", "--hosts=n[1-2]", "names")
    assert answers["well"].output == b"n1\nn2\n"
    assert answers["silent"].timed_out and list(answers)[-1] == "silent"
    assert re.fullmatch("ssh exited with status 255: .*refused", answers["refusing"].ending)
    assert "Host key verification failed" in answers["stranger"].ending
    assert "Permission denied" in answers["keyless"].ending
    assert not (fleet.folder / "asked").exists()


def test_ssh_finds_weft_on_the_path_of_a_host_that_lacks_ours(fleet, sshd):
    fleet.script("weft", 'echo "the one on the PATH: $*"')
    fleet.program = shutil.copy(fleet.program, fleet.folder / "only-here")
    fleet.script("ssh", 'rm only-here; exec /usr/bin/ssh "$@"')
    assert fleet.ask(*SSH, "--hosts=a", "all", "x")["a"].output == b"the one on the PATH: x\n"


def test_ssh_leaves_nothing_on_a_host_that_timed_out(fleet, head, sshd):
    answers = fleet.ask(*SSH, "--hosts=a", "--timeout=3", *SHELL, "all", "-c", "echo up; sleep 999")
    assert answers["a"].timed_out and answers["a"].output == b"up\n"
    wait_until(lambda: "sleep 999" not in head.commands(), 10)


@pytest.mark.parametrize("slurmds", LAYOUTS, indirect=True)
def test_srun_works_beside_a_job_that_holds_everything(fleet, head, slurmds):
    report = "echo $SLURMD_NODENAME $SLURM_STEP_ID $CUDA_VISIBLE_DEVICES"
    answers = fleet.ask(*SHELL, "all", "-c", report)
    assert {h: a.output.decode() for h, a in answers.items()} == {n: f"{n} 1 0,1\n" for n in NODES}
    assert fleet.ask("--hosts=gpu3", *SHELL, "all", "-c", report)["gpu3"].output == b"gpu3 2 0,1\n"
    lines = fleet.output("--hosts=gpu[2-3]", *SHELL, "twice", "-c", report + " $0").splitlines()
    assert sorted(bytes.fromhex(line.split("\t")[4]).decode() for line in lines) == [
        f"gpu{2 + task // 2} 3 0,1 {task}\n" for task in range(4)
    ]


def test_srun_keeps_the_answers_of_a_step_apart(fleet, head, slurmds):
    answers = fleet.ask(*SHELL, "all", *PRINT_ARGUMENTS)
    assert [a.output for a in answers.values()] == [AWKWARD_LINES] * 4

    data = os.urandom(300_000) + b"x" * 100_000
    (fleet.folder / "data").write_bytes(data)
    assert [a.output == data for a in fleet.ask("--weft=cat", "all", "data").values()] == [True] * 4

    fail = 'echo $SLURMD_NODENAME $0; [ $0 != 1 ] || { echo "it broke" >&2; exit 3; }; sleep 1'
    answers = fleet.ask("--hosts=gpu3,gpu1,gpu4,gpu2", *SHELL, "pairs", "-c", fail)
    assert [answers[node].status for node in NODES] == [3, 0, 0, 0]
    assert answers["gpu1"].ending == "weft exited with status 3: it broke"
    assert [answers[n].output for n in NODES] == [
        b"gpu1 1\n",
        b"gpu2 3\n",
        b"gpu3 0\n",
        b"gpu4 2\n",
    ]

    answers = fleet.ask("--hosts=gpu1,elsewhere", "all", "--hosts=x", "names")
    assert answers["gpu1"].output == b"x\n"
    assert answers["elsewhere"].ending.startswith("srun exited with status 1: srun: error")

    fleet.env = {k: v for k, v in fleet.env.items() if not re.match("SLURM_(?!JOB_ID|CONF)", k)}
    assert sorted(fleet.ask("--weft=true", "all")) == NODES
    assert head.commands().count("sleep 1000") == 8


def test_srun_leaves_no_step_behind(fleet, head, slurmds):
    answers = fleet.ask("--timeout=2", "--weft=sleep", "all", "999")
    assert [a.timed_out for a in answers.values()] == [True] * 4
    wait_until(lambda: steps_are_gone(head) and "sleep 999" not in head.commands(), 10)

    with fleet.start("--weft=sleep", "all", "999") as process:
        wait_until(lambda: head.commands().count("sleep 999") == 4)
        head.signal(process, signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    wait_until(lambda: steps_are_gone(head) and "sleep 999" not in head.commands(), 10)
    assert head.commands().count("sleep 1000") == 8


@pytest.mark.parametrize("fault", ["killed", "frozen", "down"])
@pytest.mark.parametrize("seconds", [0, 4])
def test_srun_is_not_held_up_by_a_dead_node(fleet, head, slurmds, fault, seconds):
    head.signal(slurmds["gpu2"], signal.SIGSTOP if fault == "frozen" else signal.SIGKILL)
    if fault == "down":
        head.run("scontrol", "update", "nodename=gpu2", "state=down", "reason=test")
    began = time.monotonic()
    work = f"sleep {seconds}; echo $SLURMD_NODENAME"
    answers = fleet.ask("--timeout=8", *SHELL, "all", "-c", work)
    print(f"It took {time.monotonic() - began:.1f} s.")
    assert answers.pop("gpu2").status == -1
    assert {h: (a.status, a.output.decode()) for h, a in answers.items()} == {
        node: (0, f"{node}\n") for node in ("gpu1", "gpu3", "gpu4")
    }
    assert time.monotonic() - began < 16


@pytest.fixture
def kubernetes(fleet):
    pods = [
        *(kubernetes_api.pod(name, "ml", "train") for name in ("w-0", "w-1", "silent")),
        kubernetes_api.pod("w-2", "ml", "train", "Pending"),
        kubernetes_api.pod("other-job", "ml", "serve"),
        kubernetes_api.pod("other-namespace", "default", "train"),
    ]
    (fleet.folder / "kubectl").symlink_to(provide("kubectl"))
    fleet.env |= {"KUBECONFIG": str(fleet.folder / "config"), "HOME": str(fleet.folder)}
    with kubernetes_api.serve(pods, fleet.folder / "config"):
        yield


def test_kubectl_finds_the_running_pods(fleet, kubernetes):
    assert fleet.names("--selector=job=train") == ["other-namespace"]
    assert fleet.names("--selector=job=train", "--namespace=ml") == ["w-0", "w-1", "silent"]
    assert "no running pod matches 'job=none'" in fleet.refusal(1, "--selector=job=none")


def test_kubectl_runs_in_each_pod(fleet, kubernetes):
    options = ["--selector=job=train", "--namespace=ml", "--timeout=5", *SHELL]
    work = "echo $POD $CONTAINER; [ $POD = w-0 ] || { echo it broke >&2; exit 3; }"
    answers = fleet.ask(*options, "--container=sidecar", "all", "-c", work)
    assert (answers["w-0"].status, answers["w-0"].output) == (0, b"w-0 sidecar\n")
    assert answers["w-1"].ending == "kubectl exited with status 3: it broke"
    assert answers["silent"].timed_out

    options = ["--launcher=kubectl --context mock", "--hosts=w-0,gone", "--namespace=ml", *SHELL]
    answers = fleet.ask(*options, "all", *PRINT_ARGUMENTS)
    assert answers["w-0"].output == AWKWARD_LINES
    assert answers["w-0"].ending == "kubectl exited with status 0"
    assert 'pods "gone" not found' in answers["gone"].ending
