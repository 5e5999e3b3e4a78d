"""Deadlines, limits and signals, with scripts for hosts."""

import os
import pty
import signal
import time

import pytest
from fleet_program import is_running, read_answers, wait_until

pytestmark = pytest.mark.suite("cli")

GO = "--launcher=go"
# Neither the launcher nor what it starts heeds SIGTERM.
STUBBORN = 'trap "" TERM; sleep 100 & echo $$ $! >$1.tmp; mv $1.tmp $1.pids; echo part; wait'


def pids_in(folder):
    return [int(pid) for file in folder.glob("*.pids") for pid in file.read_text().split()]


def test_ending_says_how_each_host_failed(fleet):
    fleet.script(
        "go",
        r"""case $1 in
        well) printf 'a\0b' ;;
        loud) printf 'first\nlast\033[2J\r\n \nTry '\''weft'\''\n' >&2; exit 255 ;;
        long) printf %01000d 0 >&2; exit 1 ;;
        shot) kill -KILL $$ ;;
        esac""",
    )
    answers = fleet.ask(GO, "--hosts=well,loud,long,shot", "all")
    assert answers["well"].output == b"a\0b"
    assert {host: (a.status, a.timed_out, a.ending) for host, a in answers.items()} == {
        "well": (0, False, "go exited with status 0"),
        "loud": (255, False, "go exited with status 255: last?[2J"),
        "long": (1, False, "go exited with status 1: " + "0" * 400),
        "shot": (-1, False, "go died of signal 9 (Killed)"),
    }


def test_missing_launcher_is_an_answer_for_each_host(fleet):
    answers = fleet.ask("--launcher=./none", "--hosts=a,b", "all")
    assert [(a.status, a.ending) for a in answers.values()] == [
        (-1, "cannot run none: No such file or directory")
    ] * 2


def test_launcher_gets_no_input_no_descriptor_and_no_blocked_signal(fleet):
    fleet.script("go", "cat; ls /proc/self/fd; exec grep SigBlk /proc/self/status")
    reader, writer = os.pipe()
    with (
        os.fdopen(writer),
        os.fdopen(reader),
        fleet.start(GO, "--hosts=a,b", "all", stdin=reader) as p,
    ):
        answers = read_answers(p.communicate()[0])
    assert answers["b"].output.split() == [b"0", b"1", b"2", b"3", b"SigBlk:", b"0" * 16]


def test_silent_host_is_ended_whole_at_its_deadline(fleet, tmp_path):
    fleet.script("go", f"[ $1 = well ] && exit; echo Connecting >&2; {STUBBORN}")
    answers = fleet.ask(GO, "--hosts=silent,well", "--timeout=2", "all")
    assert list(answers) == ["well", "silent"]
    silent = answers["silent"]
    assert (silent.status, silent.timed_out, silent.output) == (-1, True, b"part\n")
    assert silent.ending == "it did not answer within 2 s: Connecting"
    assert len(pids_in(tmp_path)) == 2
    wait_until(lambda: not any(map(is_running, pids_in(tmp_path))), 5)


