"""Installs weft under aws-ofi-nccl's names, and runs real NCCL as existing jobs do."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import evidence
import pytest
from evidence import Evidence, read_if_present
from jobs import RELEASES, job_environment

from harness import processes
from harness.fixtures import Nccl
from harness.provide import provide

pytestmark = pytest.mark.suite("dropin")


def on_releases(*releases: str) -> pytest.MarkDecorator:
    """The test runs on the machine's NCCL and on these, or with TEST_LONG=1 on all."""
    if os.environ.get("TEST_LONG") == "1":
        releases = RELEASES
    return pytest.mark.parametrize("nccl", [pytest.param(None, id="own"), *releases], indirect=True)


with_nccl = on_releases()
# 2.27 starts a plugin only once, and drops its errors.
with_old_nccl = on_releases("2.27.7")

COMPAT_NAMES = {
    "libnccl-net.so",
    "libnccl-net-ofi.so",
    "libnccl-net-aws-ofi.so",
    "libnccl-tuner-ofi.so",
    "libnccl-tuner-aws-ofi.so",
    "libnccl-ofi-tuner.so",
}
P5 = {"SOFTEFA_MODEL": "p5", "SOFTEFA_NICS": "4", "SOFTEFA_HMEM": "1"}
BROKEN_P5 = P5 | {"SOFTEFA_FAULTS": "alloc_pd"}
P4D = {"SOFTEFA_MODEL": "p4d", "SOFTEFA_NICS": "1", "WEFT_EXPECT_GPUDIRECT": "0"}
ONE_ALL_REDUCE = "-b 64K -e 64K -o allreduce-int"


@dataclass(frozen=True, kw_only=True)
class Job(Evidence):
    status: int
    output: str

    def passed(self) -> None:
        assert self.status == 0

    def stopped(self) -> None:
        assert re.search(r"rank \d+ exited with status 1", self.output)

    def had_no_warning(self) -> None:
        """From 2.30 on NCCL has warnings of its own, about InfiniBand and GDRCopy."""
        assert not self.find(r"WARN ((?:NET/weft|.*Plugin).*)")

    def used(self, network: str) -> None:
        assert set(self.find(r"Using network (.*)")) == {network}

    def shows(self, pattern: str) -> None:
        assert self.find(pattern), f"no rank logged '{pattern}'"

    def ran(self, *protocols: str) -> None:
        """In this order. Older releases log a protocol's number."""
        names = {str(number): name for number, name in enumerate(evidence.NCCL_PROTOCOLS)}
        found = [names.get(name, name).upper() for name in self.find(r"-> Algo \S+ proto (\S+)")]
        assert found == [name.upper() for name in protocols]

    def printed(self, pattern: str, times: int) -> None:
        """On standard error, by each rank that printed it at all."""
        lines = re.finditer(rf"^NET/weft: .*{pattern}.* \[(?P<rank>\S+)\]$", self.output, re.M)
        counts = set(Counter(line["rank"] for line in lines).values()) or {0}
        assert counts == {times}, f"'{pattern}' should be printed {times} times by a rank"


