"""Runs what the stand-ins can of check-gpu, from its bundle. PyTorch runs on no stand-in."""

import functools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.processes import ON_LOOPBACK, SOFTWARE_P5, environment, run, succeed
from harness.provide import provide

pytestmark = pytest.mark.suite("gpu")
HERE = Path(__file__).resolve().parent


@pytest.fixture
def bundle(cpunccl):
    return Path(provide("gpu-bundle"))


@pytest.fixture
def on_cpu(cpunccl):
    return cpunccl / "with-cpucuda"


@pytest.fixture
def env(tmp_path):
    """Without CI, under which check-gpu would make each skip a failure."""
    env = environment() | {"TMPDIR": str(tmp_path), "NCCL_HOME": provide("nccl-home")}
    return {name: env[name] for name in env.keys() - {"CI", "CUDA_VISIBLE_DEVICES"}}


def assert_shows(text, *patterns):
    for pattern in patterns:
        assert re.search(pattern, text, re.MULTILINE), pattern


def assert_all_pass(*command, env):
    assert_shows(succeed(*command, env=env), r"^[1-9]\d* passed, 0 failed$")


def on_software_p5(env, build):
    path = environment(build, provide("libfabric", "new"))["LD_LIBRARY_PATH"]
    return env | SOFTWARE_P5 | {"LD_LIBRARY_PATH": path}


def test_nccl_check_passes_on_tcp(bundle, on_cpu, env):
    assert_all_pass(on_cpu, bundle / "check-gpu", "nccl", env=env | {"FI_PROVIDER": "tcp"})


def test_nccl_check_passes_on_efa(bundle, on_cpu, env, build, softefa):
    command = [softefa / "softefa-run", on_cpu, bundle / "check-gpu", "nccl"]
    assert_all_pass(*command, env=on_software_p5(env, build))


def test_driver_check_passes(bundle, env, build, softefa):
    command = [softefa / "softefa-run", bundle / "check-gpu", "driver"]
    env = on_software_p5(env, build) | {"SOFTCUDA_VERSION": "13030"}
    assert_all_pass(*command, env=env)
    lied_to = run(*command, env=env | {"SOFTCUDA_MMAP": "lies"})
    assert_shows(lied_to.stdout, "^FAILED driver: granule_is_exported")


def test_software_efa_sends_inline_from_a_real_gpu(on_cpu, env, build, softefa):
    provide("rig", "softefa", "all", "selftest")
    env = on_software_p5(env, build) | {"SOFTEFA_REAL_GPU": "0000:3b:00.0"}
    succeed(softefa / "softefa-run", on_cpu, softefa / "selftest", "efa-direct", "gpu", env=env)


# The check `softefa`. The CPU stand-in plays the real GPU: the software EFA reaches its memory only
# by the driver's calls, as it would a real one's.


@pytest.fixture
def one_gpu(bundle, on_cpu, env, softefa):
    del env["LD_LIBRARY_PATH"]
    env |= {"PATH": f"{HERE}/one-gpu:{env['PATH']}", "PYTHON": f"{HERE}/one-gpu/python"}
    env |= {"LIBNCCL": provide("nccl"), "GPU_ADDRESS": "00000000:3B:00.0"}

    def check(status, *patterns, name="softefa", **settings):
        result = run(on_cpu, bundle / "check-gpu", name, env=env | settings)
        assert result.returncode == status
        assert_shows(result.stdout, *patterns)

    return check


def test_nccl_and_training_move_gpu_memory_on_every_rail(one_gpu):
    passes = ("^ok +softefa nccl", "^ok +softefa pytorch", "^2 passed, 0 failed$")
    one_gpu(0, *passes, "8 of 8 software NICs")


def test_gpu_may_lack_dmabuf_and_have_any_address(one_gpu):
    """Bus 0x13 is where the first made-up NIC usually is."""
    lines = ("^ok +softefa nccl", "^SKIPPED softefa pytorch: false has no PyTorch")
    one_gpu(0, *lines, CPUCUDA_DMABUF="0", GPU_ADDRESS="00000000:13:00.0", PYTHON="false")


