"""Sets up each fault that weft doctor knows. The cases on tcp keep to loopback."""

import re
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from doctor_host import LOOPBACK, Host

from harness.fixtures import Testbed
from harness.processes import SOURCE
from harness.provide import provide

pytestmark = pytest.mark.suite("cli")
on_tcp, on_efa = pytest.mark.on_tcp, pytest.mark.on_efa

FIRST_NIC, SECOND_NIC = "rdmap19s0", "rdmap20s0"
# Speeds on a busy machine may differ by any factor.
NOISE = ("slow-rail",)


@pytest.fixture
def host(testbed: Testbed, tmp_path: Path) -> Host:
    return Host(testbed.build, testbed.softefa, testbed.libfabric, tmp_path)


# The command


@on_tcp
def test_wrong_command_lines_are_refused(host: Host) -> None:
    for *arguments, complaint in (
        ("--port", "70000", "from 0 to 65535"),
        ("--timeout", "0", "from 1 to"),
        ("--nccl", "needs a value"),
        ("--frob", "unknown option"),
        (LOOPBACK, "more", "unexpected argument more"),
        (f"{LOOPBACK}:1", "give the port with --port"),
        (" ", "is no host"),
        ("--wait", "1", "need a peer"),
        (LOOPBACK, "--pair", "a", "give --pair and --rails together"),
        (LOOPBACK, "--pair", "", "--pair needs a name"),
        (LOOPBACK, "--pair", "a", "--rails", "0,256", "from 0 to 255"),
    ):
        result = host.run(*arguments)
        assert result.status == 2 and complaint in result.errors and not result.output, result


@on_tcp
def test_every_finding_is_in_the_manual_and_in_a_case(host: Host) -> None:
    table = (SOURCE / "src/base/findings.c").read_text()
    kinds = re.findall(r'=\s+(NOTE|WARNING|ERROR)\(\s*"([a-z-]+)"', table)
    assert len(kinds) == table.count("[FINDING_") - 1
    manual, cases = (SOURCE / "docs/troubleshooting.md").read_text(), Path(__file__).read_text()
    cases += (SOURCE / "tests/install/test_libraries.py").read_text()
    for severity, name in kinds:
        assert f"| `{name}` | {severity.lower()} |" in manual, name
        assert re.search(f'["\']{name}[":]', cases), name


@on_efa
def test_healthy_host_passes_with_data_on_every_rail(host: Host) -> None:
    counters = host.scratch / "counters"
    result = host.check(SOFTEFA_STATS=str(counters)).finds()
    assert result.rails("name") == [FIRST_NIC, SECOND_NIC]
    assert result.rails("loopback") == ["passed"] * 2 and result.rails("wire") == ["untried"] * 2
    assert result.report["gpudirect"] and result.report["nccl"] == "2.30.7"
    received = [int(n) for n in re.findall(r"\brx_bytes\W(\d+)", counters.read_text())]
    assert len(received) == 2 and min(received) >= 4 << 20, received
    assert not re.search(r"\b(misuses|live_mrs)\W[1-9]", counters.read_text())
    host.check(WEFT_FAILOVER="1").finds()


@on_efa
def test_text_report_gives_a_shared_fix_once_and_no_control_characters(host: Host) -> None:
    result = host.run("--nccl", str(host.pretend), PRETEND="port-down", NCCL_NET="a\033[2J")
    assert result.status == 1 and result.output.count("error [port-down]: the port of") == 2, result
    assert result.output.count("  Fix: see dmesg. If the port") == 1, result
    assert "\033" not in result.output and result.output.endswith(" problems found.\n"), result


@on_efa
def test_crash_in_a_library_is_a_finding(host: Host) -> None:
    host.check(PRETEND="crash").finds("check-died: while starting libfabric")


@on_efa
def test_plugin_and_doctor_say_the_same(host: Host) -> None:
    command = [f"{host.softefa}/softefa-run", f"{host.build}/weft", "perf", "--sizes", "8"]
    for name, fault in (
        ("nic-not-listed", {"FI_EFA_IFACE": "none"}),
        ("no-gpudirect", {"SOFTCUDA_DMABUF": "0", "WEFT_EXPECT_GPUDIRECT": "1"}),
    ):
        finding = host.check(**fault).finds(name).report["findings"][0]
        settings = host.environment() | fault
        del settings["SOFTEFA_HOST"]
        plugin = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
        assert f"NET/weft: {finding['seen']} Fix: {finding['fix']}" in plugin.stderr, plugin


