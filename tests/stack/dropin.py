"""Installs weft under aws-ofi-nccl's names, and runs real NCCL as existing jobs do. Prints TAP.

LD_LIBRARY_PATH chooses libfabric, and NCCL too if it holds one.
"""

import argparse
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import evidence
import runner
from evidence import Evidence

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

    def passed(self) -> Iterator[str]:
        if self.status:
            yield f"the job ended with status {self.status}:\n{self.output}"

    def stopped(self) -> Iterator[str]:
        if not re.search(r"rank \d+ exited with status 1", self.output):
            yield f"no rank ended with an error:\n{self.output}"

    def had_no_warning(self) -> Iterator[str]:
        """From 2.30 on NCCL has warnings of its own, about InfiniBand and GDRCopy."""
        yield from self.find(r"WARN ((?:NET/weft|.*Plugin).*)")

    def used(self, network: str) -> Iterator[str]:
        if (names := set(self.find(r"Using network (.*)"))) != {network}:
            yield f"the network should be {network}, but is {sorted(names)}"

    def shows(self, pattern: str) -> Iterator[str]:
        if not self.find(pattern):
            yield f"no rank logged '{pattern}'"

    def ran(self, *protocols: str) -> Iterator[str]:
        """In this order. Older releases log a protocol's number."""
        names = {str(number): name for number, name in enumerate(evidence.NCCL_PROTOCOLS)}
        found = [names.get(name, name).upper() for name in self.find(r"-> Algo \S+ proto (\S+)")]
        if found != [name.upper() for name in protocols]:
            yield f"the protocols should be {protocols}, but were {found}"

    def printed(self, pattern: str, times: int) -> Iterator[str]:
        """On standard error, by each rank that printed it at all."""
        lines = re.finditer(rf"^NET/weft: .*{pattern}.* \[(?P<rank>\S+)\]$", self.output, re.M)
        counts = set(Counter(line["rank"] for line in lines).values()) or {0}
        if counts != {times}:
            yield f"'{pattern}' should be printed {times} times by a rank:\n{self.output}"


