"""One binary on each libfabric, and on a host that has none, or none that will do."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import processes
from harness.processes import SOFTWARE_P5
from harness.provide import build_directory, provide

pytestmark = pytest.mark.suite("libraries")

EFA_INSTALLER = "/opt/amazon/efa/lib"

# In a mount namespace: takes files off the host, and puts another one in the installer's place.
PRETEND = """
scratch=$1 installed=$2 directory=$3 hidden=$4
shift 4
mount -t tmpfs scratch "$scratch"
mkdir "$scratch/upper" "$scratch/work" "$scratch/opt-upper" "$scratch/opt-work"
for file in $hidden; do mknod "$scratch/upper/$file" c 0 0; done
mount -t overlay libraries -o "lowerdir=$directory,upperdir=$scratch/upper,workdir=$scratch/work" \
    "$directory"
mount -t overlay opt -o "lowerdir=/opt,upperdir=$scratch/opt-upper,workdir=$scratch/opt-work" /opt
rm -rf /opt/amazon/efa
[ -z "$installed" ] || { mkdir -p /opt/amazon/efa && ln -s "$installed" /opt/amazon/efa/lib; }
exec "$@"
"""


@pytest.fixture
def weft(pytestconfig):
    """The build on the distribution's headers, which are the oldest. It names no directory."""
    return build_directory(pytestconfig, "system")


def system_library(name):
    listing = processes.succeed(shutil.which("ldconfig", path="/sbin:/usr/sbin"), "-p")
    return Path(re.search(rf"\s{re.escape(name)} .*=> (\S+)", listing)[1]).resolve()


def host_without(tmp_path, *names, installed=""):
    """The words to put before a command."""
    if os.geteuid():
        pytest.skip("hiding a library needs root")
    (tmp_path / "scratch").mkdir(exist_ok=True)
    directory = system_library("libfabric.so.1").parent
    hidden = [file.name for name in names for file in directory.glob(f"lib{name}.so*")]
    script = ["sh", "-ec", PRETEND, "sh", tmp_path / "scratch", installed, directory]
    return ["unshare", "--mount", *script, " ".join(hidden)]


def old_library(folder, soname, function, version):
    folder.mkdir(exist_ok=True)
    (folder / "old.c").write_text(f"unsigned {function}(void) {{ return {version:#x}; }}")
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", folder / soname]
    processes.succeed(*command, folder / "old.c")
    return folder


def old_libfabric(folder):
    """It says that it is 1.16."""
    return old_library(folder, "libfabric.so.1", "fi_version", 0x10010) / "libfabric.so.1"


def clean_environment(*libraries):
    return processes.environment() | {"LD_LIBRARY_PATH": ":".join(map(str, libraries))}


def all_reduce(nccl, logs, *wrapper, env, options=()):
    command = [*wrapper, *nccl.check_command, "-e", "1M", "-o", "allreduce-float", "-l", logs]
    result = processes.run(*command, *options, env=env | {"NCCL_NET_PLUGIN": "weft"})
    return result, "".join(file.read_text() for file in sorted(logs.glob("rank*.log")))


def doctor(weft, *wrapper, env):
    with processes.start([*wrapper, weft / "weft", "doctor", "--json"], env) as process:
        return json.loads(process.communicate()[0])


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def test_nothing_is_linked_that_a_host_may_lack(weft):
    needed = processes.succeed("readelf", "--dynamic", weft / "libnccl-net-weft.so")
    assert all(re.match(r"libc\.|ld-", name) for name in re.findall(r"NEEDED.*\[(.*)\]", needed))
    for program in ("libnccl-net-weft.so", "weft"):
        assert not re.search(r" (fi|hwloc)_", processes.succeed("nm", "-D", weft / program))