@dataclass(frozen=True)
class Site:
    build: Path
    softefa: Path
    nccl: Nccl
    root: Path

    def make(self, target: str, prefix: str, *variables: str) -> subprocess.CompletedProcess[str]:
        """Stages it, so that a libdir given to configure cannot lead outside the root."""
        command = ["make", "-s", "-C", str(self.build), target]
        command += [f"DESTDIR={self.root / prefix}", "libdir=/lib", *variables]
        return subprocess.run(command, capture_output=True, text=True)

    def install(self, target: str, prefix: str) -> Path:
        if not (self.root / prefix).exists():
            self.make(target, prefix).check_returncode()
        return self.root / prefix / "lib"

    @property
    def compat(self) -> Path:
        return self.install("install-compat", "ofi-nccl")

    def run(self, arguments: str, settings: dict[str, str]) -> Job:
        logs = Path(tempfile.mkdtemp(dir=self.root))
        check = [*self.nccl.check_command, "-l", str(logs), *arguments.split()]
        return self.launch(check, logs, settings)

    def play(self, steps: str, settings: dict[str, str], *, quiet: bool = False) -> Job:
        """The steps are those of communicators.py, and NCCL is the one that nccl-check loads."""
        logs = Path(tempfile.mkdtemp(dir=self.root))
        stand_in, check = self.nccl.check_command
        libraries = processes.succeed("ldd", check, env=processes.environment(self.nccl.libraries))
        (nccl,) = re.findall(r"libnccl\S* => (\S+)", libraries)
        script = str(Path(__file__).with_name("communicators.py"))
        command = [stand_in, sys.executable, script, nccl, "-" if quiet else str(logs)]
        return self.launch([*command, *shlex.split(steps)], logs, settings)

    def launch(self, program: list[str], logs: Path, settings: dict[str, str]) -> Job:
        environment = job_environment(self.compat, self.nccl.libraries, provide("libfabric", "new"))
        command = [str(self.softefa / "softefa-run")] if "SOFTEFA_MODEL" in settings else []
        result = processes.run(*command, *program, env=environment | settings)
        found = [read_if_present(log) for log in sorted(logs.glob("rank*.log"))]
        return Job(found, {}, status=result.returncode, output=result.stdout)


@pytest.fixture
def site(build: Path, softefa: Path, nccl: Nccl, tmp_path: Path) -> Site:
    return Site(build, softefa, nccl, tmp_path)


def libraries_in(directory: Path) -> set[str]:
    return {path.name for path in directory.glob("*.so")}


@with_nccl
def test_plain_install_shadows_no_other_plugin(site: Site) -> None:
    assert libraries_in(site.install("install", "plain")) == {"libnccl-net-weft.so"}


@with_nccl
def test_ldconfig_lists_every_old_name(site: Site) -> None:
    ldconfig = shutil.which("ldconfig", path=f"{os.defpath}:/sbin:/usr/sbin") or "ldconfig"
    listing = subprocess.check_output([ldconfig, "-n", "-X", "-v", site.compat], text=True)
    assert not COMPAT_NAMES - set(re.findall(r"(\S+) -> \1\b", listing)), listing


@with_nccl
def test_another_plugins_file_is_neither_replaced_nor_removed(site: Site) -> None:
    directory = site.install("install-compat", "taken")
    assert not site.make("install-compat", "taken").returncode, "it would not replace its own files"
    theirs = directory / "libnccl-net-ofi.so"
    theirs.write_text("another plugin")
    result = site.make("install-compat", "taken")
    assert result.returncode and str(theirs) in result.stderr
    site.make("uninstall", "taken").check_returncode()
    assert libraries_in(directory) == {theirs.name} and theirs.read_text() == "another plugin"


@with_nccl
def test_typical_p5_script_runs_unchanged(site: Site) -> None:
    script = {
        "FI_PROVIDER": "efa",
        "FI_EFA_USE_DEVICE_RDMA": "1",
        "FI_EFA_FORK_SAFE": "1",
        "FI_EFA_USE_HUGE_PAGE": "0",
        "FI_EFA_SET_CUDA_SYNC_MEMOPS": "0",
        "NCCL_NET": "AWS Libfabric",
        "NCCL_NET_PLUGIN": "ofi",
        "NCCL_TUNER_PLUGIN": str(site.compat / "libnccl-ofi-tuner.so"),
        "NCCL_P2P_NET_CHUNKSIZE": "262144",
        "OFI_NCCL_PROTOCOL": "RDMA",
        "OFI_NCCL_DISABLE_NATIVE_RDMA_CHECK": "1",
    }
    job = site.run("-n 3 -e 4M -f 128 -x GDRDMA", P5 | script)
    job.passed()
    job.used("AWS Libfabric")
    job.had_no_warning()
    job.shows("Selected Provider is efa")
    job.shows("protocol write, 4 rails")
    job.shows("(?i)TUNER/Plugin: Using (tuner plugin )?weft")
    job.shows("NCCL_BUFFSIZE set by environment to 8388608")
    job.shows("NCCL_P2P_NET_CHUNKSIZE set by environment to 262144")
    assert len(job.find("NATIVE_RDMA_CHECK has no effect")) == 3, "each rank notes it once"