@on_efa
def test_plugin_sums_up_each_device_in_one_line(host: Host) -> None:
    settings = host.environment() | {"SOFTEFA_GPUS": "2", "SOFTEFA_NICS": "4"}
    del settings["SOFTEFA_HOST"]
    command = [f"{host.softefa}/softefa-run", f"{host.build}/weft", "perf", "--verbose"]
    command += ["--sizes", "8", "--iterations", "1"]
    log = subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stderr
    summary = r"client: NET/weft: device (\d) \(rdmap.*efa-direct, protocol write, 2 rails, 200 Gb"
    assert re.findall(summary, log) == ["0", "1"], log


@on_tcp
def test_plugins_other_messages_become_findings(host: Host) -> None:
    assert host.check().finds().rails("loopback") == ["passed"]
    host.check(WEFT_MAXRAILS="2").finds("start-up-warning: WEFT_MAXRAILS is not a setting")
    result = host.check(WEFT_MAX_RAILS="9").finds("start-up-failed: is not valid")
    assert result.report["findings"][-1]["fix"].startswith("set it to a number from 1 to 8")
    result = host.check(FI_PROVIDER="efa", FI_EFA_IFACE="none", HWLOC_SYNTHETIC="pu:1")
    result.finds("no-such-provider: NCCL is left to its own network")
    host.check(FI_PROVIDER="tpc").finds('no-such-provider: "tpc"')


# NCCL and its plugin


@on_tcp
def test_plugin_that_nccl_would_not_find(host: Host) -> None:
    host.check(NCCL_NET_PLUGIN="wfet").finds("plugin-not-found: libnccl-net-wfet.so")
    host.check(NCCL_NET_PLUGIN="wfet,weft").finds()
    old = {"PRETEND_NCCL": "22501"}
    host.check(NCCL_NET_PLUGIN="wfet,weft", **old).finds("plugin-not-found")
    (host.scratch / "libnccl-net.so").write_text("damaged")
    path = host.library_path(host.scratch)
    result = host.check(BEFORE="unset NCCL_NET_PLUGIN", LD_LIBRARY_PATH=path)
    result.finds("plugin-not-found: file too short", f"plugin-not-found: plugin is {host.plugin}")


@on_tcp
def test_another_plugin_or_network(host: Host) -> None:
    shutil.copy(host.pretend, host.scratch / "libnccl-net.so")
    path = host.library_path(host.scratch, host.build)
    result = host.check(BEFORE="unset NCCL_NET_PLUGIN", LD_LIBRARY_PATH=path)
    result.finds('other-plugin: not weft but "Other"')
    host.check(NCCL_NET_PLUGIN="libm.so.6").finds("other-plugin: no network plugin")
    host.check(NCCL_NET="Socket").finds('other-network: "Socket"')
    compatible = str(host.build / "nccl-compat/libnccl-net-ofi.so")
    host.check(NCCL_NET_PLUGIN=compatible, NCCL_NET="aws libfabric").finds()
    host.check(NCCL_NET_PLUGIN=compatible, NCCL_NET="weft").finds()


@on_tcp
def test_nccl_conf_counts_but_gives_way_to_the_environment(host: Host) -> None:
    file = host.scratch / "nccl.conf"
    file.write_bytes(b"# NCCL_NET=weft\r\n\r\nNCCL_NET=IB\r\nNCCL_NET_PLUGIN=none")
    host.check(NCCL_CONF_FILE=str(file)).finds('other-network: "IB"')


@on_tcp
def test_release_decides_which_nccl_conf_counts(host: Host) -> None:
    file = host.scratch / ".nccl.conf"
    file.write_text("NCCL_NET=IB\n")
    at_home = {"NCCL_CONF_FILE": "", "HOME": str(host.scratch)}
    host.check(**at_home).finds('other-network: "IB"')
    host.check(**at_home, PRETEND_NCCL="22907").finds()
    host.check(NCCL_CONF_FILE=str(file), PRETEND_NCCL="22203").finds()