@pytest.mark.parametrize(
    ("build_name", "libfabric", "expected"),
    [
        ("system", "system", "fabric efa, protocol tagged"),
        ("main", "system", "fabric efa, protocol tagged"),
        ("system", "old", "fabric efa, protocol write"),
        ("system", "new", "fabric efa-direct, protocol write"),
    ],
)
def test_one_binary_uses_what_each_libfabric_offers(
    pytestconfig, nccl, softefa, tmp_path, build_name, libfabric, expected
):
    library = system_library("libfabric.so.1").parent
    if libfabric != "system":
        library = Path(provide("libfabric", libfabric))
    env = clean_environment(build_directory(pytestconfig, build_name), library) | SOFTWARE_P5
    has_gpudirect = "efa-direct" in expected
    env |= {"SOFTEFA_HMEM": str(int(has_gpudirect))}
    if libfabric == "system":
        env |= {"FI_EFA_USE_DEVICE_RDMA": "1"}  # The software EFA's README says why.
    options = ["-x", "GDRDMA"] if has_gpudirect else []
    result, log = all_reduce(nccl, tmp_path, softefa / "softefa-run", env=env, options=options)
    assert result.returncode == 0 and expected in log
    assert (
        Path(re.search(r"libfabric is (\S+)\.$", log, re.M)[1]).resolve().parent
        == library.resolve()
    )
    assert ("registered by dma-buf" in log) == has_gpudirect


def test_installers_copy_is_taken_if_the_path_has_none_that_will_do(weft, tmp_path):
    old = old_libfabric(tmp_path / "old").parent
    host = host_without(tmp_path, "fabric", installed=provide("libfabric", "new"))
    for path in ([], [old]):
        report = doctor(weft, *host, env=clean_environment(*path) | processes.ON_LOOPBACK)
        assert report["libfabric_path"] == f"{EFA_INSTALLER}/libfabric.so.1"
        assert report["rails"][0]["loopback"] == "passed"
    middle = provide("libfabric", "old")
    report = doctor(weft, *host, env=clean_environment(middle))
    assert report["libfabric_path"] == f"{middle}/libfabric.so.1"


def test_copy_that_the_process_has_is_shared(weft, tmp_path):
    loaded = f"{provide('libfabric', 'new')}/libfabric.so.1"
    env = clean_environment(provide("libfabric", "old"))
    assert doctor(weft, env=env | {"LD_PRELOAD": loaded})["libfabric_path"] == loaded
    old = old_libfabric(tmp_path)
    seen = findings(doctor(weft, env=env | {"LD_PRELOAD": str(old)}))["no-libfabric"]["seen"]
    assert f"{old} is version 1.16" in seen and "loaded it already" in seen


FUNCTIONS = ("fi_version", "fi_strerror", "fi_getinfo", "fi_dupinfo", "fi_freeinfo", "fi_fabric")


def libfabric_without(folder, missing):
    """It says that it is 1.22. Nothing may call the other functions."""
    names = [name for name in FUNCTIONS if name != missing]
    source = [f"unsigned {name}(void) {{ return 0x10016; }}" for name in names]
    (folder / "part.c").write_text("\n".join(source))
    (folder / "part.map").write_text("FABRIC_1.1 { fi_fabric; }; FABRIC_1.7 { fi_*; };")
    options = f"-Wl,-soname,libfabric.so.1,--version-script,{folder}/part.map"
    library = folder / "libfabric.so.1"
    processes.succeed("gcc", "-shared", "-fPIC", options, "-o", library, folder / "part.c")
    return library


@pytest.mark.parametrize("missing", FUNCTIONS[1:])
def test_copy_in_the_process_that_lacks_a_function_is_named(build, tmp_path, missing):
    library = libfabric_without(tmp_path, missing)
    report = doctor(build, env=clean_environment() | {"LD_PRELOAD": str(library)})
    assert f"{library} lacks a function" in findings(report)["no-libfabric"]["seen"]


