"""Tests weft stats on real jobs, over tcp on loopback, and on segments made here."""

import contextlib
import fcntl
import json
import os
import pty
import random
import re
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness.fixtures import Testbed
from harness.processes import ON_LOOPBACK, environment

pytestmark = [pytest.mark.suite("cli"), pytest.mark.on_tcp]

HANG_LIMIT_SECONDS = 120
ME = str(os.getpid())

# The format, written apart from include/weft/stats.h so that a change there is noticed.
HEADER = struct.Struct("=8sII32s64s")
WAIT = struct.Struct("=QII48s96s")
DEVICE = struct.Struct("=QQ3Q")
RAIL = struct.Struct("=64sQ14Q")
WAITS, RAILS = 256, 8
END_OF_WAITS = HEADER.size + WAITS * WAIT.size
FIRST_CONDITION = END_OF_WAITS + 352 + 20 * 64
CONDITION = struct.Struct("=QIHH16sQIi64s")
FIRST_DEVICE = FIRST_CONDITION + 256 * CONDITION.size + 8 + 512 * 24 + 128 * 272
COUNTERS = [
    *("sent_bytes", "sent_messages", "received_bytes", "received_messages"),
    *("errors", "retries", "failovers", "rejoins", "fences", "replays", "slowdowns"),
    *("puts", "gets", "signals"),
]

Result = subprocess.CompletedProcess[str]


@dataclass
class Weft:
    program: Path
    environment: dict[str, str]

    def stats(self, *arguments: str, status: int | None = 0) -> Result:
        result = subprocess.run(
            [self.program, "stats", *arguments],
            env=self.environment,
            capture_output=True,
            encoding="ascii",
            timeout=HANG_LIMIT_SECONDS,
        )
        assert result.returncode in ([0, 1] if status is None else [status]), result
        assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result
        return result

    def processes(self, *pids: str) -> Any:
        return json.loads(self.stats("--json", *pids, status=None).stdout)["processes"]

    def view(self, *pids: str) -> str:
        return self.stats("--interval", "0.1", *pids).stdout

    def samples(self, *pids: str) -> dict[str, float]:
        """As strict as node_exporter, which drops a whole file for one bad or repeated line."""
        label = r'\w+="(?:[ !#-\[\]-~]|\\["\\])*"'
        samples: dict[str, float] = {}
        families = [""]
        for line in self.stats("--prometheus", *pids, status=None).stdout.splitlines():
            if heading := re.fullmatch(r"# TYPE (weft_\w+) (counter|gauge)", line):
                assert heading[1] not in families, line
                assert heading[1].endswith("_total") == (heading[2] == "counter"), line
                families.append(heading[1])
            elif not line.startswith("# HELP "):
                sample = re.fullmatch(rf"({families[-1]}{{{label}(?:,{label})*}}) ([\d.]+)", line)
                assert sample and sample[1] not in samples, line
                samples[sample[1]] = float(sample[2])
        return samples


@pytest.fixture
def weft(testbed: Testbed) -> Weft:
    return Weft(testbed.build / "weft", environment(testbed.libfabric))


def sound_segment(text: bytes = b"", sent: int = 100, counted_at: int = 0) -> bytes:
    """One device of two rails, with waits of 30 s, 60 s and no time."""
    now = time.monotonic_ns()
    waits = [
        WAIT.pack(max(now - age * 10**9, 1), 0, 1, b"a message from", peer + text)
        for age, peer in ((30, b"near (process 1)"), (60, b"far (process 2)"), (0, b"quick"))
    ]
    rails = [RAIL.pack(b"nic%d" % i + text, 100000, sent, *range(101, 114)) for i in range(2)]
    return (
        HEADER.pack(b"weftstat", 2, 1, b"7" + text, b"4711" + text)
        + b"".join(waits).rjust(WAITS * WAIT.size, b"\0")
        + bytes(FIRST_DEVICE - END_OF_WAITS)
        + DEVICE.pack(2, counted_at, 1 << 20, 3, 4)
        + b"".join(rails).ljust(RAILS * RAIL.size, b"\0")
    )


def patched(data: bytes, offset: int, number: int) -> bytes:
    return data[:offset] + struct.pack("=I", number) + data[offset + 4 :]


@contextlib.contextmanager
def holding(data: bytes) -> Iterator[int]:
    """Makes this process look like a job."""
    descriptor = os.memfd_create("weft-stats")
    try:
        os.write(descriptor, data)
        yield descriptor
    finally:
        os.close(descriptor)