@with_nccl
def test_script_that_names_nothing_keeps_weft_for_a_second_communicator(site: Site) -> None:
    job = site.run("-e 64K again", P5 | {"NCCL_PROTO": "simple"})
    job.passed()
    job.used("Libfabric")
    assert len(job.find("Using network")) == 4, "two ranks make two communicators each"
    job.had_no_warning()
    assert len(job.find("Selected Provider")) == 2, "each rank looks for its NICs once"


@with_nccl
def test_unusable_nic_stops_the_job_with_the_cause(site: Site) -> None:
    job = site.run(ONE_ALL_REDUCE, BROKEN_P5)
    job.stopped()
    job.used("Libfabric")
    job.shows("WARN .*this job needs the network.*(rdmap|uverbs).*WEFT_FALLBACK=1")
    job.printed("", 0)


@with_nccl
def test_without_nccl_debug_each_rank_prints_the_cause_once(site: Site) -> None:
    job = site.run(f"-q {ONE_ALL_REDUCE}", BROKEN_P5)
    job.stopped()
    job.printed("this job needs the network.*(rdmap|uverbs)", 1)


@with_nccl
def test_unusable_nic_on_one_host_stops_the_job(site: Site) -> None:
    job = site.run(ONE_ALL_REDUCE, P5 | {"SOFTEFA_FAULTS": "alloc_pd:host=1"})
    job.stopped()
    job.shows("WARN .*this job needs the network")


@with_old_nccl
def test_fallback_goes_on_over_sockets(site: Site) -> None:
    """Of all faults, one that only opening an endpoint shows."""
    job = site.run(ONE_ALL_REDUCE, P5 | {"SOFTEFA_FAULTS": "create_qp", "WEFT_FALLBACK": "1"})
    job.passed()
    job.used("Socket")
    job.shows("WARN NET/weft: .*rdmap")


@with_nccl
def test_one_node_runs_with_an_unusable_nic(site: Site) -> None:
    job = site.run(f"-n 2 -g 2 {ONE_ALL_REDUCE}", BROKEN_P5 | {"SOFTEFA_GPUS": "2"})
    job.passed()
    job.shows("no NIC is usable")


@with_nccl
def test_host_without_hardware_gets_no_warning(site: Site) -> None:
    job = site.run(ONE_ALL_REDUCE, P5 | {"SOFTEFA_NICS": "0"})
    job.passed()
    job.used("Socket")
    job.shows("NET/weft: no EFA")
    job.had_no_warning()


@with_nccl
def test_image_that_asks_for_efa_runs_without_a_card(site: Site) -> None:
    no_card = P5 | {"SOFTEFA_NICS": "0", "FI_PROVIDER": "efa"}
    job = site.play("open sum close open sum close", no_card, quiet=True)
    job.passed()
    job.printed("", 1)
    job.printed("a card that this host does not have", 1)


@with_nccl
def test_without_nccl_debug_a_low_locked_memory_limit_is_printed(site: Site) -> None:
    job = site.play(
        "lock:32768 open sum", P5 | {"SOFTEFA_FAULTS": "reg_mr:errno=ENOMEM"}, quiet=True
    )
    job.printed("this job needs the network.*locked-memory limit is 32 KiB", 1)


@with_nccl
def test_log_passes_the_tests_of_aws_images(site: Site) -> None:
    job = site.play("open sum close open:Libfabric sum close", P5 | {"FI_PROVIDER": "efa"})
    job.passed()
    job.used("Libfabric")
    job.had_no_warning()
    job.shows("via NET/.*Libfabric/.*/GDRDMA")
    job.shows("INFO NET/OFI Selected provider is efa.*This is weft")


