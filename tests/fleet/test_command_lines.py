"""What each launcher is given. Scripts stand for them here; test_real_launchers.py has the real."""

import pytest
from fleet_program import AWKWARD, AWKWARD_LINES, PRINT_ARGUMENTS

from harness.hosts import stand_in_hosts

pytestmark = pytest.mark.suite("cli")

PRINT_WORDS = 'printf "%s\\n" "$@"'
ODD_HOSTS = ["$(touch${IFS}x)", "a;b", "it's", "{}", "<b>", "%s"]

# As Slurm does, it refuses a step with a stranger, and gives up on one with a dead node.
SRUN = """
for word; do case $word in --nodelist=*) nodes=${word#*=}; esac; script=$word; done
echo "$nodes" >>steps
echo "$@" >arguments
echo "srun: Some news" >&2
case $nodes in *stranger*) printf 'srun: error: %s\\n' Cause Consequence >&2; exit 1; esac
task=0
for node in $(echo "$nodes" | tr , ' '); do
    case $node in
    frozen) sleep 100 ;;
    *) echo "$task: From the prolog"; echo "$task: prolog"; echo "$task: Warning" >&2
       NODE=$node SLURM_PROCID=$task sh -c "$script" | sed -u "s/^/$task: /" ;;
    esac &
    task=$((task + 1))
done
case $nodes in *,dead*) sleep 1; echo "srun: error: Aborted" >&2; exit 1; esac
wait
"""


def words_given(fleet, *options):
    (answer,) = fleet.ask(*options, "all", "stats").values()
    return answer.output.decode().splitlines()


@pytest.mark.parametrize(
    ("launcher", "words"),
    [
        ("go", ["h"]),
        ("go -x {} --", ["-x", "h", "--"]),
        ("go --to={}:{}", ["--to=h:h"]),
        (
            r"""go 'a b'  "c\"\d" e\ f '' '\' $HOME""",
            ["a b", r'c"\d', "e f", "", "\\", "$HOME", "h"],
        ),
    ],
)
def test_command_is_split_into_words_without_a_shell(fleet, launcher, words):
    fleet.script("go", PRINT_WORDS)
    assert words_given(fleet, "--hosts=h", "--launcher", launcher) == [*words, "weft", "stats"]


def test_host_names_and_arguments_stay_text(fleet):
    fleet.script("go", PRINT_WORDS)
    answers = fleet.ask("--hosts", ",".join(ODD_HOSTS), "--launcher=go {}", "all", *AWKWARD)
    for host in ODD_HOSTS:
        assert answers[host].output == f"{host}\nweft\n".encode() + AWKWARD_LINES


@pytest.mark.parametrize("launcher", ["ssh", "ssh {} sudo", "kubectl", "sh -c 'go {}'"])
def test_odd_name_is_refused_where_it_could_get_a_meaning(fleet, launcher):
    assert "could give its ; a meaning" in fleet.refusal(1, "--hosts=a;b", "--launcher", launcher)


def test_ssh_is_the_default_and_never_prompts(fleet):
    fleet.script("ssh", PRINT_WORDS + ' "$SSH_ASKPASS_REQUIRE"')
    *options, command, askpass = words_given(fleet, "--hosts=h")
    assert options == ["-T", "-x", "-o", "BatchMode=yes", "--", "h"] and askpass == "never"
    assert command.endswith(f"'{fleet.program}' 'stats'")


@pytest.mark.parametrize("launcher", ["ssh", "./ssh -p 22", "ssh {} env"])
def test_arguments_survive_the_shell_behind_ssh(fleet, launcher):
    fleet.script("ssh", 'while [ "$1" != h ]; do shift; done; shift; exec sh -c "$*"')
    answers = fleet.ask("--hosts=h", "--launcher", launcher, "--weft=sh", "all", *PRINT_ARGUMENTS)
    assert answers["h"].output == AWKWARD_LINES


def test_kubectl_gets_the_namespace_and_the_container(fleet):
    fleet.script("kubectl", f'case $* in *"get pods"*) echo p;; *) {PRINT_WORDS}; esac')
    assert words_given(fleet, "--selector=a") == ["exec", "p", "--", "weft", "stats"]
    options = ["--hosts=p", "--launcher=kubectl -v1", "--namespace=n", "--container=c", "--weft=/w"]
    assert " ".join(words_given(fleet, *options)) == (
        "-v1 exec --namespace=n --container=c p -- /w stats"
    )


