"""Has scripts/lib/provide build or install what a test needs."""

import subprocess
from pathlib import Path

import pytest

from harness.once import once
from harness.processes import SOURCE

LACKING = 77
SANITIZER_RUNTIMES = {"asan": "libasan.so", "tsan": "libtsan.so"}


def provide(*words):
    """Returns what the script prints. Skips the test if this machine cannot have the thing."""

    def ask():
        command = [SOURCE / "scripts/lib/provide", *words]
        result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return result.returncode, result.stdout.strip(), result.stderr

    status, answer, complaints = once(words, ask)
    if status == LACKING:
        pytest.skip(answer)
    if status:
        pytest.fail(f"could not provide {' '.join(words)}:\n{complaints}", pytrace=False)
    return answer


def build_directory(config, name="main"):
    if name == "main" and config.getoption("build"):
        return config.getoption("build").resolve()
    return Path(provide("weft", name))


def sanitizer_runtime(build_name):
    """It must be loaded ahead of the rigs. For a build without a sanitizer this is empty."""
    runtime = SANITIZER_RUNTIMES.get(build_name)
    return provide("compiler-library", runtime) if runtime else ""