def until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + HANG_LIMIT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def in_group(process: Any, group: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(process["pid"]) == group
    return False


def test_stopped_peer_is_pointed_to_and_killed_job_leaves_nothing(weft: Weft) -> None:
    job = subprocess.Popen(
        [weft.program, "perf", "--sizes", "64k", "--duration", "600", "--timeout", "600"],
        env=weft.environment | ON_LOOPBACK | {"RANK": "5"},
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )

    def carrying() -> list[str]:
        return [
            str(process["pid"])
            for process in weft.processes()
            if in_group(process, job.pid)
            and any(device["rails"][0]["received_bytes"] for device in process["devices"])
        ]

    try:
        until(lambda: len(carrying()) == 2)
        culprit, waiter = carrying()
        os.kill(int(culprit), signal.SIGSTOP)
        blame = rf"Waited for longest: \S+ \(rank 5, process {culprit}\), for \d+ s, by 1 of them"
        until(lambda: re.search(blame, weft.view(culprit, waiter)))
        text = weft.view(culprit)
        assert f"{culprit} weft, rank 5, STOPPED" in text and "waited" not in text.lower(), text
        (stopped,) = weft.processes(culprit)
        assert stopped["stopped"] and stopped["devices"][0]["registered_bytes"] >= 64 << 10
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    until(lambda: not {culprit, waiter} & {str(p["pid"]) for p in weft.processes()})


def test_stopped_process_blames_nobody(weft: Weft) -> None:
    with holding(sound_segment()) as descriptor:
        holder = subprocess.Popen(["sleep", "600"], pass_fds=[descriptor])
    pid = str(holder.pid)
    try:
        assert weft.processes(pid)[0]["waits"]
        holder.send_signal(signal.SIGSTOP)
        until(lambda: weft.processes(pid)[0]["stopped"])
        assert not weft.processes(pid)[0]["waits"]
    finally:
        holder.kill()
        holder.wait()


def test_json_has_every_field_and_the_longest_wait_first(weft: Weft) -> None:
    with holding(sound_segment()):
        (process,) = weft.processes(ME, ME)
    assert (process["rank"], process["job"], process["problem"]) == ("7", "4711", None)
    assert [wait["peer"].split()[0] for wait in process["waits"]] == ["far", "near", "quick"]
    assert process["waits"][0]["nic"] == "nic1" and process["waits"][0]["seconds"] > 0
    counts = dict(zip(COUNTERS, range(100, 114), strict=True))
    rails = [{"name": name, "speed_mbps": 100000, **counts} for name in ("nic0", "nic1")]
    assert process["devices"] == [
        {"index": 0, "registered_bytes": 1 << 20, "connections": 3, "requests": 4, "rails": rails}
    ]


def test_prometheus_has_every_counter_and_the_peer(weft: Weft) -> None:
    with holding(sound_segment()):
        samples = weft.samples(ME)
    me = f'pid="{ME}",rank="7",job_id="4711"'
    for value, name in enumerate(COUNTERS, 100):
        assert samples[f'weft_{name}_total{{{me},device="0",rail="1",nic="nic1"}}'] == value
    assert samples[f'weft_registered_bytes{{{me},device="0"}}'] == 1 << 20
    assert samples[f'weft_longest_wait_seconds{{{me},peer="far (process 2)"}}'] > 0
    assert samples[f"weft_readable{{{me}}}"] == 1 and samples[f"weft_stopped{{{me}}}"] == 0


def test_view_off_a_terminal_is_plain_and_leaves_short_waits_out(weft: Weft) -> None:
    future = patched(sound_segment(), END_OF_WAITS - WAIT.size + 4, 1 << 30)
    with holding(future):
        text = weft.view(ME)
        assert weft.view("--count", "2", ME).count("1 process on") == 2
    assert text.count("1 process on") == 1 and "\033" not in text and "quick" not in text, text
    assert "Waited for longest: far (process 2)" in text and "registered 1 MiB" in text, text
    assert "on nic1 for a message from near (process 1)" in text, text
    assert re.search(r"nic0 +0.00 +0.00 +0 +0 +104 +105 +106 +110\n", text), text


@contextlib.contextmanager
def on_terminal(weft: Weft, rows: int) -> Iterator[Callable[[], str]]:
    """Yields what returns the next whole frame."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", rows, 80, 0, 0))
    command = [str(weft.program), "stats", "--interval", "0.1", ME]
    viewer = subprocess.Popen(command, stdout=theirs, env=weft.environment | {"TERM": "xterm"})
    os.close(theirs)

    def next_frame() -> str:
        frame = b""
        while not frame.endswith(b"\033[?7h"):
            frame += os.read(ours, 1)
        return frame.decode()

    try:
        yield next_frame
    finally:
        viewer.kill()
        viewer.wait()
        os.close(ours)


def test_live_view_redraws_within_the_window(weft: Weft) -> None:
    with holding(sound_segment()), on_terminal(weft, rows=7) as next_frame:
        for frame in next_frame(), next_frame():
            assert frame.startswith("\033[H") and frame.count("\n") == 6, frame
            assert "far (process 2)" in frame and "see the rest" in frame, frame


def test_rate_is_taken_between_the_jobs_own_times(weft: Weft) -> None:
    """Times that lie ahead count as fresh, so the figure does not depend on this machine."""
    start = time.monotonic_ns() + 10**15
    with holding(sound_segment(counted_at=start)) as segment, on_terminal(weft, 40) as next_frame:
        next_frame()
        step = 0

        def shows_rate() -> bool:
            nonlocal step
            step += 1
            later = sound_segment(sent=100 + step * 25 * 10**9, counted_at=start + step * 2 * 10**9)
            os.pwrite(segment, later[FIRST_DEVICE:], FIRST_DEVICE)
            return re.search(r"nic1 +100.00 +0.00 ", next_frame()) is not None

        until(shows_rate)


def test_odd_texts_stay_text(weft: Weft) -> None:
    with holding(sound_segment(b'"\\%s\n\033[2J\x9b\xff' + b"x" * 100)):
        assert weft.processes(ME)[0]["rank"] == '7"\\%s??[2J??'.ljust(31, "x")
        assert any(r'rank="7\"\\%s??' in name for name in weft.samples(ME))
        assert "\033" not in weft.view(ME)


def test_damage_is_named(weft: Weft) -> None:
    sound = sound_segment()
    last_wait = END_OF_WAITS - WAIT.size
    for data, problem in (
        (b"", "not ready"),
        (bytes(len(sound)), "not ready"),
        (patched(sound, 8, 3), "another format"),
        (patched(sound, 8, 1), "damaged"),
        (patched(sound, 0, 5), "damaged"),
        (sound[:10], "damaged"),
        (sound[:100], "damaged"),
        (sound[:-1], "damaged"),
        (patched(sound, 12, 0xFFFFFFFF), "damaged"),
        (patched(sound, FIRST_DEVICE, RAILS + 1), "damaged"),
        (patched(sound, last_wait + 8, 1), "damaged"),
        (patched(sound, last_wait + 12, 2), "damaged"),
        (patched(patched(sound, FIRST_CONDITION, 1), FIRST_CONDITION + 8, 10), "damaged"),
        (patched(patched(sound, FIRST_CONDITION, 1), FIRST_CONDITION + 12, 1), "damaged"),
        (patched(patched(sound, FIRST_CONDITION, 1), FIRST_CONDITION + 12, 2 << 16), "damaged"),
    ):
        with holding(data):
            assert problem in weft.stats(ME, status=1).stderr
            assert weft.samples(ME)[f'weft_readable{{pid="{ME}"}}'] == 0
    with holding(sound) as segment:
        os.ftruncate(segment, 1 << 40)
        listed = json.loads(weft.stats("--json").stdout)["processes"]
        assert any(str(p["pid"]) == ME and "damaged" in p["problem"] for p in listed)


def test_random_damage_never_spoils_the_output(weft: Weft) -> None:
    dice = random.Random(7)
    read = 0
    for _ in range(20):
        data = bytearray(patched(sound_segment(), END_OF_WAITS, 1))  # An id shows all fields.
        for _ in range(dice.choice([1, 4, 16])):
            at = dice.choice(
                [
                    dice.randrange(END_OF_WAITS - 3 * WAIT.size, FIRST_CONDITION + CONDITION.size),
                    dice.randrange(FIRST_DEVICE - 2 * 272, FIRST_DEVICE + 3 * RAIL.size),
                ]
            )
            data[at : at + 8] = dice.choice([dice.randbytes(8), b"\xff" * 8])
        with holding(bytes(data)):
            (process,) = weft.processes(ME)
            weft.samples(ME)
        rails = [rail for device in process["devices"] for rail in device["rails"]]
        assert all(rail[name] >= 0 for rail in rails for name in COUNTERS)
        read += bool(rails)
    assert 0 < read < 20


def test_process_that_cannot_be_shown_is_explained(weft: Weft) -> None:
    assert "has not started weft" in weft.stats(ME, status=1).stderr
    assert "no such process" in weft.stats("--json", str(2**31 - 1), status=1).stderr


def test_wrong_command_lines_are_refused(weft: Weft) -> None:
    for line, complaint in (
        ("--interval 0", "--interval must be"),
        ("--interval nan", "--interval must be"),
        ("--count 0", "--count must be"),
        ("--json --prometheus", "only one of"),
        ("--json --count 2", "print once"),
        ("python", "not a process id"),
        ("4294967297", "not a process id"),
        ("--top", "--top"),
    ):
        result = weft.stats(*line.split(), status=2)
        assert complaint in result.stderr and not result.stdout, result
    assert weft.stats("--help").stdout.startswith("Usage: weft stats")


def test_file_of_version_1_is_read_whole(weft: Weft) -> None:
    old_rail = struct.Struct("=64sQ10Q")
    devices = [
        DEVICE.pack(RAILS, 0, device, 3, 4)
        + b"".join(
            old_rail.pack(b"nic%d" % rail, 100000, *range(first, first + 10))
            for rail in range(RAILS)
            for first in [1000 * device + 100 * rail]
        )
        for device in range(3)
    ]
    head = HEADER.pack(b"weftstat", 1, len(devices), b"7", b"4711").ljust(END_OF_WAITS, b"\0")
    with holding(head + b"".join(devices)):
        (process,) = weft.processes(ME)
    assert (process["problem"], process["rank"], len(process["devices"])) == (None, "7", 3)
    for index, device in enumerate(process["devices"]):
        assert device["registered_bytes"] == index
        for number, rail in enumerate(device["rails"]):
            first = 1000 * index + 100 * number
            assert rail["name"] == f"nic{number}"
            assert [rail[name] for name in COUNTERS] == [*range(first, first + 10), 0, 0, 0, 0]
