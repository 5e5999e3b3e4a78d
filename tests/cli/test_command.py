"""Tests the weft command as its users run it. The cases on tcp keep to loopback."""

import contextlib
import json
import os
import pty
import re
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import processes
from harness.fixtures import Testbed
from harness.processes import ON_LOOPBACK, SOURCE

pytestmark = pytest.mark.suite("cli")
on_tcp, on_efa = pytest.mark.on_tcp, pytest.mark.on_efa

HANG_LIMIT_SECONDS = 120
LOOPBACK = "127.0.0.1"
BRIEF = ("--sizes", "100", "--iterations", "50")
PUT = ("--operation", "put")

# With messages up to 64 KiB, the first so many receives are those of the checked round.
CHECKED_MESSAGES = 256
RUN, HANDLE, ROUND, BARRIER, END, PUT_RUN = range(1, 7)

Process = subprocess.Popen[str]


@dataclass
class Result:
    status: int
    output: str
    errors: str

    def expect(self, status: int, *complaints: str) -> "Result":
        assert self.status == status, self
        assert all(text in self.errors for text in complaints), (complaints, self)
        assert "Sanitizer" not in self.errors, self
        return self

    def fails(self, *complaints: str) -> None:
        """A failed run reports no figures."""
        assert not self.expect(1, *complaints).output, self

    def json(self) -> Any:
        return json.loads(self.expect(0).output)


def finish(process: Process) -> Result:
    output, errors = process.communicate(timeout=HANG_LIMIT_SECONDS)
    return Result(process.returncode, output, errors)