@with_old_nccl
def test_ll_never_runs_on_p4d_after_sockets(site: Site) -> None:
    steps = (
        "NCCL_PROTO=LL NCCL_NET=Socket open sum NCCL_NET=Libfabric open sum NCCL_PROTO= open sum"
    )
    job = site.play(f"{steps} close", P4D)
    job.passed()
    job.shows("(?s)Using network Socket.*Using network Libfabric")
    job.ran("LL", "Simple", "Simple")


@with_old_nccl
def test_one_rank_alone_may_begin_with_sockets(site: Site) -> None:
    """From 2.28.7 on, no plugin is started in time to set that rank's sizes."""
    sizes = {"NCCL_BUFFSIZE": "8388608", "NCCL_P2P_NET_CHUNKSIZE": "524288"}
    steps = "0/NCCL_NET=Socket 0/alone NCCL_NET=Libfabric open sum close"
    job = site.play(steps, P4D | (sizes if site.nccl.release >= (2, 28) else {}))
    job.passed()
    job.ran("Simple")


@with_nccl
def test_ll_never_runs_on_p4d_whatever_nccl_conf_says(site: Site) -> None:
    conf = site.root / "nccl.conf"
    conf.write_text("NCCL_PROTO=Simple;allreduce:LL128,LL\nNCCL_NET_SHARED_BUFFERS=0\n")
    job = site.play("open sum swap close", P4D | {"NCCL_CONF_FILE": str(conf)})
    job.passed()
    job.ran("Simple")
    job.shows("WARN NET/weft: NCCL_PROTO=.*weft sets NCCL_PROTO=simple")


@with_nccl
def test_slingshot_scripts_keep_ll_and_get_no_warning(site: Site) -> None:
    wrapper = str(site.build / "tests/cxi/libcxi-wrapper.so")
    cxi = {"FI_PROVIDER": "cxi", "FI_TCP_IFACE": "lo", "LD_PRELOAD": wrapper}
    for script in {"NCCL_NET": "AWS Libfabric", "NCCL_PROTO": "^LL128"}, {"NCCL_NET": "OFI"}:
        job = site.play("open sum close", cxi | script)
        job.passed()
        job.used(script["NCCL_NET"])
        job.shows("Selected provider is cxi")
        job.shows(r"NCCL_PROTO set by environment to \^LL128")
        job.ran("LL")
        job.had_no_warning()


LOSE_PEER = "open sum 1/sleep:0.3 1/die start"
IMPATIENT = P5 | {"WEFT_ABORT_TIMEOUT": "3", "NCCL_PROTO": "simple"}


@with_old_nccl
def test_lost_peer_ends_the_job(site: Site) -> None:
    job = site.play(f"{LOSE_PEER} wait", IMPATIENT, quiet=True)
    drops_errors = site.nccl.release in ((2, 26), (2, 27))
    job.printed(r"this process ends \(WEFT_EXIT_ON_ERROR\)", int(drops_errors))
    assert f"rank 0 exited with status {1 if drops_errors else 3}" in job.output


@with_old_nccl
def test_lost_peer_spares_a_job_that_aborts_and_goes_on(site: Site) -> None:
    """An earlier communicator keeps weft at work, and the last sleep outlasts the countdown."""
    job = site.play(f"open sum {LOSE_PEER} await_line:failed abort sleep:4", IMPATIENT)
    job.passed()
    job.shows("WARN NET/weft: the connection .* failed")


@with_nccl
def test_host_with_another_buffer_size_stops_the_job(site: Site) -> None:
    job = site.run(f"-s NCCL_BUFFSIZE=1048576 {ONE_ALL_REDUCE}", P5)
    job.stopped()
    job.shows("cannot work with .*NCCL_BUFFSIZE is (8388608|1048576) here and")
