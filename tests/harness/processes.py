"""Starts the programs under test, in an environment that the caller's settings cannot change."""

import contextlib
import os
import shlex
import signal
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
ON_LOOPBACK = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
SOFTWARE_P5 = {
    "FI_PROVIDER": "efa",
    "SOFTEFA_MODEL": "p5",
    "SOFTEFA_NICS": "4",
    "SOFTEFA_HMEM": "1",
}

SETTINGS = ("WEFT_", "NCCL_", "OFI_", "FI_", "HWLOC_", "SOFT", "CPUCUDA_", "TEST_GIBI", "NO_COLOR")
HARMLESS = ("FI_LOG_LEVEL", "HWLOC_PLUGINS_PATH", "SOFTEFA_TMPDIR", "SOFTEFA_VERBOSE")


def library_path(*first):
    """An empty entry would mean the current directory, so there is none."""
    return ":".join(str(part) for part in (*first, os.environ.get("LD_LIBRARY_PATH")) if part)


def environment(*libraries):
    """Ours without its settings, and with these directories first on the library path."""
    kept = {k: v for k, v in os.environ.items() if k in HARMLESS or not k.startswith(SETTINGS)}
    return kept | {"LD_LIBRARY_PATH": library_path(*libraries)}


@contextlib.contextmanager
def start(command, env, **options):
    """If the block ends first, as at a time-out, the process and all that it started are killed."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # Not a session of its own: Linux shares the cores among sessions first, which would starve a
    # test of many processes, and undo the linters' low priority in CI.
    with subprocess.Popen(
        command, env=env, encoding="utf-8", preexec_fn=os.setpgrp, **pipes | options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, env=None, cwd=None):
    """Returns the status, and both streams as one. pytest shows them if the test fails."""
    changed = [f"{k}={v}" for k, v in (env or {}).items() if os.environ.get(k) != str(v)]
    print("$", shlex.join(["env", *changed, *map(str, command)]))
    with start(command, env, cwd=cwd, stderr=subprocess.STDOUT, errors="replace") as process:
        output = process.communicate()[0]
    print(output)
    return subprocess.CompletedProcess(command, process.returncode, output)


def succeed(*command, **options):
    """Returns the output of a command that must end with status 0."""
    result = run(*command, **options)
    assert result.returncode == 0, f"{command[0]} ended with status {result.returncode}"
    return result.stdout
