"""Runs tests/fleet/fleet, which stands for the commands that reach many hosts."""

import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import processes

# Arguments that a shell would change if it ever saw them bare.
AWKWARD = ["two words", "", "it's", '"', "$HOME", "`id`", "a;b", "*", "!1", "\\", "{}", "-n", "é"]
PRINT_ARGUMENTS = ["-c", 'printf "%s\\n" "$@"', "sh", *AWKWARD]
AWKWARD_LINES = "".join(f"{word}\n" for word in AWKWARD).encode()


@dataclass(frozen=True)
class Answer:
    status: int
    timed_out: bool
    length: int
    output: bytes
    ending: str


def read_answers(text):
    """By host, in the order in which they came."""
    answers = {}
    for line in text.splitlines():
        host, status, timed_out, length, output, ending = line.split("\t")
        assert host not in answers, f"{host} was answered twice"
        fields = int(status), timed_out == "1", int(length), bytes.fromhex(output), ending
        answers[host] = Answer(*fields)
    return answers


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "what the test waited for did not happen"
        time.sleep(0.05)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Fleet:
    """The scripts of a test go into its folder, which is first on the PATH and is the directory."""

    def __init__(self, build, folder):
        self.program = build / "tests/fleet/fleet"
        self.folder = folder
        self.before = []
        self.env = {k: v for k, v in processes.environment().items() if not k.startswith("SLURM")}
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def script(self, name, text):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def start(self, *arguments, **options):
        command = [*self.before, self.program, *arguments]
        return processes.start(command, self.env, cwd=self.folder, **options)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            output, errors = process.communicate()
        print(output[:20000], errors)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def output(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def names(self, *options):
        return self.output(*options, "names").splitlines()

    def ask(self, *arguments):
        return read_answers(self.output(*arguments))

    def refusal(self, status, *options):
        result = self.run(*options, "names")
        assert (result.returncode, result.stdout) == (status, "")
        return result.stderr