@on_tcp
def test_empty_variable_is_not_an_unset_one(host: Host) -> None:
    host.check(NCCL_NET="").finds('other-network: NCCL_NET=""')
    (host.scratch / "libnccl-net.so").symlink_to(host.plugin)
    empty = {"NCCL_NET_PLUGIN": "", "LD_LIBRARY_PATH": host.library_path(host.scratch)}
    host.check(**empty).finds('plugin-not-found: NCCL_NET_PLUGIN=""')
    host.check(**empty, PRETEND_NCCL="22501").finds()


@on_tcp
def test_nccl_net_chooses_from_a_list_of_plugins(host: Host) -> None:
    both = f"{host.pretend},weft"
    host.check(NCCL_NET_PLUGIN=both, NCCL_NET="weft").finds()
    host.check(NCCL_NET_PLUGIN=both).finds('other-plugin: "Other"')


@on_efa
def test_tuner_or_topology_in_place_of_wefts(host: Host) -> None:
    result = host.check(NCCL_TUNER_PLUGIN=str(host.pretend), NCCL_TOPO_FILE="/dev/null")
    result.finds(f"displaced: tuner from {host.pretend}", "displaced: NCCL_TOPO_FILE")
    host.check(NCCL_TUNER_PLUGIN="none").finds("displaced: tuner off")
    host.check(NCCL_TUNER_PLUGIN=host.plugin.name).finds()


@on_tcp
def test_traps_of_nccl_releases(host: Host) -> None:
    host.check(PRETEND_NCCL="2804").finds("nccl-unusable: 2.8.4")
    host.check("--nccl", str(host.scratch / "absent")).finds("nccl-unusable: absent")
    host.check(PRETEND_NCCL="22605").finds()
    host.check(PRETEND_NCCL="22605", WEFT_EXIT_ON_ERROR="0").finds("nccl-hides-errors: 2.26.5")
    by_path = {"NCCL_NET_PLUGIN": str(host.plugin), "WEFT_EXIT_ON_ERROR": "1"}
    host.check(PRETEND_NCCL="22703", **by_path).finds("nccl-takes-no-path: 2.27.3")
    host.check(PRETEND_NCCL="22005", **by_path).finds("nccl-takes-no-path: 2.20.5")
    host.check(PRETEND_NCCL="22705", **by_path).finds()
    host.check(PRETEND_NCCL="22809").finds()
    alone = {
        "NCCL_NET_PLUGIN": str(shutil.copy(host.plugin, host.scratch)),
        "PRETEND_NCCL": "22809",
    }
    host.check(**alone).finds("nccl-forgets-plugin")
    host.check(**alone, NCCL_NET_PLUGIN_REF_COUNT="1").finds()


@on_efa
def test_nccl_off_the_loader_path_is_only_a_note(host: Host) -> None:
    (host.scratch / "libnccl.so.2").touch()
    path = host.library_path(host.scratch, host.build)
    assert host.run("--json", LD_LIBRARY_PATH=path).finds("nccl-not-found").status == 0


# From the PCI bus up to libfabric


@on_efa
def test_card_without_an_rdma_device(host: Host) -> None:
    host.check(SOFTEFA_WITHHELD="0000:14:00.0").finds("no-rdma-device: 14:00.0", "missing-nics")
    host.check(SOFTEFA_WITHHELD="0000:13:00.0 0000:14:00.0").finds("no-rdma-device: 13:00.0")


@on_efa
def test_devices_that_the_container_may_not_open(host: Host) -> None:
    nodes, unlisted = '"$SYSFS_PATH"/dev/infiniband/uverbs', {"FI_EFA_IFACE": "none"}
    host.check(BEFORE=f"rm {nodes}*", **unlisted).finds("not-granted: 2 of the host's 2")
    result = host.check(BEFORE=f"chmod 400 {nodes}*", PRETEND="unprivileged", **unlisted)
    result.finds("node-denied: uverbs1", maybe=("locked-memory", "open-files"))
    result = host.check(BEFORE=f"rm {nodes}1", FI_EFA_IFACE=FIRST_NIC, SOFTEFA_GPUS="2")
    result.finds("partly-granted: 1 of the host's 2", "gpu-without-nic: GPU 1")


@on_efa
def test_faults_of_libibverbs_and_libfabric_are_told_apart(host: Host) -> None:
    host.check(PRETEND="no-verbs-driver").finds("verbs-unusable: does not list it")
    host.check(PRETEND="open-fails").finds("verbs-unusable: cannot open it: Input/output")
    host.check(PRETEND="port-down").finds(f"port-down: {SECOND_NIC}")
    host.check(PRETEND="no-providers").finds("no-efa-provider: /libfabric.so")
    host.check(SOFTEFA_FAULTS="alloc_pd").finds("nic-unusable: cannot open")
    host.check(SOFTEFA_NICS="0").finds("no-nic")


