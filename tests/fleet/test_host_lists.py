"""How hosts are named: by --hosts, in a file, by Slurm, or by a selector."""

import random
import socket

import pytest

pytestmark = pytest.mark.suite("cli")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a", "a"),
        ("gpu[08-11,20],login", "gpu08 gpu09 gpu10 gpu11 gpu20 login"),
        ("n[9-10]", "n9 n10"),
        ("n[099-100]", "n099 n100"),
        ("r[1-2]-n[3,5].ib", "r1-n3.ib r1-n5.ib r2-n3.ib r2-n5.ib"),
        (" b, a\tb,,n[1-2,2],n1\n", "b a n1 n2"),
        ("me@10.0.0.[1-2],fe80::1%eth0", "me@10.0.0.1 me@10.0.0.2 fe80::1%eth0"),
    ],
)
def test_ranges_are_expanded_in_order_and_without_repeats(fleet, text, names):
    assert fleet.names("--hosts", text) == names.split()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n[1-", "'n[1-' has a bracket without its partner"),
        ("n1]", "without its partner"),
        ("n[]", "only numbers and ranges"),
        ("n[1-]", "only numbers and ranges"),
        ("n[1,]", "only numbers and ranges"),
        ("n[1-2-3]", "only numbers and ranges"),
        ("n[a-c]", "only numbers and ranges"),
        ("n[1[2]]", "only numbers and ranges"),
        (f"n[{'9' * 20}]", "only numbers and ranges"),
        ("n[5-3]", "runs backwards"),
        ("n[0-999999999999]", "65,536 hosts"),
        ("n[0-256]x[1-256]", "65,536 hosts"),
        ("n" + f"[{','.join('1' * 200)}]" * 3, "too long"),
        ("n" * 250 + "[100000]", "255 characters"),
        ("a,-oProxyCommand=x", "would take it for an option"),
        ("a\033[1]", "'a?[1]' has a character that is invisible"),
        ("a\N{NO-BREAK SPACE}", "not ASCII"),
        (",", "names no host"),
        ("", "needs a value"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_list_is_refused_with_its_cause(fleet, text, cause):
    assert cause in fleet.refusal(2, "--hosts", text)


def test_list_may_be_as_long_as_stated(fleet):
    assert fleet.output("--hosts=n[1-65536]", "fold") == "n[1-65536]\n"


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("n3,n1,n2,n7,login", "login,n[1-3,7]"),
        ("n10,n9,n8", "n[8-10]"),
        ("n09,n10,n099,n100", "n[09-10,099-100]"),
        ("n1,n02,n3,n", "n,n[1,3,02]"),
        ("n9,n010", "n[9,010]"),
        ("ip-10-0-1-5,ip-10-0-1-6,ip-10-0-2-5", "ip-10-0-1-[5-6],ip-10-0-2-5"),
        ("n1.ib,n2.ib", "n1.ib,n2.ib"),
        (f"n{'1' * 30},n{'1' * 29}2", f"n{'1' * 30},n{'1' * 29}2"),
    ],
)
def test_names_are_folded(fleet, names, folded):
    assert fleet.output("--hosts", names, "fold") == folded + "\n"