@pytest.fixture
def steps(fleet, tmp_path):
    """Returns the hosts of each step so far."""
    fleet.script("srun", SRUN)
    fleet.script("scontrol", "cat job")
    fleet.env |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "a", "SLURM_NTASKS": "8"}
    fleet.env["SRUN_CPUS_PER_TASK"] = "2"
    return lambda: (tmp_path / "steps").read_text().split()


def test_srun_carries_64_hosts_in_a_step(fleet, steps):
    work = "echo $NODE $0 $SLURM_JOB_ID $SLURM_NTASKS $SRUN_CPUS_PER_TASK; echo No $0 >&2; exit $0"
    answers = fleet.ask("--hosts=n[0-65]", "--weft=sh", "pairs", "-c", work)
    assert sorted(step.count("n") for step in steps()) == [2, 64]
    for i in range(66):
        answer = answers[f"n{i}"]
        assert (answer.status, answer.output) == (i, f"n{i} {i} 7\n".encode())
        assert answer.ending == f"weft exited with status {i}: No {i}"


def test_srun_keeps_arguments_whole_and_runs_this_program(fleet, steps):
    assert fleet.ask("--weft=sh", "all", *PRINT_ARGUMENTS)["a"].output == AWKWARD_LINES
    assert fleet.ask("all", "--hosts=x", "names")["a"].output == b"x\n"


def test_srun_keeps_to_the_limit_on_parallel_tasks(fleet, steps):
    fleet.ask("--hosts=a,b,c,d,e", "--parallel=3", "--weft=true", "pairs")
    assert steps()[0] == "a,b" and ",".join(steps()) == "a,b,c,d,e"


@pytest.mark.parametrize(
    ("lists", "wanted"),
    [
        (["gpu:8(IDX:0-7)", "nic:9,gpu:a:2(IDX:0,2),gpu:b:4(IDX:4-7)"], "--gres=gpu:6"),
        (["gpu:8(IDX:0-7)", ""], "--overlap"),
        ([], "--overlap"),
    ],
)
def test_srun_asks_for_the_gpus_that_every_node_has(fleet, tmp_path, steps, lists, wanted):
    nodes = "".join(f"  Nodes=n CPU_IDs=0 GRES={text}\n" for text in lists)
    (tmp_path / "job").write_text(f"  JOB_GRES=gpu:1\n{nodes}")
    fleet.ask("--weft=true", "all")
    assert (tmp_path / "arguments").read_text().split()[0] == wanted


def test_srun_tries_each_host_of_a_refused_step_alone(fleet, steps):
    answers = fleet.ask("--hosts=a,stranger", "--weft=true", "all")
    assert (answers["a"].status, answers["stranger"].status) == (0, -1)
    assert answers["stranger"].ending == "srun exited with status 1: srun: error: Cause"


def test_srun_repeats_what_a_frozen_node_has_spoilt(fleet, steps):
    work = "echo $NODE; [ $(wc -l <steps) != 1 ] || sleep 100"
    answers = fleet.ask("--hosts=a,frozen,b", "--timeout=3", "--weft=sh", "all", "-c", work)
    assert answers.pop("frozen").timed_out
    assert {host: a.output for host, a in answers.items()} == {"a": b"a\n", "b": b"b\n"}
    assert sorted(steps()) == ["a", "a,frozen,b", "b", "frozen"]


def test_srun_gives_up_sharing_a_step_after_two_tries(fleet, steps):
    work = "[ $(wc -l <steps) -gt 2 ] || sleep 100"
    answers = fleet.ask("--hosts=a,dead", "--weft=sh", "all", "-c", work)
    assert [answer.status for answer in answers.values()] == [0, 0]
    assert sorted(steps()) == ["a", "a,dead", "a,dead", "dead"]


def test_stand_in_hosts_are_entered_by_name(fleet, tmp_path):
    with stand_in_hosts(4, tmp_path) as hosts:
        hosts.kill("host3")
        hosts.silence("host4")
        work = "uname -n; grep -c init /proc/1/cmdline"
        answers = fleet.ask(*hosts.options, "--timeout=2", "--weft=sh", "all", "-c", work)
    assert [answers[f"host{i}"].output for i in (1, 2)] == [b"host1\n1\n", b"host2\n1\n"]
    assert answers["host3"].status == 255 and answers["host4"].timed_out