def test_what_a_launcher_leaves_behind_is_ended_and_not_waited_for(fleet, tmp_path):
    fleet.script("go", "sleep 100 & echo $! >$1.pids; echo done")
    assert fleet.ask(GO, "--hosts=a", "--timeout=20", "all")["a"].status == 0
    wait_until(lambda: not is_running(*pids_in(tmp_path)), 5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_every_launcher_and_starts_no_more(fleet, tmp_path, number):
    fleet.script("go", STUBBORN)
    fleet.before = ["env", "--default-signal"]
    with fleet.start(GO, "--hosts=a,b,c", "--parallel=2", "all") as process:
        wait_until(lambda: len(pids_in(tmp_path)) == 4)
        process.send_signal(number)
        assert process.communicate() == ("", "") and process.returncode == -number
    assert len(pids_in(tmp_path)) == 4
    wait_until(lambda: not any(map(is_running, pids_in(tmp_path))), 5)


def test_ignored_signals_stay_harmless(fleet):
    fleet.script("go", "kill -HUP $PPID; sleep 0.3; exit 3")
    fleet.before = ["env", "--ignore-signal=HUP,CHLD"]
    assert fleet.ask(GO, "--hosts=a", "all")["a"].status == 3


def test_time_in_suspension_does_not_count(fleet):
    fleet.script("go", "sleep 0.2; kill -STOP $PPID; sleep 3.5; kill -CONT $PPID; sleep 0.4")
    assert fleet.ask(GO, "--hosts=a", "--timeout=3", "all")["a"].status == 0


def test_parallel_is_a_limit(fleet, tmp_path):
    fleet.script("go", "echo + >>log; sleep 0.5; echo - >>log")
    assert len(fleet.ask(GO, "--hosts=n[1-6]", "--parallel=3", "all")) == 6
    log = "".join((tmp_path / "log").read_text().split())
    assert max(log[:end].count("+") - log[:end].count("-") for end in range(12)) == 3


@pytest.mark.parametrize("parallel", [1, 3])
def test_tasks_that_wait_for_each_other_start_together(fleet, parallel):
    fleet.script("go", "touch $3; until [ -e $(($3 ^ 1)) ]; do sleep 0.05; done")
    answers = fleet.ask(GO, "--hosts=n[1-6]", f"--parallel={parallel}", "--timeout=10", "pairs")
    assert [answer.status for answer in answers.values()] == [0] * 6


@pytest.mark.parametrize("taken", [0, 40])
def test_low_limit_on_descriptors_only_slows_it(fleet, taken):
    fleet.script("go", "echo $1")
    hold = f"for i in $(seq {taken}); do exec {{fd}}</dev/null; done"
    fleet.before = ["bash", "-c", f'ulimit -n 64; {hold}; exec "$@"', "bash"]
    answers = fleet.ask(GO, "--hosts=n[1-50]", "all")
    assert {host: a.output for host, a in answers.items()} == {
        f"n{i}": f"n{i}\n".encode() for i in range(1, 51)
    }


@pytest.mark.parametrize("count", [400, pytest.param(2000, marks=pytest.mark.suite("launchers"))])
def test_silent_hosts_wait_out_their_deadlines_together(fleet, count):
    """Even under a low soft limit on descriptors, by which they would take many turns."""
    fleet.script("go", "case $1 in *0) echo $1;; *) exec sleep 100; esac")
    fleet.before = ["sh", "-c", 'ulimit -Sn 128; exec "$@"', "sh"]
    timeout, began = count // 100, time.monotonic()
    answers = fleet.ask(GO, f"--hosts=n[1-{count}]", f"--timeout={timeout}", "all")
    print(f"It took {time.monotonic() - began:.1f} s.")
    assert time.monotonic() - began < 3 * timeout
    assert len(answers) == count
    assert all(a.timed_out != host.endswith("0") for host, a in answers.items())


def test_output_of_one_host_is_bounded(fleet):
    fleet.script("go", "[ $1 = full ] && exec head -c 64M /dev/zero; exec cat /dev/zero")
    answers = fleet.ask(GO, "--hosts=full,endless", "all")
    assert (answers["full"].status, answers["full"].length) == (0, 64 << 20)
    assert (answers["endless"].status, answers["endless"].ending) == (
        -1,
        "it printed more than 64 MiB",
    )


def test_output_of_all_hosts_together_is_bounded(fleet):
    wait = "touch $1.done; until [ $(ls | grep -c done) = 9 ]; do sleep 0.2; done"
    fleet.script("go", f'trap "" TERM; head -c $1M /dev/zero; {wait}')
    answers = fleet.ask(GO, "--hosts=[55-63]", "all")
    dropped = [answer.ending for answer in answers.values() if answer.status]
    assert dropped == ["it printed the most when all hosts together had printed over 512 MiB"]


def test_progress_is_shown_on_a_terminal_and_then_erased(fleet):
    fleet.script("go", "[ $1 = a ] || sleep 1.5")
    fleet.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    with os.fdopen(screen), os.fdopen(terminal):
        with fleet.start(GO, "--hosts=a,b", "all", stderr=terminal) as process:
            process.communicate()
        shown = os.read(screen, 65536)
    assert b"Asking: 1 of 2 done" in shown and shown.endswith(b"\033[K")