def test_folded_names_expand_to_the_same_hosts(fleet):
    dice = random.Random(1)
    stems = ["", "n", "n-", "n1x"]
    names = {f"{dice.choice(stems)}{dice.randrange(120):0{dice.randrange(4)}}" for _ in range(900)}
    folded = fleet.output("--hosts", ",".join(names), "fold")
    assert sorted(fleet.names("--hosts", folded)) == sorted(names)
    assert len(folded) < len(",".join(names)) / 2


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=ascii)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_host_file_is_read_as_people_save_it(fleet, tmp_path, end, encoding):
    lines = ["a", "# räck 1", "", " b\tslots=8 max_slots=8 # b", "c slots = 8", "d:8", "a "]
    (tmp_path / "hosts").write_bytes(end.join([*lines, "::1", "n[1-2]#x"]).encode(encoding))
    assert fleet.names("--hostfile=hosts") == ["a", "b", "c", "d", "::1", "n1", "n2"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\r\n10.0.0.2 b\r\n", "hosts, line 2: write one host on each line"),
        (b"slots=8", "hosts, line 1: write one host on each line"),
        (b"a\n\n-b\n", "hosts, line 3: '-b' is no host name"),
        (b"# nothing\n", "hosts names no host"),
        ("a\n".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=range(5),
)
def test_bad_host_file_is_refused_with_its_line(fleet, tmp_path, content, cause):
    (tmp_path / "hosts").write_bytes(content)
    assert cause in fleet.refusal(1, "--hostfile=hosts")


def test_host_file_that_cannot_be_read_is_refused(fleet, tmp_path):
    (tmp_path / "huge").write_bytes(b"a\n" * (9 << 20))
    assert "larger than 16 MiB" in fleet.refusal(1, "--hostfile=huge")
    assert "cannot read none: No such file" in fleet.refusal(1, "--hostfile=none")
    assert "cannot read .: Is a directory" in fleet.refusal(1, "--hostfile=.")


def test_without_options_this_very_program_runs_here(fleet):
    answers = fleet.ask("all", "--hosts=n[1-2]", "names")
    assert {host: a.output for host, a in answers.items()} == {socket.gethostname(): b"n1\nn2\n"}


def test_slurm_names_the_hosts_of_its_job(fleet):
    fleet.script("scontrol", "exit 1")
    fleet.script("squeue", 'case $* in *--jobs=7) echo "q[1-2]";; *=9) echo Bad >&2; exit 1; esac')
    fleet.env |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": ""}
    assert fleet.names() == ["q1", "q2"]
    fleet.env["SLURM_JOB_ID"] = "8"
    assert "the Slurm job has no hosts" in fleet.refusal(1)
    fleet.env["SLURM_JOB_ID"] = "9"
    assert "could not list the hosts: squeue exited with status 1: Bad" in fleet.refusal(1)
    fleet.env["SLURM_JOB_NODELIST"] = "n[01-02]"
    assert fleet.names() == ["n01", "n02"]
    assert fleet.names("--hosts=n02") == ["n02"]
    fleet.env["SLURM_JOB_NODELIST"] = "n["
    assert "SLURM_JOB_NODELIST: 'n['" in fleet.refusal(1)


def test_selector_names_the_running_pods(fleet):
    fleet.script("kubectl", 'case $* in *Running*=a=b*=ml) printf "p q";; *=bad) exit 1; esac')
    assert fleet.names("--selector=a=b", "--namespace=ml") == ["p", "q"]
    assert fleet.names("--selector=a=b", "--namespace=ml", "--launcher=enter") == ["p", "q"]
    assert "no running pod matches 'a=b'" in fleet.refusal(1, "--selector=a=b")
    assert "kubectl could not list the hosts" in fleet.refusal(1, "--selector=bad")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--hosts=a", "--hostfile=b"], "only one of"),
        (["--hosts=a", "--selector=b"], "only one of"),
        (["--hosts=a", "--hosts=b"], "give --hosts only once"),
        (["--launcher=ssh"], "--launcher needs hosts"),
        (["--hosts=a", "--launcher=srun"], "srun needs an allocation"),
        (["--hosts=a", "--launcher=go 'x"], "not closed"),
        (["--hosts=a", "--launcher= "], "--launcher is empty"),
        (["--selector=a", "--launcher=ssh"], "only kubectl or a command"),
        (["--selector=a", "--launcher=srun"], "only kubectl or a command"),
        (["--hosts=a", "--container=c"], "--container is for kubectl"),
        (["--hosts=a", "--namespace=n"], "--namespace is for kubectl"),
        (["--timeout=0"], "--timeout must be"),
        (["--parallel=4097"], "--parallel must be"),
    ],
)
def test_options_that_make_no_sense_are_refused(fleet, options, cause):
    assert cause in fleet.refusal(2, *options)