@on_efa
def test_old_libfabric(host: Host) -> None:
    path = host.library_path(host.build, Path(provide("libfabric", "old")))
    result = host.check(LD_LIBRARY_PATH=path, SOFTEFA_HMEM="0")
    result.finds("old-libfabric: lacks efa-direct", "libfabric-without-cuda")


# NICs and GPUs


@on_efa
def test_fewer_nics_than_the_instance_type_has(host: Host) -> None:
    result = host.check(SOFTEFA_INSTANCE="p6-b200.48xlarge", SOFTEFA_MODEL="p6", SOFTEFA_NICS="1")
    result.finds("missing-nics: takes 8 EFA cards, but this one has 1")


@on_efa
def test_gpu_with_no_nic_near_it(host: Host) -> None:
    host.check(SOFTEFA_GPUS="2", SOFTEFA_NICS="1").finds("gpu-without-nic: GPU 0")
    host.check(SOFTEFA_GPUS="2").finds()


@on_efa
def test_gpu_memory_that_the_nic_cannot_reach(host: Host) -> None:
    host.check(SOFTEFA_HMEM="0").finds("libfabric-without-cuda")
    host.check(SOFTCUDA_DMABUF="0").finds("no-gpudirect: neither by dma-buf nor as peer memory")
    host.check(SOFTCUDA_DMABUF="0", WEFT_EXPECT_GPUDIRECT="0").finds()
    host.check(WEFT_DMABUF="0", SOFTEFA_PEERMEM="1").finds()
    host.check(NCCL_DMABUF_ENABLE="0").finds("slow-variable: NCCL_DMABUF_ENABLE")
    host.check(NCCL_DMABUF_ENABLE="0", SOFTEFA_PEERMEM="1").finds()
    (host.scratch / "libcuda.so.1").touch()
    hide = f"export LD_LIBRARY_PATH={host.scratch}:$LD_LIBRARY_PATH"
    host.check(BEFORE=hide, SOFTEFA_HMEM="0").finds("no-cuda: libcuda.so.1 cannot be loaded")


@on_efa
def test_way_of_signals_is_the_best_that_is_proven(host: Host) -> None:
    both = {"SOFTCUDA_VERSION": "13030", "SOFTEFA_GDRCOPY": "1"}
    for settings, way, reason in (
        (both, "dmabuf", None),
        (both | {"SOFTCUDA_MMAP": "lies"}, "gdrcopy", "do not reach the GPU"),
        (both | {"SOFTCUDA_VERSION": "13020", "SOFTGDR_FAULT": "open"}, "loopback", "gdrdrv"),
    ):
        report = host.check(**settings).finds().report
        assert report["one_sided"] and report["signals"] == way
        passed_over = report["signals_passed_over"]
        assert reason in passed_over if reason else passed_over is None


@on_efa
def test_named_way_of_signals_that_does_not_work(host: Host) -> None:
    settings = {"WEFT_SIGNALS": "dmabuf", "SOFTCUDA_VERSION": "13020"}
    assert host.check(**settings).finds("signal-way: CUDA 13.3").report["signals"] == "loopback"
    text = host.run("--nccl", str(host.pretend), **settings).output
    assert "\nOne-sided: offered, and signals reach the GPU by loopback\n  Not by dmabuf" in text


@on_efa
def test_way_of_signals_is_proven_by_the_nic_next_to_the_gpu(host: Host) -> None:
    counters = host.scratch / "counters"
    settings = {"SOFTEFA_GPUS": "2", "SOFTCUDA_ONLY_GPU": "1", "SOFTEFA_STATS": str(counters)}
    assert host.check(SOFTCUDA_VERSION="13030", **settings).finds().report["signals"] == "dmabuf"
    assert re.findall(r"\breads\W(\d+)", counters.read_text()) == ["0", "1"]


@on_efa
def test_one_sided_operations_that_are_not_offered_come_with_the_reason(host: Host) -> None:
    report = host.check(WEFT_RMA="0").finds().report
    assert not report["one_sided"] and report["signals"] is None
    assert report["one_sided_obstacle"] == "WEFT_RMA is 0"
    text = host.run(SOFTEFA_MODEL="p4d").output
    assert "\nOne-sided: not offered, as they need the write protocol" in text


