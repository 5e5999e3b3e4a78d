"""Stand-in hosts for processes on one software EFA, which needs them in one PID namespace.

Each host has its own name. What the launcher starts there sees a /proc with only that host's
processes. The interface is that of `hosts.py`.
"""

import contextlib
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import processes

# A host is a folder with a file for each of its processes, and its number for the software EFA.
ENTER = """#!/bin/sh -e
host={folder}/$1
[ -d "$host" ] || {{ echo "$1: No route to host" >&2; exit 255; }}
[ ! -e "$host/silent" ] || exec sleep 3600
: >"$host/$$"
read -r SOFTEFA_HOST <"$host/number"
export SOFTEFA_HOST
exec unshare --uts --mount sh -ec '
    host=$1 all=$2
    printf %s "$3" >/proc/sys/kernel/hostname
    shift 3
    {narrow}
    exec "$@"' sh "$host" {folder}/.proc "$@"
"""
NARROW = """mount --rbind /proc "$all"
    mount -t tmpfs proc /proc
    ln -s "$all"/[a-z]* /proc
    for pid in "$host"/[0-9]*; do
        [ ! -e "$all/${pid##*/}" ] || ln -s "$all/${pid##*/}" /proc
    done"""


@contextlib.contextmanager
def software_efa(softefa, env):
    """Yields the environment of a fabric that lasts as long as the block."""
    command = [softefa / "softefa-run", "sh", "-c", "env -0; echo; exec cat"]
    with processes.start(command, env, stdin=subprocess.PIPE) as holder:
        text = ""
        while not text.endswith("\0\n"):
            line = holder.stdout.readline()
            assert line, holder.stderr.read()
            text += line
        yield dict(entry.split("=", 1) for entry in text.split("\0")[:-1])
        holder.communicate()


class EfaHosts:
    def __init__(self, count, folder):
        if os.geteuid():
            pytest.skip("stand-in hosts on the software EFA need root")
        self.names = [f"host{i + 1}" for i in range(count)]
        self._folder = Path(folder, "efa-hosts")
        (self._folder / ".proc").mkdir(parents=True)
        for number, name in enumerate(self.names):
            (self._folder / name).mkdir()
            (self._folder / name / "number").write_text(f"{number}\n")
        for script, narrow in ((".enter", ":"), (".launch", NARROW)):
            text = ENTER.format(folder=shlex.quote(str(self._folder)), narrow=narrow)
            (self._folder / script).write_text(text)
            (self._folder / script).chmod(0o755)

    @property
    def launcher(self):
        return shlex.quote(str(self._folder / ".launch"))

    @property
    def options(self):
        return ["--hosts", ",".join(self.names), "--launcher", self.launcher]

    def enter(self, name):
        return [str(self._folder / ".enter"), name]

    def silence(self, name):
        (self._folder / name / "silent").touch()

    def kill(self, name, started):
        """Ends those of its processes that the caller has started, and makes the launcher fail."""
        (self._folder / name).rename(self._folder / f".{name}")
        for process in started:
            process.send_signal(signal.SIGKILL)
