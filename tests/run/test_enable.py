"""weft_nccl.enable(), in a package that is laid out as the wheel's."""

import shutil
import sys

import pytest

from harness import processes
from harness.processes import ON_LOOPBACK, SOURCE

pytestmark = pytest.mark.suite("dropin")

# A communicator of one rank is enough for NCCL to choose its network.
PRELUDE = """
import ctypes, os, subprocess, sys, types
import weft_nccl

def start_nccl():
    communicator = ctypes.c_void_p()
    assert ctypes.CDLL(None).ncclCommInitAll(ctypes.byref(communicator), 1, None) == 0
"""


@pytest.fixture
def python(build, nccl, tmp_path):
    package = shutil.copytree(SOURCE / "python/weft_nccl", tmp_path / "weft_nccl")
    shutil.copytree(build / "nccl-net-weft", package / "lib/nccl-net-weft")
    shutil.copy(build / "libnccl-net-weft.so", package / "lib")
    (package / "bin").mkdir()
    shutil.copy(build / "weft", package / "bin")
    env = processes.environment(nccl.libraries) | ON_LOOPBACK
    env |= {"PYTHONPATH": str(tmp_path), "NCCL_DEBUG": "INFO", "NCCL_NET_PLUGIN": "ofi"}

    def run(code, under_weft_run=False):
        weft = [package / "bin/weft", "run", "--"] * under_weft_run
        # The stand-in for CUDA must find NCCL loaded when it starts.
        preload = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD libnccl.so.2" exec "$@"', "sh"]
        command = [*weft, nccl.rig / "with-cpucuda", *preload, sys.executable, "-c", PRELUDE + code]
        return processes.run(*command, env=env, cwd=tmp_path)

    return run


@pytest.mark.parametrize("nccl", ["2.27.7", "2.32.7"], indirect=True)
def test_nccl_takes_weft_and_a_second_call_does_no_harm(python):
    result = python("weft_nccl.enable(); start_nccl(); weft_nccl.enable()")
    assert result.returncode == 0 and "Using network weft" in result.stdout


@pytest.mark.parametrize("nccl", ["2.32.7"], indirect=True)
def test_late_call_says_so_unless_weft_is_in_use_already(python):
    result = python("start_nccl(); weft_nccl.enable()")
    assert "TooLateError" in result.stdout and "NCCL has made a communicator" in result.stdout
    assert python("start_nccl(); weft_nccl.enable()", under_weft_run=True).returncode == 0
    started_torch = (
        "sys.modules['torch.distributed'] = types.SimpleNamespace("
        "is_available=lambda: True, is_initialized=lambda: True); weft_nccl.enable()"
    )
    assert "init_process_group has been called" in python(started_torch).stdout
    assert python(started_torch, under_weft_run=True).returncode == 0


@pytest.mark.parametrize("nccl", ["2.32.7"], indirect=True)
def test_processes_that_are_started_later_get_weft_too(python):
    child = "import ctypes; ctypes.CDLL('libnccl-net-weft.so')"
    start = f"subprocess.run([sys.executable, '-c', {child!r}], check=True)"
    assert python(start).returncode and not python(f"weft_nccl.enable(); {start}").returncode
