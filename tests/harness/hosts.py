"""Stand-in hosts on this machine, each with its own host name, process ids and /proc.

    with stand_in_hosts(["gpu1", "gpu2"], tmp_path) as hosts:
        with processes.start([*hosts.enter("gpu1"), "a-rank"], env):
            hosts.kill("gpu2")
            processes.run(weft, "why", *hosts.options, "--weft", weft, env=env)

They share the network and all other files. A command keeps its caller's environment and directory.
"""

import contextlib
import os
import shlex
import subprocess
from pathlib import Path

import pytest

# The first process of a host. It collects orphans, and takes the host with it when its input ends.
INIT = """
printf %s "$1" >/proc/sys/kernel/hostname 2>/dev/null || hostname "$1" || exit
echo up
cat >/dev/null
exit
"""
UNSHARE = ("unshare", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child")

# A file with the host's name holds the pid of its first process and any --net, or else "silent".
LAUNCHER = """#!/bin/sh
{{ read -r pid network <{folder}/"$1"; }} 2>/dev/null ||
    {{ echo "$1: No route to host" >&2; exit 255; }}
[ "$pid" != silent ] || exec sleep 3600
shift
exec nsenter --target "$pid" {user} $network --uts --pid --mount --wd="$PWD" -- "$@"
"""


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Hosts:
    def __init__(self, folder):
        self.names = []
        self._holders = {}
        self._is_root = os.geteuid() == 0
        self._folder = Path(folder, "stand-in-hosts")
        self._folder.mkdir()
        self._script = Path(folder, "enter-host")
        user = "" if self._is_root else "--user --preserve-credentials"
        self._script.write_text(LAUNCHER.format(folder=shlex.quote(str(self._folder)), user=user))
        self._script.chmod(0o755)

    @property
    def launcher(self):
        """The value for --launcher."""
        return shlex.quote(str(self._script))

    @property
    def options(self):
        """The options by which the weft command reaches them all."""
        return ["--hosts", ",".join(self.names), "--launcher", self.launcher]

    def add(self, name, has_own_network=False):
        user = [] if self._is_root else ["--map-root-user"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        network = ["--net"] if has_own_network else []
        command = [*UNSHARE, *user, *network, "sh", "-c", INIT, "init", name]
        holder = subprocess.Popen(command, text=True, **pipes)
        if holder.stdout.readline() != "up\n":
            pytest.skip(f"this machine allows no namespaces: {holder.communicate()[1]}")
        self.names.append(name)
        self._holders[name] = holder
        (self._folder / name).write_text(f"{children_of(holder.pid)[0]} {' '.join(network)}\n")

    def enter(self, name):
        """The words to put before a command, so that it runs on that host."""
        return [str(self._script), name]

    @staticmethod
    def pid_of(process):
        """The command that was started with `enter`, by the pid that signals from outside take."""
        return children_of(process.pid)[0]

    def silence(self, name):
        """From now on the launcher hangs for this host. What runs there goes on."""
        (self._folder / name).write_text("silent\n")

    def kill(self, name):
        """Ends every process of the host. The launcher then fails as ssh would, with 255."""
        (self._folder / name).unlink()
        holder = self._holders.pop(name)
        # nsenter stops when its command does, and the host cannot end until it has reaped that.
        with contextlib.suppress(subprocess.TimeoutExpired):
            holder.communicate(timeout=2)

    def close(self):
        for name in list(self._holders):
            self.kill(name)


@contextlib.contextmanager
def stand_in_hosts(names, folder):
    """Takes the names, or a number N for host1 to hostN. Its files go into the folder."""
    with contextlib.closing(Hosts(folder)) as hosts:
        for name in [f"host{i + 1}" for i in range(names)] if isinstance(names, int) else names:
            hosts.add(name)
        yield hosts