def test_run_through_host_memory_fails(one_gpu):
    lines = ("without GPUDirect", "^FAILED softefa nccl")
    one_gpu(1, *lines, NCCL_NET_GDR_LEVEL="LOC", PYTHON="false")


def test_different_loss_fails(one_gpu):
    one_gpu(1, "differ", "^FAILED softefa pytorch", "^1 passed, 1 failed$", LOSS_THROUGH_WEFT="2")


def test_absent_gpu_is_a_named_skip(one_gpu):
    lines = ("^SKIPPED softefa: nvidia-smi names no whole GPU", "^0 passed")
    one_gpu(0, *lines, CUDA_VISIBLE_DEVICES="7")


# The check `signals`. No stand-in runs its kernel, so the real program is only built. The steps
# around it run with the CPU stand-in's own check of the device API in its place.

DEVICE_API_NCCL = "2.30.7"


def nccl_home(release):
    return str(Path(provide("nccl-release", release)).parent)


@pytest.mark.parametrize(
    "release", [DEVICE_API_NCCL, pytest.param("2.32.7", marks=pytest.mark.repeat("", keep=0))]
)
def test_kernel_builds_for_the_release(bundle, env, tmp_path, release):
    script = 'source "$BUNDLE/scripts/signals.sh" && build_signals "$0"'
    library = f"{nccl_home(release)}/lib/libnccl.so.2"
    env |= {"BUNDLE": str(bundle), "LOGS": str(tmp_path), "NCCL_LIBRARY": library}
    succeed("bash", "-c", script, provide("nvcc"), env=env | {"CUDA_ARCH": "sm_90"})
    env["LD_LIBRARY_PATH"] = str(Path(library).parent)
    refused = run(tmp_path / "signals", "ping-pong", "0", env=env)
    assert refused.returncode == 1 and "usage: signals" in refused.stdout


@pytest.fixture
def signals(one_gpu, cpunccl, softefa):
    provide("onesided", DEVICE_API_NCCL)
    settings = {
        "NVCC": f"{HERE}/one-gpu/nvcc",
        "NCCL_HOME": nccl_home(DEVICE_API_NCCL),
        "ONESIDED_CHECK": f"{cpunccl}/onesided-check-{DEVICE_API_NCCL}",
        "CPUCUDA_NAP": "1",
        "SOFTCUDA_VERSION": "13030",
    }
    return functools.partial(one_gpu, name="signals", **settings)


def test_signals_are_checked_in_each_way_that_the_machine_has(signals):
    ways = ("^ok +signals dmabuf", "^SKIPPED signals gdrcopy: libgdrapi", "^ok +signals loopback")
    kernel = "ReduceScatter_RailA2A_LsaLD"
    collectives = ("^ok +signals collectives, WEFT_RMA=0", f"one-sided operations in {kernel}$")
    signals(0, *ways, *collectives, "^5 passed, 0 failed, 1 skipped$", SYMMETRIC_KERNEL=kernel)


def test_signals_that_go_another_way_fail_and_collectives_that_do_are_a_skip(signals):
    lines = ("went by dmabuf: reach the GPU by loopback", "^FAILED signals dmabuf")
    lines += ("^SKIPPED signals collectives on one-sided operations: NCCL kept",)
    signals(1, *lines, "^4 passed, 1 failed", MMAP_IN_THE_JOB="fails")


def test_duration_of_signals_must_be_a_number(signals):
    signals(1, "^FAILED signals: SIGNAL_SECONDS", SIGNAL_SECONDS="1h")


# The check `cluster`. Both hosts are this machine, on loopback.