@dataclass
class Weft:
    testbed: Testbed
    screen: int = subprocess.PIPE

    @property
    def build(self) -> Path:
        return self.testbed.build

    def start(self, *arguments: str, **settings: str) -> contextlib.AbstractContextManager[Process]:
        on_efa = {"FI_PROVIDER": "efa", "SOFTEFA_HMEM": "1", "SOFTEFA_NICS": "2"}
        network = on_efa if self.testbed.softefa else ON_LOOPBACK
        return processes.start(
            [*self.testbed.weft, *arguments],
            processes.environment(self.testbed.libfabric) | network | settings,
            stdout=self.screen,
            stderr=self.screen,
            errors="surrogateescape",
        )

    def run(self, *arguments: str, **settings: str) -> Result:
        with self.start(*arguments, **settings) as process:
            return finish(process)

    def on_terminal(self, *arguments: str, **settings: str) -> str:
        reader, screen = pty.openpty()
        shown = b""
        with Weft(self.testbed, screen).start(*arguments, **settings) as process:
            os.close(screen)
            with open(reader, "rb", 0) as terminal, contextlib.suppress(OSError):
                while part := terminal.read(4096):
                    shown += part
            assert process.wait() == 0, shown
        return shown.decode()

    def commands(self) -> list[str]:
        return re.findall(r"(?m)^  (\w+) ", self.run("--help").expect(0).output)

    def options(self, command: str) -> set[str]:
        """All that its help mentions, in the usage lines too."""
        text = self.run(command, "--help").expect(0).output
        usage = text.split("\n\n")[0]
        return {*re.findall(r"--[a-z-]+", usage), *re.findall(r"(?m)^ +(--[a-z-]+)", text)}

    def complete(self, *words: str) -> set[str]:
        script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _weft; printf '%s\\n' "${COMPREPLY[@]}" """
        completion = SOURCE / "src/cli/weft.bash"
        command = ["bash", "-c", script, "-", str(completion), str(self.build / "weft"), *words]
        return set(filter(None, subprocess.check_output(command, text=True).splitlines()))

    @contextlib.contextmanager
    def listener(self, *arguments: str, **settings: str) -> Iterator[tuple[Process, int]]:
        with self.start("perf", "--listen", f"{LOOPBACK}:0", *arguments, **settings) as process:
            assert process.stderr
            line = process.stderr.readline()
            found = re.fullmatch(rf"weft: listening on {LOOPBACK}, port (\d+)\n", line)
            assert found, line
            yield process, int(found[1])

    @property
    def plugin(self) -> str:
        return str(self.build / "libnccl-net-weft.so")

    @property
    def faulty_plugin(self) -> str:
        return str(self.build / "tests/cli/libfaulty.so")

    def fault(self, mode: str, at: int = 3) -> dict[str, str]:
        return {"FAULTY_BASE": self.plugin, "FAULTY_MODE": mode, "FAULTY_AT": str(at)}

    def run_faulty(self, mode: str, *arguments: str, at: int = 3) -> Result:
        plugin = ("--plugin", self.faulty_plugin)
        return self.run("perf", *plugin, *BRIEF, *arguments, **self.fault(mode, at))


@pytest.fixture
def weft(testbed: Testbed) -> Weft:
    return Weft(testbed)


def frame(kind: int, *values: int, network: bytes = b"", version: int = 1) -> bytes:
    padded = (*values, 0, 0, 0, 0, 0)[:5]
    return struct.pack(">8sII5Q32s128x", b"weftperf", version, kind, *padded, network)


def receive_frame(connection: socket.socket) -> bytes:
    data = b""
    while len(data) < len(frame(END)):
        part = connection.recv(len(frame(END)) - len(data))
        assert part, "the side channel closed early"
        data += part
    return data


def dial(port: int) -> socket.socket:
    return socket.create_connection((LOOPBACK, port), timeout=HANG_LIMIT_SECONDS)


def sizes_of(plugin: Any) -> list[int]:
    return [result["size_bytes"] for result in plugin["results"]]


def nic_counters(path: Path, name: str) -> list[int]:
    return [int(value) for value in re.findall(rf"\b{name}=(\d+)", path.read_text())]


# The command line


@on_tcp
def test_help_and_version_go_to_standard_output(weft: Weft) -> None:
    assert re.fullmatch(r"weft \d+\.\d+\.\d+\n", weft.run("--version").expect(0).output)
    assert {"env", "info", "perf", "topo"} <= set(weft.commands())
    for command in weft.commands():
        assert weft.run(command, "--help").expect(0).output.startswith(f"Usage: weft {command}")


@on_tcp
def test_wrong_command_line_is_explained_and_exits_2(weft: Weft) -> None:
    for line, complaint in (
        ("", "name a command"),
        ("pref", "unknown command pref"),
        ("info --fast", "unknown option --fast"),
        ("info extra", "extra"),
        ("env --all", "unknown option --all"),
        ("perf -x", "unknown option -x"),
        ("perf --sizes", "--sizes needs a value"),
        ("perf --sizes 8,,9", "'' is not a size"),
        ("perf --sizes 8x", "'8x' is not a size"),
        ("perf --sizes 2G", "up to 1 GiB"),
        ("perf --sizes 1M..8", "goes upwards"),
        ("perf --sizes 1..1M,1..1M,1..1M,1..1M", "at most 64 sizes"),
        ("perf --sizes 1G", "more than 4 GiB"),
        ("perf --in-flight 33", "from 1 to 32"),
        ("perf --iterations -1", "--iterations must be"),
        ("perf --duration nan", "--duration must be"),
        ("perf --duration 1 --iterations 1", "not both"),
        ("perf --memory gpu", "host or cuda"),
        ("perf --operation get", "send or put"),
        ("perf --abi 5", "from 6 to 12"),
        ("perf" + " --plugin a" * 9, "at most 8 plugins"),
        (f"perf {LOOPBACK}", "is not HOST:PORT"),
        ("perf ::1:5", "[ADDRESS]:PORT"),
        (f"perf {LOOPBACK}:65536", "the port must be"),
        (f"perf --listen {LOOPBACK}:0 {LOOPBACK}:1", "give one address"),
        (f"perf --listen {LOOPBACK}:0 --sizes 8", "--sizes belongs to the client"),
    ):
        assert not weft.run(*line.split()).expect(2, complaint, "--help").output


@on_tcp
def test_manual_has_every_command_option_and_setting(weft: Weft) -> None:
    manual = (weft.build / "weft.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"(?s)\.SS weft (\w+)\n(.*?)(?=\n\.S[SH] )", manual))
    assert list(sections) == weft.commands()
    for command, section in sections.items():
        assert set(re.findall(r"\.TP\n\\fB(--[a-z-]+)", section)) == weft.options(command), command
    for setting in weft.run("env", "--json").json()["settings"]:
        assert f".TP\n.B {setting['name']}\n{setting['meaning']}." in manual, setting
    assert weft.run("--version").output.strip() in manual and "@" not in manual


@on_tcp
def test_completion_offers_every_command_and_option(weft: Weft) -> None:
    assert weft.complete("") == set(weft.commands())
    assert weft.complete("--") == {"--help", "--version"}
    for command in weft.commands():
        assert weft.complete(command, "--") == weft.options(command) | {"--help"}, command
    assert not weft.complete("nonesuch", "--")


@on_tcp
def test_completion_offers_the_values_of_an_option(weft: Weft) -> None:
    assert weft.complete("perf", "--memory", "") == {"host", "cuda"}
    assert weft.complete("perf", "--operation", "") == {"send", "put"}
    assert weft.complete("perf", "--memory", "=", "c") == {"cuda"}
    assert weft.complete("perf", "--json", "--verb") == {"--verbose"}
    assert not weft.complete("perf", "--abi", "")
    with tempfile.NamedTemporaryFile(suffix=" two words.xml") as file:
        assert weft.complete("topo", "--xml", file.name[:-12]) == {file.name}


@on_tcp
def test_only_a_terminal_gets_colour(weft: Weft) -> None:
    assert "\033[1mWEFT_PROTOCOL=auto\033[0m" in weft.on_terminal("env", TERM="xterm")
    assert "\033" not in weft.on_terminal("env", TERM="xterm", NO_COLOR="1")
    assert "\033" not in weft.on_terminal("env", TERM="dumb")
    assert "\033" not in weft.on_terminal("env", "--json", TERM="xterm")
    assert "\033" not in weft.run("env", TERM="xterm").output


@on_tcp
def test_only_a_terminal_gets_progress_and_the_report_replaces_it(weft: Weft) -> None:
    arguments = ("perf", "--json", "--sizes", "8,1k", "--iterations", "5", "--repeat", "2")
    progress, _, report = weft.on_terminal(*arguments, TERM="xterm").rpartition("\r\033[K")
    assert "Run 1 of 2, size 1 of 2: 8 B" in progress and "\n" not in progress, progress
    assert "Run 2 of 2, size 2 of 2: 1 KiB" in progress and json.loads(report)["repeat"] == 2
    assert not weft.run("perf", *BRIEF, TERM="xterm").expect(0).errors


# env


@on_tcp
def test_env_gives_each_value_with_its_source(weft: Weft) -> None:
    given = {"WEFT_MAX_RAILS": "2", "OFI_NCCL_PROTOCOL": "SENDRECV", "WEFT_INSTANCE": "a\033\nb"}
    report = weft.run("env", "--json", **given).json()
    found = {s["name"]: (s["value"], s["source"], s["default"]) for s in report["settings"]}
    assert found["WEFT_MAX_RAILS"] == ("2", "WEFT_MAX_RAILS", "8") and report["valid"]
    assert found["WEFT_PROTOCOL"] == ("tagged", "OFI_NCCL_PROTOCOL", "auto")
    assert found["WEFT_FLUSH"] == ("1", None, "1")
    text = weft.run("env", **given).expect(0).output
    assert "WEFT_PROTOCOL=tagged  (from OFI_NCCL_PROTOCOL; default: auto)\n    How " in text
    assert "\033" not in text and text.count("\n") == 2 * len(found), text


@on_tcp
def test_env_names_bad_values_and_misspelt_names(weft: Weft) -> None:
    weft.run("env", WEFT_RAILS="2").expect(0, "WEFT_RAILS is not a setting", "WEFT_MAX_RAILS")
    for name, value in (("WEFT_MAX_RAILS", "9"), ("WEFT_TUNER_FILE", "x" * 5000)):
        result = weft.run("env", "--json", **{name: value}).expect(1, name, "Fix:")
        assert not json.loads(result.output)["valid"] and result.errors.count(name) == 1
        assert name in weft.run("env", **{name: value}).expect(1).output


# perf on one host


@on_tcp
def test_perf_reports_each_size_as_it_was_typed(weft: Weft) -> None:
    report = weft.run("perf", "--json", "--sizes", "0..2,8k,3KiB,1M", "--iterations", "20").json()
    (plugin,) = report["plugins"]
    assert (plugin["file"], plugin["network"], plugin["abi"]) == (weft.plugin, "weft", 12)
    assert (report["peer"], report["memory"], plugin["registration"]) == (None, "host", "host")
    assert report["operation"] == "send"
    assert sizes_of(plugin) == [0, 1, 2, 8192, 3072, 1 << 20]
    for result in plugin["results"]:
        rate = result["messages_per_second"]["median"]
        assert rate > 0 and result["latency_us"]["median"] > 0
        expected = rate * result["size_bytes"]
        assert abs(result["bytes_per_second"]["median"] - expected) <= expected * 1e-6


@on_tcp
def test_perf_prints_a_table_by_default(weft: Weft) -> None:
    result = weft.run("perf", "--sizes", "8,8k", "--duration", "0.01").expect(0)
    rows = re.findall(r"^ +(8 B|8 KiB) +[\d.]+ +\d+ +[\d.]+$", result.output, re.MULTILINE)
    assert rows == ["8 B", "8 KiB"] and not result.errors, result


@on_tcp
def test_perf_drives_every_interface_version(weft: Weft) -> None:
    for abi in range(6, 13):
        report = weft.run("perf", "--json", "--abi", str(abi), *BRIEF).json()
        assert report["plugins"][0]["abi"] == abi


@on_tcp
def test_perf_works_with_the_fewest_and_most_in_flight(weft: Weft) -> None:
    for count in ("1", "32"):
        weft.run("perf", "--in-flight", count, *BRIEF).expect(0)


@on_tcp
def test_perf_compares_plugins_over_repeats(weft: Weft) -> None:
    report = weft.run_faulty("none", "--plugin", weft.plugin, "--repeat", "2", "--json").json()
    assert [(p["network"], p["abi"]) for p in report["plugins"]] == [("faulty", 11), ("weft", 12)]
    for plugin in report["plugins"]:
        latency = plugin["results"][0]["latency_us"]
        assert latency["min"] > 0
        assert abs(2 * latency["median"] / (latency["min"] + latency["max"]) - 1) < 1e-6


@on_tcp
def test_any_file_name_stays_text_in_json(weft: Weft) -> None:
    with tempfile.TemporaryDirectory() as directory:
        name = os.fsencode(directory) + b'/a"\\\n\xc3\xa9\xff\xed\xa0\x80.so'
        os.symlink(weft.plugin, name)
        report = weft.run("perf", "--json", "--plugin", os.fsdecode(name), *BRIEF).json()
    assert report["plugins"][0]["file"] == name.decode(errors="replace")


@on_tcp
def test_unusable_plugin_or_device_is_explained(weft: Weft) -> None:
    weft.run("perf", "--plugin", f"{weft.plugin}.missing").fails("cannot load the plugin")
    weft.run("perf", "--plugin", "libc.so.6").fails("is no NCCL network plugin")
    weft.run_faulty("none", "--abi", "12").fails("does not export ncclNetPlugin_v12")
    weft.run("perf", "--device", "99").fails("there is no device 99")
    weft.run("perf", WEFT_PROTOCOL="pigeon").fails("WEFT_PROTOCOL", "failed with")
    weft.run("perf", "--memory", "cuda", CUDA_VISIBLE_DEVICES="").fails("CUDA")


@on_tcp
def test_damage_in_the_checked_round_is_caught(weft: Weft) -> None:
    weft.run_faulty("flip").fails("wrong payload: message 3 ", "byte 99 of 100")
    weft.run_faulty("lose", at=20).fails("wrong payload: message 20 ", "byte 0 of 100")
    weft.run_faulty("overrun").fails("wrote past the 100 bytes of message 3")


@on_tcp
def test_damage_to_the_last_timed_messages_is_caught(weft: Weft) -> None:
    weft.run_faulty("flip", at=CHECKED_MESSAGES + 42).fails("wrong payload: message 42 ")
    weft.run_faulty("lose", at=CHECKED_MESSAGES + 49).fails("wrong payload: message 49 ")


@on_tcp
def test_damage_in_a_stream_is_caught(weft: Weft) -> None:
    ping_pong = CHECKED_MESSAGES + 50
    for at in (5, CHECKED_MESSAGES + 49):
        weft.run_faulty("flip", at=ping_pong + at).fails("wrong payload", "while streaming")


@on_tcp
def test_wrong_size_of_any_timed_message_is_caught(weft: Weft) -> None:
    weft.run_faulty("short", at=CHECKED_MESSAGES + 1).fails("reports 99 bytes for message 1,")


@on_tcp
def test_warnings_are_shown_and_chatter_stays_out_of_the_report(weft: Weft) -> None:
    result = weft.run_faulty("chatter", "--json")
    assert result.expect(0, "warning: a loose cable", "chatter on standard output").json()
    assert "provider tcp" not in result.errors
    weft.run("perf", "--verbose", *BRIEF).expect(0, "provider tcp")


@on_tcp
def test_failing_dying_or_stuck_plugin_ends_in_an_error(weft: Weft) -> None:
    weft.run_faulty("error").fails("test failed with ncclRemoteError")
    weft.run_faulty("die").fails("died of signal 9")
    stuck = weft.run_faulty("hang", "--timeout", "5")
    stuck.fails("no progress for 5 s", "stood still while exchanging messages of 100 bytes")


@on_tcp
def test_workers_do_not_outlive_the_command(weft: Weft) -> None:
    with weft.start("perf", "--verbose", "--duration", "3600") as process:
        assert process.stderr and "NET/weft" in process.stderr.readline()
        process.kill()
        # The pipes close only once both workers have gone.
        finish(process)


# perf with puts


@on_tcp
def test_perf_times_puts_and_bare_signals(weft: Weft) -> None:
    for count in ("1", "32"):
        arguments = ("--json", "--sizes", "0,8,1M", "--iterations", "70", "--in-flight", count)
        report = weft.run("perf", *PUT, *arguments).json()
        (plugin,) = report["plugins"]
        assert (report["operation"], plugin["abi"]) == ("put", 15)
        assert sizes_of(plugin) == [0, 8, 1 << 20]
        for result in plugin["results"]:
            assert min(result["latency_us"]["min"], result["messages_per_second"]["min"]) > 0
    assert "(puts with signals, Rma v15)" in weft.run("perf", *PUT, *BRIEF).expect(0).output


@on_tcp
def test_plugin_that_offers_no_puts_is_explained(weft: Weft) -> None:
    weft.run("perf", *PUT, WEFT_RMA="0").fails("offers no one-sided operations on device 0")


@on_tcp
def test_damaged_put_is_caught(weft: Weft) -> None:
    weft.run_faulty("short", *PUT, at=20).fails("wrong payload: message 20 ", "byte 99 of 100")
    weft.run_faulty("overrun", *PUT).fails("wrote past the 100 bytes of message 3")
    stream = CHECKED_MESSAGES + 50
    weft.run_faulty("short", *PUT, at=stream + 100).fails("message 100 ", "while streaming puts")
    # With a slot for each timed put, no later one can repair the damage.
    few = ("--in-flight", "32", "--iterations", "32")
    weft.run_faulty("short", *PUT, *few, at=CHECKED_MESSAGES + 31).fails("payload: message 31 ")


@on_tcp
def test_wrong_signal_and_refused_put_are_caught(weft: Weft) -> None:
    weft.run_faulty("leap", *PUT).fails("wrong signal: its word counts 1003 of 256 messages")
    weft.run_faulty("fall", *PUT).fails("wrong signal: its word fell from 3 to 2")
    weft.run_faulty("refuse", *PUT).fails("refused an operation")
    weft.run_faulty("error", *PUT).fails("iputSignal failed with ncclRemoteError")


@on_tcp
def test_listener_takes_puts_from_its_client(weft: Weft) -> None:
    with weft.listener() as (server, port):
        report = weft.run("perf", f"{LOOPBACK}:{port}", "--json", *PUT, *BRIEF).json()
        finish(server).expect(0)
    assert (report["peer"], report["operation"]) == (LOOPBACK, "put")


@on_efa
def test_puts_between_gpus_are_right_under_reordering(weft: Weft) -> None:
    arguments = ("perf", *PUT, "--memory=cuda", "--sizes=0,8,1M", "--iterations=40", "--json")
    for machine, copies_signals in (
        ({"SOFTCUDA_VERSION": "13030"}, False),
        ({"SOFTCUDA_VERSION": "13000", "SOFTEFA_GDRCOPY": "1"}, False),
        ({"SOFTCUDA_VERSION": "13030", "SOFTCUDA_MMAP": "lies"}, True),
    ):
        with tempfile.NamedTemporaryFile() as file:
            report = weft.run(
                *arguments, SOFTEFA_SEED="7", SOFTEFA_STATS=file.name, **machine
            ).json()
            assert min(nic_counters(Path(file.name), "writes_with_imm")) > 0
            assert not any(nic_counters(Path(file.name), "misuses"))
        (plugin,) = report["plugins"]
        assert (plugin["registration"], plugin["copies_signals"]) == ("dmabuf", copies_signals)


# perf between two hosts


@on_tcp
def test_listener_serves_every_run_of_one_client(weft: Weft) -> None:
    plugins, fault = ("--plugin", weft.plugin, "--plugin", weft.faulty_plugin), weft.fault("none")
    with weft.listener(*plugins, **fault) as (server, port):
        arguments = ("perf", f"{LOOPBACK}:{port}", "--json", "--repeat", "2", *plugins, *BRIEF)
        report = weft.run(*arguments, **fault).json()
        assert not finish(server).expect(0).output
    assert report["peer"] == LOOPBACK
    assert [sizes_of(plugin) for plugin in report["plugins"]] == [[100], [100]]


@on_tcp
def test_trouble_on_the_listener_fails_the_client(weft: Weft) -> None:
    plugin = ("--plugin", weft.faulty_plugin)
    last_message = 2 * (CHECKED_MESSAGES + 50) - 1
    for mode, at, complaint in (
        ("flip", last_message, "wrong payload"),
        ("die", 3, "died of signal 9"),
        ("hang", 3, "no progress for 5 s"),
    ):
        with weft.listener(*plugin, "--timeout", "5", **weft.fault(mode, at)) as (server, port):
            weft.run_faulty("none", f"{LOOPBACK}:{port}").fails("the run of")
            finish(server).fails(complaint)


@on_tcp
def test_hosts_with_different_plugins_are_told_so(weft: Weft) -> None:
    with weft.listener() as (server, port):
        weft.run_faulty("none", f"{LOOPBACK}:{port}").fails("the peer's plugin is not faulty")
        finish(server).fails("the peer's plugin is not weft")


@on_tcp
def test_absent_or_silent_listener_is_explained(weft: Weft) -> None:
    with socket.socket() as silent:
        silent.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{silent.getsockname()[1]}"
        weft.run("perf", address).fails("cannot connect", "--listen")
        silent.listen()
        weft.run("perf", "--listen", address).fails("cannot listen")
        weft.run("perf", address, "--timeout", "1").fails("no progress for 1 s")


@on_tcp
def test_listener_refuses_a_bad_opening(weft: Weft) -> None:
    for opening, complaint in (
        (b"GET / HTTP/1.1\r\n\r\n", "the peer is not weft perf"),
        (frame(RUN, 1, 0, 0, 8, 8, version=2), "version 2"),
        (frame(RUN, 1, 0, 0, 8, 8)[:50], "sent no message for 1 s"),
        (frame(BARRIER), "type 4 where type 1 was due"),
        (frame(RUN, 2, 0, 0, 8, 8), "different numbers of plugins"),
        (frame(RUN, 1, 1, 0, 8, 8), "outside the limits"),
        (frame(RUN, 1, 0, 2, 8, 8), "outside the limits"),
        (frame(RUN, 1, 0, 0, 0, 8), "outside the limits"),
        (frame(RUN, 1, 0, 0, 33, 8), "outside the limits"),
        (frame(RUN, 1, 0, 0, 2, 1 << 63), "outside the limits"),
        (frame(RUN, 1, 0, 0, 5, 1 << 30), "outside the limits"),
        (frame(PUT_RUN, 1, 0, 0, 33, 8), "outside the limits"),
    ):
        with weft.listener("--timeout", "1") as (server, port), dial(port) as connection:
            connection.sendall(opening)
            finish(server).fails(complaint)


@on_tcp
def test_listener_refuses_a_bad_round(weft: Weft) -> None:
    for values in ((2, 8, 1, 0), (0, 9, 1, 0), (0, 8, 0, 0), (0, 8, 1 << 63, 0), (0, 8, 1, 2)):
        with weft.listener() as (server, port), dial(port) as connection:
            connection.sendall(frame(RUN, 1, 0, 0, 8, 8))
            # Given its own handle, the listener connects to itself.
            connection.sendall(receive_frame(connection) + frame(ROUND, *values))
            finish(server).fails("a round that is outside the limits")


# info


@on_tcp
def test_info_describes_tcp(weft: Weft) -> None:
    report = weft.run("info", "--json").json()
    (device,) = report["devices"]
    assert re.fullmatch(r"\d+\.\d+", report["libfabric"]) and report["problem"] is None
    provider = "tcp;ofi_rxm" if report["libfabric"] == "1.17" else "tcp"
    assert (device["index"], device["provider"], device["protocol"]) == (0, provider, "write")
    assert device["memory"] == {"host": True, "gpudirect": False, "dmabuf": False}
    assert [rail["name"] for rail in device["rails"]] == ["lo"]
    text = weft.run("info", WEFT_PROTOCOL="tagged").expect(0).output
    assert re.search(f"Provider: +{provider}\n", text), text
    assert re.search(r"Protocol: +tagged\n", text), text


@on_tcp
def test_info_without_a_device_says_why_and_exits_1(weft: Weft) -> None:
    for name, value in (("FI_PROVIDER", "nonesuch"), ("WEFT_PROTOCOL", "pigeon")):
        weft.run("info", **{name: value}).fails("no usable device", name)
        report = json.loads(weft.run("info", "--json", **{name: value}).expect(1).output)
        assert report["devices"] == [] and name in report["problem"], report


# The software EFA device


@on_efa
def test_info_describes_rails_and_gpu_memory(weft: Weft) -> None:
    machine = {"SOFTEFA_MODEL": "p5", "SOFTEFA_GPUS": "2", "SOFTEFA_NICS": "8"}
    devices = weft.run("info", "--json", **machine).json()["devices"]
    assert len({rail["name"] for device in devices for rail in device["rails"]}) == 8
    assert len({device["pci_path"] for device in devices}) == 2
    for device in devices:
        assert (device["fabric"], device["protocol"]) == ("efa-direct", "write")
        assert (len(device["rails"]), device["speed_mbps"]) == (4, 400_000)
        assert device["memory"] == {"host": True, "gpudirect": True, "dmabuf": True}
        assert device["ordered_128_bytes"]


@on_efa
def test_info_promises_only_what_the_machine_has(weft: Weft) -> None:
    device = weft.run("info", "--json", SOFTCUDA_DMABUF="0").json()["devices"][0]
    assert device["memory"] == {"host": True, "gpudirect": False, "dmabuf": False}
    device = weft.run("info", "--json", SOFTEFA_MODEL="p4d").json()["devices"][0]
    assert (device["protocol"], device["ordered_128_bytes"]) == ("tagged", False)


@on_efa
def test_gpu_memory_is_registered_by_dmabuf_on_every_rail(weft: Weft) -> None:
    with tempfile.NamedTemporaryFile() as file:
        arguments = ("--memory", "cuda", "--sizes", "0,8,1M", "--iterations", "40", "--json")
        report = weft.run("perf", *arguments, SOFTEFA_SEED="7", SOFTEFA_STATS=file.name).json()
        registrations = nic_counters(Path(file.name), "dmabuf_registrations")
        assert len(registrations) == 4 and min(registrations) >= 2, registrations
        assert not any(nic_counters(Path(file.name), "misuses"))
    assert report["plugins"][0]["registration"] == "dmabuf"


@on_efa
def test_gpu_memory_without_dmabuf_uses_peer_memory_or_is_refused(weft: Weft) -> None:
    arguments = ("perf", "--memory", "cuda", "--json", *BRIEF)
    report = weft.run(*arguments, WEFT_DMABUF="0", SOFTEFA_PEERMEM="1").json()
    assert report["plugins"][0]["registration"] == "cuda"
    weft.run(*arguments, SOFTCUDA_DMABUF="0").fails("cannot reach GPU memory")
    weft.run(*arguments, "--gpu", "5").fails("there is no GPU 5")


@on_efa
def test_timed_receives_are_flushed_only_where_nccl_would(weft: Weft) -> None:
    reads = []
    for forced in (False, True):
        with tempfile.NamedTemporaryFile() as file:
            settings = {"NCCL_NET_FORCE_FLUSH": str(int(forced)), "SOFTEFA_STATS": file.name}
            settings["WEFT_MAX_RAILS"] = "1"  # With more, the reads of a flush depend on timing.
            report = weft.run("perf", "--memory", "cuda", "--json", *BRIEF, **settings).json()
            reads.append(sum(nic_counters(Path(file.name), "reads")))
        assert report["plugins"][0]["flush"] == forced
    # 50 pings, 50 pongs and 50 streamed messages.
    assert reads[1] - reads[0] == 150, reads