@dataclass(frozen=True)
class Site:
    options: argparse.Namespace
    root: Path
    release: tuple[int, int]

    def make(self, target: str, prefix: str, *variables: str) -> subprocess.CompletedProcess[str]:
        """Stages it, so that a libdir given to configure cannot lead outside the root."""
        command = ["make", "-s", "-C", str(self.options.build), target]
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
        check = [*runner.nccl_check(self.options), "-l", str(logs), *arguments.split()]
        return self.launch(check, logs, settings)

    def play(self, steps: str, settings: dict[str, str], *, quiet: bool = False) -> Job:
        """The steps are those of communicators.py, and NCCL is the one that nccl-check loads."""
        logs = Path(tempfile.mkdtemp(dir=self.root))
        stand_in, check = runner.nccl_check(self.options)
        (nccl,) = re.findall(
            r"libnccl\S* => (\S+)", subprocess.getoutput(f"ldd {shlex.quote(check)}")
        )
        script = str(Path(__file__).with_name("communicators.py"))
        command = [stand_in, sys.executable, script, nccl, "-" if quiet else str(logs)]
        return self.launch([*command, *shlex.split(steps)], logs, settings)

    def launch(self, program: list[str], logs: Path, settings: dict[str, str]) -> Job:
        environment = runner.common_environment(argparse.Namespace(build=self.compat))
        del environment["NCCL_NET_PLUGIN"]
        command = [str(self.options.softefa / "softefa-run")] if "SOFTEFA_MODEL" in settings else []
        command += program
        result = subprocess.run(
            command,
            env=environment | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        found = [runner.read_if_present(log) for log in sorted(logs.glob("rank*.log"))]
        return Job(found, {}, status=result.returncode, output=result.stdout)


def libraries_in(directory: Path) -> set[str]:
    return {path.name for path in directory.glob("*.so")}


def plain_install_shadows_no_other_plugin(site: Site) -> Iterator[str]:
    if (names := libraries_in(site.install("install", "plain"))) != {"libnccl-net-weft.so"}:
        yield f"it installed {sorted(names)}"


def ldconfig_lists_every_old_name(site: Site) -> Iterator[str]:
    ldconfig = shutil.which("ldconfig", path=f"{os.defpath}:/sbin:/usr/sbin") or "ldconfig"
    listing = subprocess.check_output([ldconfig, "-n", "-X", "-v", site.compat], text=True)
    if missing := COMPAT_NAMES - set(re.findall(r"(\S+) -> \1\b", listing)):
        yield f"{sorted(missing)} are missing from:\n{listing}"


def another_plugins_file_is_neither_replaced_nor_removed(site: Site) -> Iterator[str]:
    directory = site.install("install-compat", "taken")
    if site.make("install-compat", "taken").returncode:
        yield "it would not replace its own files"
    theirs = directory / "libnccl-net-ofi.so"
    theirs.write_text("another plugin")
    result = site.make("install-compat", "taken")
    if not result.returncode or str(theirs) not in result.stderr:
        yield f"it did not refuse, naming the file: {result.stderr}"
    site.make("uninstall", "taken").check_returncode()
    if libraries_in(directory) != {theirs.name} or theirs.read_text() != "another plugin":
        yield f"uninstalling left {sorted(libraries_in(directory))}"


def typical_p5_script_runs_unchanged(site: Site) -> Iterator[str]:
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
    yield from job.passed()
    yield from job.used("AWS Libfabric")
    yield from job.had_no_warning()
    yield from job.shows("Selected Provider is efa")
    yield from job.shows("protocol write, 4 rails")
    yield from job.shows("(?i)TUNER/Plugin: Using (tuner plugin )?weft")
    yield from job.shows("NCCL_BUFFSIZE set by environment to 8388608")
    yield from job.shows("NCCL_P2P_NET_CHUNKSIZE set by environment to 262144")
    if (notes := len(job.find("NATIVE_RDMA_CHECK has no effect"))) != 3:
        yield f"three ranks noted the idle variable {notes} times"


def script_that_names_nothing_keeps_weft_for_a_second_communicator(site: Site) -> Iterator[str]:
    job = site.run("-e 64K again", P5 | {"NCCL_PROTO": "simple"})
    yield from job.passed()
    yield from job.used("Libfabric")
    if (communicators := len(job.find("Using network"))) != 4:
        yield f"two ranks made {communicators} communicators"
    yield from job.had_no_warning()
    if (scans := len(job.find("Selected Provider"))) != 2:
        yield f"two ranks looked for their NICs {scans} times"


def unusable_nic_stops_the_job_with_the_cause(site: Site) -> Iterator[str]:
    job = site.run(ONE_ALL_REDUCE, BROKEN_P5)
    yield from job.stopped()
    yield from job.used("Libfabric")
    yield from job.shows("WARN .*this job needs the network.*(rdmap|uverbs).*WEFT_FALLBACK=1")
    yield from job.printed("", 0)


def without_nccl_debug_each_rank_prints_the_cause_once(site: Site) -> Iterator[str]:
    job = site.run(f"-q {ONE_ALL_REDUCE}", BROKEN_P5)
    yield from job.stopped()
    yield from job.printed("this job needs the network.*(rdmap|uverbs)", 1)


def unusable_nic_on_one_host_stops_the_job(site: Site) -> Iterator[str]:
    job = site.run(ONE_ALL_REDUCE, P5 | {"SOFTEFA_FAULTS": "alloc_pd:host=1"})
    yield from job.stopped()
    yield from job.shows("WARN .*this job needs the network")


def fallback_goes_on_over_sockets(site: Site) -> Iterator[str]:
    """Of all faults, one that only opening an endpoint shows."""
    job = site.run(ONE_ALL_REDUCE, P5 | {"SOFTEFA_FAULTS": "create_qp", "WEFT_FALLBACK": "1"})
    yield from job.passed()
    yield from job.used("Socket")
    yield from job.shows("WARN NET/weft: .*rdmap")


def one_node_runs_with_an_unusable_nic(site: Site) -> Iterator[str]:
    job = site.run(f"-n 2 -g 2 {ONE_ALL_REDUCE}", BROKEN_P5 | {"SOFTEFA_GPUS": "2"})
    yield from job.passed()
    yield from job.shows("no NIC is usable")


def host_without_hardware_gets_no_warning(site: Site) -> Iterator[str]:
    job = site.run(ONE_ALL_REDUCE, P5 | {"SOFTEFA_NICS": "0"})
    yield from job.passed()
    yield from job.used("Socket")
    yield from job.shows("NET/weft: no EFA")
    yield from job.had_no_warning()


def image_that_asks_for_efa_runs_without_a_card(site: Site) -> Iterator[str]:
    no_card = P5 | {"SOFTEFA_NICS": "0", "FI_PROVIDER": "efa"}
    job = site.play("open sum close open sum close", no_card, quiet=True)
    yield from job.passed()
    yield from job.printed("", 1)
    yield from job.printed("a card that this host does not have", 1)


def without_nccl_debug_a_low_locked_memory_limit_is_printed(site: Site) -> Iterator[str]:
    job = site.play(
        "lock:32768 open sum", P5 | {"SOFTEFA_FAULTS": "reg_mr:errno=ENOMEM"}, quiet=True
    )
    yield from job.printed("this job needs the network.*locked-memory limit is 32 KiB", 1)


def log_passes_the_tests_of_aws_images(site: Site) -> Iterator[str]:
    job = site.play("open sum close open:Libfabric sum close", P5 | {"FI_PROVIDER": "efa"})
    yield from job.passed()
    yield from job.used("Libfabric")
    yield from job.had_no_warning()
    yield from job.shows("via NET/.*Libfabric/.*/GDRDMA")
    yield from job.shows("INFO NET/OFI Selected provider is efa.*This is weft")


def ll_never_runs_on_p4d_after_sockets(site: Site) -> Iterator[str]:
    steps = (
        "NCCL_PROTO=LL NCCL_NET=Socket open sum NCCL_NET=Libfabric open sum NCCL_PROTO= open sum"
    )
    job = site.play(f"{steps} close", P4D)
    yield from job.passed()
    yield from job.shows("(?s)Using network Socket.*Using network Libfabric")
    yield from job.ran("LL", "Simple", "Simple")


def one_rank_alone_may_begin_with_sockets(site: Site) -> Iterator[str]:
    """From 2.28.7 on, no plugin is started in time to set that rank's sizes."""
    sizes = {"NCCL_BUFFSIZE": "8388608", "NCCL_P2P_NET_CHUNKSIZE": "524288"}
    steps = "0/NCCL_NET=Socket 0/alone NCCL_NET=Libfabric open sum close"
    job = site.play(steps, P4D | (sizes if site.release >= (2, 28) else {}))
    yield from job.passed()
    yield from job.ran("Simple")


def ll_never_runs_on_p4d_whatever_nccl_conf_says(site: Site) -> Iterator[str]:
    conf = site.root / "nccl.conf"
    conf.write_text("NCCL_PROTO=Simple;allreduce:LL128,LL\nNCCL_NET_SHARED_BUFFERS=0\n")
    job = site.play("open sum swap close", P4D | {"NCCL_CONF_FILE": str(conf)})
    yield from job.passed()
    yield from job.ran("Simple")
    yield from job.shows("WARN NET/weft: NCCL_PROTO=.*weft sets NCCL_PROTO=simple")


def slingshot_scripts_keep_ll_and_get_no_warning(site: Site) -> Iterator[str]:
    wrapper = str(site.options.build / "tests/cxi/libcxi-wrapper.so")
    cxi = {"FI_PROVIDER": "cxi", "FI_TCP_IFACE": "lo", "LD_PRELOAD": wrapper}
    for script in {"NCCL_NET": "AWS Libfabric", "NCCL_PROTO": "^LL128"}, {"NCCL_NET": "OFI"}:
        job = site.play("open sum close", cxi | script)
        yield from job.passed()
        yield from job.used(script["NCCL_NET"])
        yield from job.shows("Selected provider is cxi")
        yield from job.shows(r"NCCL_PROTO set by environment to \^LL128")
        yield from job.ran("LL")
        yield from job.had_no_warning()


LOSE_PEER = "open sum 1/sleep:0.3 1/die start"
IMPATIENT = P5 | {"WEFT_ABORT_TIMEOUT": "3", "NCCL_PROTO": "simple"}


def lost_peer_ends_the_job(site: Site) -> Iterator[str]:
    job = site.play(f"{LOSE_PEER} wait", IMPATIENT, quiet=True)
    drops_errors = site.release in ((2, 26), (2, 27))
    yield from job.printed(r"this process ends \(WEFT_EXIT_ON_ERROR\)", int(drops_errors))
    if f"rank 0 exited with status {1 if drops_errors else 3}" not in job.output:
        yield f"the survivor should end with the error:\n{job.output}"


def lost_peer_spares_a_job_that_aborts_and_goes_on(site: Site) -> Iterator[str]:
    """An earlier communicator keeps weft at work, and the last sleep outlasts the countdown."""
    job = site.play(f"open sum {LOSE_PEER} await_line:failed abort sleep:4", IMPATIENT)
    yield from job.passed()
    yield from job.shows("WARN NET/weft: the connection .* failed")


def host_with_another_buffer_size_stops_the_job(site: Site) -> Iterator[str]:
    job = site.run(f"-s NCCL_BUFFSIZE=1048576 {ONE_ALL_REDUCE}", P5)
    yield from job.stopped()
    yield from job.shows("cannot work with .*NCCL_BUFFSIZE is (8388608|1048576) here and")


CASES: list[Callable[[Site], Iterator[str]]] = [
    plain_install_shadows_no_other_plugin,
    ldconfig_lists_every_old_name,
    another_plugins_file_is_neither_replaced_nor_removed,
    typical_p5_script_runs_unchanged,
    script_that_names_nothing_keeps_weft_for_a_second_communicator,
    unusable_nic_stops_the_job_with_the_cause,
    without_nccl_debug_each_rank_prints_the_cause_once,
    unusable_nic_on_one_host_stops_the_job,
    fallback_goes_on_over_sockets,
    one_node_runs_with_an_unusable_nic,
    host_without_hardware_gets_no_warning,
    image_that_asks_for_efa_runs_without_a_card,
    without_nccl_debug_a_low_locked_memory_limit_is_printed,
    log_passes_the_tests_of_aws_images,
    ll_never_runs_on_p4d_after_sockets,
    one_rank_alone_may_begin_with_sockets,
    ll_never_runs_on_p4d_whatever_nccl_conf_says,
    slingshot_scripts_keep_ll_and_get_no_warning,
    lost_peer_ends_the_job,
    lost_peer_spares_a_job_that_aborts_and_goes_on,
    host_with_another_buffer_size_stops_the_job,
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/stack/dropin", description=__doc__)
    for option, name in (
        ("--build", "libnccl-net-weft.so"),
        ("--cpunccl", "nccl-check"),
        ("--softefa", "softefa-run"),
    ):
        parser.add_argument(
            option,
            type=functools.partial(runner.directory_with, name),
            required=True,
            metavar="DIR",
            help=f"the directory that holds {name}",
        )
    parser.add_argument("--expect-nccl", metavar="VERSION", help="fail on any other release")
    parser.add_argument("words", nargs="*", help="run the cases whose names hold one of them")
    options = parser.parse_args()
    for word in options.words:
        if not any(word in case.__name__ for case in CASES):
            parser.error(f"no case has '{word}' in its name")
    words = options.words or [""]
    options.cases = [case for case in CASES if any(word in case.__name__ for word in words)]
    return options


def main() -> int:
    options = parse_arguments()
    release = runner.nccl_release(options)
    site = Site(options, Path(tempfile.mkdtemp(prefix="weft-dropin.")), release)
    print(f"1..{len(options.cases)}", flush=True)
    failed = False
    for number, case in enumerate(options.cases, 1):
        problems = "\n".join(case(site)).splitlines()
        failed |= bool(problems)
        print(f"{'not ok' if problems else 'ok'} {number} - {case.__name__}")
        print("".join(f"# {line}\n" for line in problems), end="", flush=True)
    if failed:
        print(f"# logs: {site.root}")
    else:
        shutil.rmtree(site.root)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