@pytest.mark.parametrize(
    ("settings", "level"),
    [({}, "INFO"), ({"NCCL_NET": "weft"}, "WARN"), ({"FI_PROVIDER": "tcp"}, "WARN")],
    ids=["unasked", "NCCL_NET", "FI_PROVIDER"],
)
def test_old_copy_in_the_process_is_a_warning_if_the_job_asks_for_weft(
    build, nccl, tmp_path, settings, level
):
    old = old_libfabric(tmp_path)
    env = clean_environment(build) | settings | {"LD_PRELOAD": str(old)}
    _, log = all_reduce(nccl, tmp_path, env=env)
    assert re.search(f"{level} NET/weft: cannot load libfabric: .*is version 1.16", log)


def test_old_copy_in_the_process_stops_a_job_that_has_a_card(build, nccl, softefa, tmp_path):
    old = old_libfabric(tmp_path)
    env = clean_environment(build) | {"LD_PRELOAD": str(old)}
    result, log = all_reduce(nccl, tmp_path, softefa / "softefa-run", env=env)
    assert result.returncode and re.search("this job needs the network.*is version 1.16", log)
    seen = findings(doctor(build, softefa / "softefa-run", env=env))["no-libfabric"]["seen"]
    assert "is version 1.16" in seen


LACKS = {
    "no-libfabric": (["fabric"], None, "cannot load libfabric: libfabric.so.1: cannot open"),
    "no-libfabric:old": (["fabric"], ("libfabric.so.1", "fi_version", 0x10010), "is version 1.16"),
    "no-hwloc": (["hwloc"], None, "cannot load hwloc: libhwloc.so.15: cannot open"),
    "no-hwloc:old": (
        [],
        ("libhwloc.so.15", "hwloc_get_api_version", 0x20000),
        "older than version 2.1",
    ),
}


@pytest.fixture(params=LACKS)
def lack(request, tmp_path, weft):
    """The finding, the cause, the words before a command, and its environment."""
    hidden, old, cause = LACKS[request.param]
    path = [weft, *([old_library(tmp_path / "old", *old)] if old else [])]
    return (
        request.param.split(":")[0],
        cause,
        host_without(tmp_path, *hidden),
        clean_environment(*path),
    )


def test_command_starts_and_says_what_is_lacking(weft, lack):
    finding, cause, host, env = lack
    assert processes.succeed(*host, weft / "weft", "--version", env=env).startswith("weft ")
    assert cause in findings(doctor(weft, *host, env=env))[finding]["seen"]
    for command in ("info", "topo", "perf"):
        result = processes.run(*host, weft / "weft", command, env=env | processes.ON_LOOPBACK)
        assert result.returncode == 1 and cause in result.stdout


def test_job_on_a_host_with_a_card_stops_with_the_cause_and_the_fix(nccl, softefa, tmp_path, lack):
    _, cause, host, env = lack
    result, log = all_reduce(nccl, tmp_path, *host, softefa / "softefa-run", env=env)
    refusal = re.search(r"this job needs the network.*", log)
    assert result.returncode and refusal and cause in refusal[0] and "Fix: " in refusal[0]
    assert "Using network Socket" not in log


def test_plugin_steps_aside_on_a_host_without_a_card(nccl, tmp_path, lack):
    _, cause, host, env = lack
    _, log = all_reduce(nccl, tmp_path, *host, env=env)
    assert re.search(f"INFO NET/weft: .*{cause}", log) and "WARN NET/weft" not in log
    assert "Using network Socket" in log and "Destroy COMPLETE" in log


def test_card_that_has_lost_its_driver_stops_the_job_without_hwloc_too(weft, nccl, tmp_path):
    card = tmp_path / "bus/0000:4f:00.0"
    card.mkdir(parents=True)
    (card / "vendor").write_text("0x1d0f\n")
    (card / "device").write_text("0xefa1\n")
    on_bus = ["sh", "-c", 'mount --bind "$0" /sys/bus/pci/devices && exec "$@"', card.parent]
    env = clean_environment(weft) | {"FI_PROVIDER": "efa"}
    result, log = all_reduce(nccl, tmp_path, *host_without(tmp_path, "hwloc"), *on_bus, env=env)
    assert result.returncode and re.search("this job needs the network.*cannot load hwloc", log)