@on_tcp
def test_one_sided_operations_on_tcp_are_for_host_memory(host: Host) -> None:
    report = host.check(WEFT_RMA="1").report
    assert report["one_sided"] and report["signals"] is report["one_sided_obstacle"] is None
    assert "\nOne-sided: offered, for host memory only\n" in host.run(WEFT_RMA="1").output


@on_efa
def test_rail_that_fails_in_loopback(host: Host) -> None:
    for fault in ("down:nic=1", "hang:nic=1:after=6", "reg_mr:nic=1"):
        result = host.check("--timeout", "2", SOFTEFA_FAULTS=fault)
        result.finds(f"loopback-failed: {SECOND_NIC}")
        assert result.rails("loopback") == ["passed", "failed"]


# Limits and variables


@on_efa
def test_low_limits(host: Host) -> None:
    result = host.check(BEFORE="ulimit -l 64; ulimit -n 512", PRETEND="unprivileged")
    result.finds("locked-memory: 64 KiB", "open-files: 512")


@on_efa
def test_variables_that_cost_speed(host: Host) -> None:
    stale = {"NCCL_PROTO": "Simple", "NCCL_NET_GDR_LEVEL": "loc", "OFI_NCCL_FORCE_NUM_RAILS": "1"}
    host.check(**stale).finds(*(f'slow-variable: {name}="{v}"' for name, v in stale.items()))
    result = host.check(NCCL_ALGO="ring", SOFTEFA_INSTANCE="p5.48xlarge")
    result.finds("slow-variable: tuner off", "missing-nics")
    host.check(FI_PROVIDER="tcp", FI_TCP_IFACE="lo").finds("slow-variable: FI_PROVIDER")
    result = host.check(WEFT_PROTOCOL="tagged", SOFTEFA_HMEM="0")
    result.finds("slow-variable: WEFT_PROTOCOL", "libfabric-without-cuda")


@on_efa
def test_simple_is_right_where_the_nic_keeps_no_order(host: Host) -> None:
    host.check(SOFTEFA_CAPS="read,write", NCCL_PROTO="simple").finds()
    result = host.check(SOFTEFA_CAPS="read,write", NCCL_PROTO="LL128")
    result.finds("unsafe-protocol: weft sets NCCL_PROTO=simple")


@on_efa
def test_variables_that_abort_the_provider(host: Host) -> None:
    fatal = {
        "FI_EFA_MTU_SIZE": "8192",
        "FI_EFA_TX_MIN_CREDITS": "0",
        "FI_EFA_IFACE": "",
        "FI_EFA_USE_DEVICE_RDMA": "2",
        "FI_EFA_USE_HUGE_PAGE": "1",
    }
    result = host.check(**fatal, FI_EFA_FORK_SAFE="1")
    result.finds(*(f'fatal-variable: {name}="{value}"' for name, value in fatal.items()))
    assert result.rails("loopback") == ["passed"] * 2
    old = {"SOFTEFA_MODEL": "p4d", "SOFTEFA_CAPS": "none", "SOFTEFA_HMEM": "0", "SOFTEFA_NICS": "1"}
    host.check(**old, FI_EFA_USE_DEVICE_RDMA="1").finds("fatal-variable: this NIC has no RDMA")
    host.check(FI_EFA_USE_DEVICE_RDMA="1", FI_EFA_FORK_SAFE="1").finds()


# With a peer


@on_tcp
@on_efa
def test_healthy_hosts_pass_on_every_rail_and_the_listener_exits(host: Host) -> None:
    client, listener = host.pair({}, {})
    for result in (client, listener):
        result.finds(maybe=NOISE if host.softefa else ("peer-unhealthy",))
        assert set(result.rails("wire")) == {"passed"} and min(result.rails("wire_mbps")) > 0
    assert client.rails("wire_mbps") == listener.rails("wire_mbps")


@on_efa
def test_blocked_path(host: Host) -> None:
    elsewhere = {"SOFTEFA_FABRIC": str(host.scratch / "another")}
    for result in host.pair({}, elsewhere, "--timeout", "2"):
        result.finds(f"path-blocked: {FIRST_NIC}", f"path-blocked: {SECOND_NIC}")
        assert result.rails("loopback") == ["passed"] * 2


