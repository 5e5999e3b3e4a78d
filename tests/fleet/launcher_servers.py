"""Real Slurm and OpenSSH on a stand-in host whose network is a loopback of its own."""

import os
import subprocess

from fleet_program import wait_until

from harness import processes

SLURM_CONF = """
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool-%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu
NodeName=gpu[1-{count}] NodeHostname=head NodeAddr=127.0.0.1 Port=[7001-{last_port}] \
CPUs=2 RealMemory=1000 Gres=gpu:h100:2
PartitionName=all Nodes=ALL Default=yes
"""

SSHD_CONFIG = """
ListenAddress 127.0.0.1:22
HostKey {folder}/host-key
AuthorizedKeysFile {folder}/key.pub
StrictModes no
PermitRootLogin yes
SetEnv HOME={folder} PATH={folder}:/usr/bin:/bin
"""

SSH_CONFIG = """
Host refusing
    Port 1
Host silent
    Port 23
Host stranger
    HostKeyAlias stranger
Host keyless
    PubkeyAuthentication no
Host *
    HostName 127.0.0.1
    HostKeyAlias head
    IdentityFile {folder}/key
    IdentityAgent none
    UserKnownHostsFile {folder}/known-hosts
"""


class Head:
    """The servers end with the host. Their sockets and state lie in a /run of its own."""

    def __init__(self, hosts, fleet, stack):
        self.hosts, self.fleet, self.stack = hosts, fleet, stack
        self.folder = fleet.folder
        hosts.add("head", has_own_network=True)
        fleet.before = hosts.enter("head")
        self.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
        self.run("ip", "link", "set", "lo", "up")
        # With no address but 127.0.0.1, getaddrinfo() takes the host to have no IPv4.
        self.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")

    def run(self, *command):
        return processes.succeed(*self.fleet.before, *command, env=self.fleet.env)

    def start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        words = [*self.fleet.before, *command]
        return self.stack.enter_context(processes.start(words, self.fleet.env, **quiet))

    def signal(self, process, number):
        os.kill(self.hosts.pid_of(process), number)

    def commands(self):
        return self.run("ps", "-e", "-o", "args=").splitlines()

    def start_sshd(self):
        folder = self.folder
        for key in ("key", "host-key"):
            self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "known-hosts").write_text("head " + (folder / "host-key.pub").read_text())
        (folder / "sshd_config").write_text(SSHD_CONFIG.format(folder=folder))
        (folder / "ssh_config").write_text(SSH_CONFIG.format(folder=folder))
        self.run("mkdir", "/run/sshd")
        self.start("/usr/sbin/sshd", "-D", "-f", folder / "sshd_config")
        listen = (
            "import socket, signal; s = socket.create_server(('127.0.0.1', 23)); signal.pause()"
        )
        self.start("python3", "-c", listen)
        wait_until(lambda: len(self.run("ss", "-Hltn").splitlines()) == 2)

    def start_slurm(self, count):
        """Returns each node's slurmd. A node's two GPUs are only names of devices."""
        config = SLURM_CONF.format(folder=self.folder, count=count, last_port=7000 + count)
        (self.folder / "slurm.conf").write_text(config)
        (self.folder / "gres.conf").write_text("Name=gpu Type=h100 File=/run/gpu[0-1]\n")
        self.fleet.env["SLURM_CONF"] = str(self.folder / "slurm.conf")
        self.run("sh", "-c", "mknod /run/gpu0 c 1 3 && mknod /run/gpu1 c 1 5")
        self.run("mungekey", "--keyfile=/run/munge.key")
        files = [f"--{kind}-file=/run/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        self.run("munged", "--socket=/run/munge.socket", *files)
        self.start("slurmctld", "-D")
        nodes = [f"gpu{i + 1}" for i in range(count)]
        daemons = {node: self.start("slurmd", "-D", "-N", node) for node in nodes}
        wait_until(lambda: self.run("sinfo", "-h", "-o", "%t %D") == f"idle {count}\n", 90)
        return daemons