@dataclass
class Cluster:
    bundle: Path
    directory: Path
    env: dict[str, str]

    @property
    def report(self):
        return self.directory / "weft-report.txt"

    def check(self, status, line, **settings):
        command = [self.bundle / "check-gpu", *line.split()]
        result = run(*command, env=self.env | settings, cwd=self.directory)
        assert result.returncode == status
        return result.stdout

    def reports(self, *patterns):
        assert_shows(self.report.read_text(), *patterns)
        return self.report.read_text()


@pytest.fixture
def cluster(bundle, cpunccl, on_cpu, env, build, tmp_path):
    """The other plugin is that of tests/cli, which offers weft's transport under another name."""
    installed = tmp_path / "installed"
    installed.mkdir()
    shutil.copy(build / "tests/cli/libfaulty.so", installed / "libnccl-net-ofi.so")
    preload = f"{cpunccl}/lib/libcpucuda.so:{provide('nccl')}"
    settings = {
        "FAULTY_BASE": f"{bundle}/lib/libnccl-net-weft.so",
        "FAULTY_MODE": "none",
        "FAULTY_AT": "0",
        "MPIRUN": f"{HERE}/two-hosts/mpirun",
        "NCCL_TESTS_HOME": f"{HERE}/two-hosts",
        "GPUS_PER_HOST": "1",
        "ALL_REDUCE": f"{on_cpu} env LD_PRELOAD={preload} {bundle}/bin/all-reduce",
        "LD_LIBRARY_PATH": f"{installed}:{bundle}/lib",
    }
    return Cluster(bundle, tmp_path, env | ON_LOOPBACK | settings)


def test_one_report_has_both_hosts_both_plugins_and_their_comparison(cluster):
    screen = cluster.check(0, "--hosts a,b cluster", NCCL_NET="Libfabric")
    report = cluster.reports(
        *("ok +cluster host b", "Provider: +tcp", "weft doctor$"),
        *(
            "NCCL used: weft",
            "NCCL used: faulty",
            f"other plugin is {cluster.directory}/installed/",
        ),
        *("^SKIPPED cluster alltoall", "^4 passed, 0 failed"),
    )
    assert screen.splitlines()[1:] == report.splitlines()[1:]
    rows = [row for row in map(str.split, report.splitlines()) if row[:1] == ["524288"]]
    (comparison,) = (row for row in rows if len(row) == 6)
    ours, theirs = comparison[1:3]
    assert [row[5] for row in rows if len(row) > 6] == [ours, theirs]
    assert abs(float(comparison[5]) - float(theirs) / float(ours)) < 0.01


def test_other_plugin_that_falls_back_to_sockets_is_not_compared(cluster):
    cluster.check(1, f"--hosts a,b --against {cluster.directory}/libnccl-net-absent.so cluster")
    report = cluster.reports("NCCL used: Socket", "^FAILED cluster all_reduce other")
    assert "other / weft" not in report


def test_wrong_values_fail_the_check(cluster):
    cluster.check(1, "--hosts a,b cluster", SPOIL="s/: 0 OK/: 3 FAILED/")
    cluster.reports("^FAILED cluster all_reduce weft")


def test_host_without_the_bundle_or_a_device_stops_the_check(cluster):
    cluster.check(1, "--hosts a,empty cluster")
    cluster.reports("did not find this bundle on empty")
    cluster.report.unlink()
    cluster.check(1, "--hosts a,b cluster", FI_PROVIDER="nonesuch")
    assert "all_reduce" not in cluster.reports("no usable device")


def test_wrong_command_line_or_an_earlier_report_is_refused(cluster):
    for line in (
        *("cluster", "--hosts", "--hosts a", "--hosts a,a", "--hosts a,-b", "--hosts a,b,c"),
        *("--hosts a,b --against ofi", "--hosts a,b --report no/such/file"),
    ):
        cluster.check(2, line)
        assert not cluster.report.exists()
    cluster.report.write_text("earlier\n")
    cluster.check(2, "--hosts a,b cluster")
    assert cluster.report.read_text() == "earlier\n"