@on_efa
def test_one_dead_rail_at_the_peer(host: Host) -> None:
    client, listener = host.pair({}, {"SOFTEFA_FAULTS": "down:host=1:nic=1"}, "--timeout", "2")
    client.finds(f"path-blocked: {SECOND_NIC}", "peer-unhealthy")
    listener.finds(f"path-blocked: {SECOND_NIC}", "loopback-failed")
    assert client.rails("wire") == ["passed", "failed"]


@on_efa
def test_slow_rail(host: Host) -> None:
    for result in host.pair({}, {"SOFTEFA_SLOW_NIC": "1", "SOFTEFA_DELAY_US": "50000"}):
        result.finds(f"slow-rail: {SECOND_NIC} carried")


@on_efa
def test_versions_and_settings_that_differ(host: Host) -> None:
    there = {"NCCL_BUFFSIZE": "1048576", "WEFT_FLUSH": "0", "PRETEND_NCCL": "23203"}
    client, _ = host.pair({}, there | {"SOFTEFA_NICS": "1"})
    client.finds(
        "peer-incompatible: NCCL_BUFFSIZE is 4194304 here and 1048576 there",
        "peer-differs: WEFT_FLUSH is 1 here and 0 there",
        "peer-differs: NCCL is 2.30.7 here and 2.32.3 there",
        "peer-differs: the number of rails is 2 here and 1 there",
    )
    assert client.rails("wire") == ["passed", "untried"]


@on_tcp
def test_hosts_that_cannot_connect_try_no_rail(host: Host) -> None:
    client, _ = host.pair({"WEFT_PROTOCOL": "write"}, {"WEFT_PROTOCOL": "tagged"})
    client.finds("peer-incompatible: the protocol", "peer-differs", maybe=("peer-unhealthy",))
    assert client.rails("wire") == ["untried"]


@on_tcp
def test_client_waits_for_its_listener(host: Host) -> None:
    with socket.create_server((LOOPBACK, 0)) as spare:
        port = str(spare.getsockname()[1])
    with host.start(("--json", "--nccl", str(host.pretend), LOOPBACK, "--port", port), {}) as early:
        assert early.stderr and "waiting up to 60 s" in early.stderr.readline()
        with host.listener("--port", port) as (late, _):
            assert host.finish(early).rails("wire") == host.finish(late).rails("wire") == ["passed"]


@on_tcp
def test_listener_gives_up_at_its_deadline(host: Host) -> None:
    with host.listener("--wait", "1") as (process, _):
        host.finish(process).finds("peer-lost: no peer came")


@on_efa
def test_pair_tries_only_its_rails_and_only_with_its_partner(host: Host) -> None:
    wire = {"SOFTEFA_FABRIC": str(host.scratch / "fabric")}
    ours = ("--rails", "1", "--pair", "ours")
    with host.listener(*ours, **wire, SOFTEFA_HOST="1") as (process, port):
        other = ("--rails", "1", "--pair", "other", "--wait", "1")
        host.check(LOOPBACK, "--port", str(port), *other).finds("peer-lost: Another program")
        client = host.check(f"127.0.0.2,{LOOPBACK}", "--port", str(port), *ours, **wire)
        for result in (client, host.finish(process)):
            assert result.finds().rails("wire") == ["untried", "passed"]
            assert result.rails("loopback") == ["untried"] * 2


@on_tcp
def test_peer_that_is_absent_or_no_doctor(host: Host) -> None:
    with socket.socket() as unheard:
        unheard.bind((LOOPBACK, 0))
        result = host.check(LOOPBACK, "--port", str(unheard.getsockname()[1]), "--wait", "1")
        assert "weft doctor --listen" in result.finds("peer-lost: cannot connect").errors
    newer = struct.pack(">8sII32s", b"weftdoct", 99, 0, b"9" * 32)
    for greeting, finding in (
        (b"", "peer-lost: left"),
        (b"GET / HTTP/1.1".ljust(48), "peer-lost: not weft doctor"),
        (newer, f"peer-incompatible: and {'9' * 32} there"),
    ):
        with host.listener() as (process, port), socket.create_connection((LOOPBACK, port)) as peer:
            peer.sendall(greeting)
            peer.shutdown(socket.SHUT_WR)
            host.finish(process).finds(finding)
