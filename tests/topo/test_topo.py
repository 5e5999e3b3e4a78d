"""Checks what weft makes of each type of machine, through weft topo.

machines.py makes the machines up. weft reads them with --xml, or runs on them on the software EFA.
"""

import json
import random
import re
import subprocess
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import machines
import pytest
from machines import Machine, Part, build

from harness import processes
from harness.fixtures import Testbed

pytestmark = pytest.mark.suite("cli")
on_efa = pytest.mark.on_efa

HANG_LIMIT_SECONDS = 120
CAPTURES = Path(__file__).resolve().parents[3] / "shared/topologies/hwloc"
P4D, P5, P5EN = "p4d.24xlarge", "p5.48xlarge", "p5en.48xlarge"
B200, B300, GB200 = "p6-b200.48xlarge", "p6-b300.48xlarge", "p6e-gb200.36xlarge"

Result = subprocess.CompletedProcess[str]


@dataclass
class Weft:
    testbed: Testbed
    scratch: Path

    def run(self, *arguments: str, status: int = 0, **settings: str) -> Result:
        result = subprocess.run(
            [*self.testbed.weft, *arguments],
            env=processes.environment(self.testbed.libfabric) | settings,
            capture_output=True,
            encoding="utf-8",
            timeout=HANG_LIMIT_SECONDS,
        )
        assert result.returncode == status and "Sanitizer" not in result.stderr, result
        return result

    def save(self, text: str | bytes) -> str:
        path = self.scratch / "machine.xml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return str(path)

    def read(self, text: str | bytes, *arguments: str, status: int = 0) -> Result:
        return self.run("topo", "--xml", self.save(text), *arguments, status=status)

    def survey(self, text: str | bytes, *arguments: str) -> tuple[Any, list[str]]:
        """Returns the report and the warnings."""
        result = self.read(text, "--json", *arguments)
        return json.loads(result.stdout), result.stderr.splitlines()

    def nccl_file(self, text: str, *arguments: str) -> ET.Element:
        return ET.fromstring(self.read(text, "--nccl", *arguments).stdout)

    def on(self, machine: Machine, *arguments: str, status: int = 0, **settings: str) -> Result:
        settings = {"FI_PROVIDER": "efa", "SOFTEFA_TOPOLOGY": self.save(machine.xml())} | settings
        return self.run(*arguments, status=status, **settings)


@pytest.fixture
def weft(testbed: Testbed, tmp_path: Path) -> Weft:
    return Weft(testbed, tmp_path)


def on_any_host(test: Callable[..., None]) -> Callable[..., None]:
    """hwloc reads XML with another parser where its plugins are installed."""
    return pytest.mark.on_tcp(pytest.mark.with_hwloc_plugins(test))


def names(parts: Iterable[Part]) -> list[str]:
    return [part.name for part in parts]


def addresses(parts: Iterable[Part]) -> list[str]:
    return [part.address for part in parts]


def only(parts: Iterable[Part]) -> str:
    return "--nics=" + ",".join(names(parts))


def rails_of(report: Any) -> list[list[str]]:
    return [device["rails"] for device in report["devices"]]


def all_rails(machine: Machine) -> list[Part]:
    return [nic for device in machine.devices for nic in device.rails]


def gpus_of(machine: Machine) -> list[Part]:
    return [part for part in machine.parts if part.kind.startswith("0302")]


def expect_devices(report: Any, machine: Machine) -> None:
    seen = [(d["rails"], d["speed_mbps"] // 1000, d["gpus"]) for d in report["devices"]]
    wanted = [(names(d.rails), d.gbps, addresses(d.gpus)) for d in machine.devices]
    assert seen == wanted, (seen, wanted)


def listed(file: ET.Element) -> dict[str, ET.Element]:
    return {node.attrib["busid"]: node for node in file.iter("pci")}


# Whole machines


@on_any_host
@pytest.mark.parametrize("name", machines.BUILDERS)
def test_machine_gets_its_groups_in_rail_order(name: str, weft: Weft) -> None:
    for seed in range(3):
        machine = build(name, seed)
        report, warnings = weft.survey(machine.xml())
        expect_devices(report, machine)
        assert not warnings and not any(d["missing_rails"] for d in report["devices"]), warnings
        assert report["makes_nccl_topology"] == machine.needs_nccl_file


@on_any_host
def test_functions_alternate_before_the_nics_of_a_switch_are_split(weft: Weft) -> None:
    machine = Machine(P5EN, random.Random(0))
    nics = [machines.efa(2) for _ in range(4)]
    nics[0].function = nics[1].function = 1
    machine.plug_switch(0, [*nics, machines.gpu(), machines.gpu()])
    report, _ = weft.survey(machine.xml())
    assert rails_of(report) == [names([nics[2], nics[0]]), names([nics[3], nics[1]])]


@on_any_host
def test_without_readable_guids_rails_are_in_bus_order(weft: Weft) -> None:
    machine = build(P5)
    in_bus_order = [names(sorted(d.rails, key=lambda nic: nic.address)) for d in machine.devices]
    assert in_bus_order != [names(device.rails) for device in machine.devices]
    for guid in ("", "1:2:3:4", "0000:0000:0000:0000", "0000:0000:0000:01010", "wxyz"):
        text = re.sub(r'(?<="NodeGUID" value=")[^"]*', guid, machine.xml())
        assert rails_of(weft.survey(text)[0]) == in_bus_order


@on_any_host
def test_gb200_uses_far_nics_only_where_a_gpu_has_no_near_one(weft: Weft) -> None:
    machine = build(GB200)
    far = [part for part in machine.parts if part.function]
    near = [device.rails[0] for device in machine.devices]
    for usable, used in (near + far, near), (far, far), (near[1:] + far, near[1:] + far[:4]):
        detached = set(addresses(all_rails(machine) + far)) - set(addresses(usable))
        report, _ = weft.survey(machine.xml(frozenset(detached)))
        assert sorted(rails_of(report)) == sorted([name] for name in names(used))
        assert {device["speed_mbps"] for device in report["devices"]} == {400_000}


@on_any_host
def test_nvlink_managers_are_never_rails(weft: Weft) -> None:
    for name in B200, B300:
        machine = build(name)
        text = machine.xml(frozenset(addresses(all_rails(machine))))
        report = json.loads(weft.read(text, "--json", status=1).stdout)
        assert len(report["nics"]) == 2 and not report["devices"] and report["problem"]


# Subsets


@on_any_host
def test_one_nic_short_draws_one_warning_that_names_the_device(weft: Weft) -> None:
    machine = build(P5)
    lost, *left = machine.devices[2].rails
    withheld = weft.survey(machine.xml(), only(n for n in all_rails(machine) if n is not lost))
    detached = weft.survey(machine.xml(frozenset([lost.address])))
    for report, (warning,) in withheld, detached:
        device = report["devices"][2]
        assert device["rails"] == names([left[1], left[0], left[2]])  # functions 0, 1, 1
        assert (device["speed_mbps"], device["missing_rails"]) == (300_000, 1)
        assert f"device 2 ({device['name']}) has only 3 of its 4 NICs. " in warning
    assert [nic["pci_address"] for nic in withheld[0]["unusable_nics"]] == [lost.address]


@on_any_host
def test_losing_the_only_nic_of_a_gpu_draws_a_warning(weft: Weft) -> None:
    for name, text in (B200, "only 7 of this machine's 8"), (P4D, "only 3 of this machine's 4"):
        machine = build(name)
        _, (warning,) = weft.survey(machine.xml(frozenset([all_rails(machine)[1].address])))
        assert text in warning


@on_any_host
def test_container_with_one_gpus_nics_gets_that_group_and_no_warning(weft: Weft) -> None:
    for name in P4D, P5, P5EN, B200, B300, GB200:
        machine = build(name)
        text, machine.devices = machine.xml(), machine.devices[3:4]
        report, warnings = weft.survey(text, only(all_rails(machine)))
        expect_devices(report, machine)
        assert not warnings, warnings


@on_any_host
def test_without_gpus_each_nic_is_a_device(weft: Weft) -> None:
    machine = build(P5)
    report, warnings = weft.survey(machine.xml(frozenset(addresses(gpus_of(machine)))))
    assert sorted(rails_of(report)) == sorted([name] for name in names(all_rails(machine)))
    assert not warnings and not report["makes_nccl_topology"]


@on_any_host
def test_switch_without_a_numa_node_is_described_under_node_minus_1(weft: Weft) -> None:
    machine = Machine("unknown", random.Random(0))
    nics = [machines.efa(1, machines.PCIE_3) for _ in range(2)]
    machine.plug_switch(-1, [*nics, machines.gpu()])
    report, _ = weft.survey(machine.xml())
    assert rails_of(report) == [names(nics)] and report["nics"][0]["numa_node"] is None
    (cpu,) = weft.nccl_file(machine.xml())
    assert cpu.get("numaid") == "-1" and nics[0].address in listed(cpu)


def check_subset(weft: Weft, rng: random.Random) -> None:
    machine = build(rng.choice(list(machines.BUILDERS)), rng.randrange(100))
    share = rng.choice([0.03, 0.2, 0.6])
    anchor = rng.choice(all_rails(machine))
    pool = [part for part in all_rails(machine) + gpus_of(machine) if part is not anchor]
    detached = frozenset(addresses(part for part in pool if rng.random() < share / 2))
    usable = [n for n in all_rails(machine) if n.address not in detached]
    usable = [nic for nic in usable if nic is anchor or rng.random() > share]
    text = machine.xml(detached)

    report, warnings = weft.survey(text, only(usable))
    assert sorted(name for rails in rails_of(report) for name in rails) == sorted(names(usable))
    assert (
        weft.survey(text, only(rng.sample(usable, len(usable))))[0]["devices"] == report["devices"]
    )
    assert len(warnings) <= 1
    if any(device["missing_rails"] for device in report["devices"]):
        assert "has only" in warnings[0]

    home = {nic.name: device for device in machine.devices for nic in device.rails}
    for device in report["devices"]:
        for name in device["rails"]:
            assert device["gpus"] == [a for a in addresses(home[name].gpus) if a not in detached]
    if report["makes_nccl_topology"]:
        visible = set(addresses(usable + gpus_of(machine))) - detached
        leaves = {
            a for a, node in listed(weft.nccl_file(text, only(usable))).items() if not len(node)
        }
        assert leaves and leaves <= visible, leaves - visible


@on_any_host
def test_any_subset_puts_each_usable_nic_in_one_group_near_its_gpus(weft: Weft) -> None:
    for seed in range(60):
        try:
            check_subset(weft, random.Random(seed))
        except AssertionError as error:
            raise AssertionError(f"with seed {seed}") from error


# NCCL's file


@on_any_host
def test_first_nic_of_a_group_gets_a_link_for_all_of_them(weft: Weft) -> None:
    for name, speed in (P5, 32), (P5EN, 32), (B300, 64), ("unknown-rdma", 32):
        machine = build(name)
        report, _ = weft.survey(machine.xml())
        nodes = listed(weft.nccl_file(machine.xml()))
        switches = {gpu["pci_address"]: gpu["switches"] for gpu in report["gpus"]}
        for device in machine.devices:
            first, shared = nodes[device.rails[0].address], switches[device.gpus[0].address][-1]
            assert first in list(nodes[shared])
            assert first.get("link_speed") == f"{speed}.0 GT/s PCIe"
            assert first.get("link_width") == "16"
        assert sum("link_speed" in node.attrib for node in nodes.values()) == len(machine.devices)


@on_any_host
def test_hidden_switches_and_numa_nodes_are_described(weft: Weft) -> None:
    machine = build(P4D)
    switches = [(cpu.get("numaid"), node) for cpu in weft.nccl_file(machine.xml()) for node in cpu]
    assert [(node, [part.get("busid") for part in switch]) for node, switch in switches] == [
        (node, addresses(device.rails + device.gpus))
        for node, device in zip("0011", machine.devices, strict=True)
    ]
    assert len({switch.get("busid") for _, switch in switches}) == 4

    machine = build("g5.48xlarge")
    (device,) = machine.devices
    nodes = {cpu.get("numaid"): list(listed(cpu)) for cpu in weft.nccl_file(machine.xml())}
    assert nodes["0"] == addresses(device.gpus[:4])
    assert nodes["1"] == addresses(device.gpus[4:] + device.rails)


@on_any_host
def test_file_names_every_cpu_in_full(weft: Weft) -> None:
    machine = build(P5)
    cpus = weft.nccl_file(machine.xml(), only(machine.devices[7].rails))
    processor = {"arch": "x86_64", "vendor": "GenuineIntel", "familyid": "6", "modelid": "143"}
    assert [cpu.attrib for cpu in cpus] == [{"numaid": n} | processor for n in ("1", "0", "-1")]


@on_any_host
def test_machine_past_nccls_node_limit_gets_a_warning_and_no_file(weft: Weft) -> None:
    for switches, fits in (20, True), (24, False):
        machine = Machine("huge", random.Random(0))
        machines.switched(machine, switches, 1, 2, machines.efa(1), 200, paired=False)
        report, warnings = weft.survey(machine.xml())
        expect_devices(report, machine)
        assert report["makes_nccl_topology"] == fits
        assert ["limit of 256" in warning for warning in warnings] == [True] * (not fits)


@on_any_host
def test_machine_that_needs_no_file_gets_an_empty_one_from_nccl_option(weft: Weft) -> None:
    result = weft.read(build(B200).xml(), "--nccl")
    assert not len(ET.fromstring(result.stdout)) and "no topology file" in result.stderr


# The command


@on_any_host
def test_tree_shows_switches_gpus_and_what_becomes_of_each_nic(weft: Weft) -> None:
    machine = build("unknown-rdma")
    text = weft.read(machine.xml(), only(machine.devices[0].rails)).stdout
    assert text.startswith("""\
unknown-rdma: 4 GPUs, 2 usable NICs, 2 devices

Host bridge 0000:10, on NUMA node 0
`- Switch 0000:11:00.0
   |- Switch 0000:13:00.0
   |  |- NIC 0000:15:00.0 ibp21s0, 252.061 Gb/s: device 0, rail 0
   |  `- NIC 0000:16:00.0 ibp22s0, 252.061 Gb/s: device 1, rail 0
   `- Switch 0000:1b:00.0
      |- GPU 0000:1d:00.0
      `- GPU 0000:1e:00.0
"""), text
    machine = build(P5)
    text = weft.read(machine.xml(), only(all_rails(machine)[1:])).stdout
    assert f"NIC {all_rails(machine)[0].address} NOT USABLE\n" in text
    assert "3 rails (SHORT of 1), 300 Gb/s, near GPU" in text


@on_any_host
def test_this_host_is_drawn_with_or_without_a_device(weft: Weft) -> None:
    text = weft.run("topo", FI_PROVIDER="tcp", FI_TCP_IFACE="lo").stdout
    assert re.search(r"Outside the PCI tree\n`- NIC lo, .*: device 0, rail 0\n", text), text
    result = weft.run("topo", "--json", status=1, FI_PROVIDER="none")
    assert "FI_PROVIDER" in json.loads(result.stdout)["problem"] and "no usable" in result.stderr


@on_any_host
def test_capture_reads_the_same_however_it_was_saved(weft: Weft) -> None:
    text = build(P5EN).xml()
    for variant in (
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        "$ lstopo --whole-io -.xml\n\n" + text.replace("  ", "\t"),
        text.replace("<object", "<!-- a <topology>\n -->\n<object"),
        text.replace("\n", ""),
        # These are not XML to libxml2, with which hwloc parses where its plugins are installed.
        text + "$ exit\n",
        text.replace("GenuineIntel", "Genuine\xaeIntel").encode("latin-1"),
    ):
        assert weft.survey(variant) == weft.survey(text)


@on_any_host
def test_instance_type_comes_from_the_option_or_else_the_capture(weft: Weft) -> None:
    text = build(P4D).xml().replace(P4D, "")
    report, (advice,) = weft.survey(text)
    assert not report["makes_nccl_topology"] and "--instance" in advice
    report, warnings = weft.survey(text, "--instance", P4D.upper())
    assert report["makes_nccl_topology"] and report["instance"] == P4D and not warnings
    assert "no layout for 'p4'" in weft.survey(text, "--instance", "p4")[1][0]


@on_any_host
def test_names_in_a_capture_stay_text(weft: Weft) -> None:
    text = build(P5).xml().replace("rdmap", "&quot;&lt;\x1b").replace("GenuineIntel", "&quot;/&gt;")
    assert weft.survey(text)[0]["devices"][0]["name"].startswith('"<?')
    assert [list(cpu.attrib) for cpu in weft.nccl_file(text)] == [["numaid"]] * 3


@on_any_host
def test_bad_input_is_explained(weft: Weft) -> None:
    text = build(P5).xml()
    for content, complaint in (
        (b"", "holds no hwloc topology"),
        (text[: len(text) // 2].encode(), "cut short"),
        (text.encode("utf-16"), "not text in UTF-8"),
        (b'<system version="1"></system>', "NCCL's format"),
        (text.replace("Machine", "Mashine").encode(), "hwloc does not accept it"),
        (text.replace(' complete_nodeset="0x3"', "").encode(), "an object lacks"),
        (b" " * (17 << 20), "larger than 16 MiB"),
    ):
        result = weft.read(content, status=1)
        assert complaint in result.stderr and not result.stdout, result
    assert "no NIC 'eth9'" in weft.read(text, "--nics", "eth9", status=1).stderr
    for line, status, complaint in (
        (f"--xml {weft.scratch}/absent", 1, "No such file"),
        (f"--xml {weft.scratch}", 1, "Is a directory"),
        ("--xml", 2, "--xml needs a value"),
        ("--json --nccl", 2, "not both"),
        ("--nics a", 2, "--nics needs --xml"),
        ("machine.xml", 2, "unexpected argument"),
    ):
        assert complaint in weft.run("topo", *line.split(), status=status).stderr


@on_any_host
def test_captures_of_real_machines_get_their_groups(weft: Weft) -> None:
    for size, devices, rails, gpus, has_file in (
        ("p3dn.24xl", 1, 1, 8, False),
        ("g5.48xl", 1, 1, 8, True),
        ("g6.48xl", 1, 1, 0, False),
        ("p4d.24xl", 4, 1, 2, True),
        ("p5.48xl", 8, 4, 1, True),
        ("p5en.48xl", 8, 2, 2, True),
        ("p6-b200.48xl", 8, 1, 2, False),
    ):
        text = (CAPTURES / f"{size}-topo.xml").read_bytes()
        report, _ = weft.survey(text, "--instance", f"{size}arge")
        shapes = [(len(d["rails"]), len(d["gpus"]), d["missing_rails"]) for d in report["devices"]]
        assert shapes == [(rails, gpus, 0)] * devices, (size, shapes)
        assert report["makes_nccl_topology"] == has_file


# The captures are optional, and not part of the repository.
test_captures_of_real_machines_get_their_groups.__test__ = CAPTURES.is_dir()


# The plugin's own discovery, on the software EFA


@on_efa
def test_plugin_offers_the_devices_that_topo_shows(weft: Weft) -> None:
    for name in P4D, P5, P5EN, B200, B300, GB200:
        machine = build(name)
        result = weft.on(machine, "topo", "--json")
        expect_devices(json.loads(result.stdout), machine)
        assert not result.stderr, result
        offered = json.loads(weft.on(machine, "info", "--json").stdout)["devices"]
        for device, wanted in zip(offered, machine.devices, strict=True):
            assert [rail["name"] for rail in device["rails"]] == names(wanted.rails)
            assert device["speed_mbps"] == wanted.gbps * 1000
            assert device["pci_path"].endswith("/" + wanted.rails[0].address)


@on_efa
def test_far_nics_are_used_or_left_out_as_the_settings_say(weft: Weft) -> None:
    machine = build(GB200)
    near, far = len(all_rails(machine)), len([part for part in machine.parts if part.function])
    for settings, wanted in (
        ({"OFI_NCCL_SKIP_NICS_WITHOUT_ACCEL_AT_SAME_PCI_LEVEL": "0"}, near + far),
        ({"WEFT_INSTANCE": "unknown"}, near + far),
        ({"WEFT_INSTANCE": "unknown", "WEFT_NEAR_NICS_ONLY": "1"}, near),
    ):
        report = json.loads(weft.on(machine, "info", "--json", status=0, **settings).stdout)
        assert sum(len(rails) for rails in rails_of(report)) == wanted, settings


@on_efa
def test_withheld_nics_draw_one_warning(weft: Weft) -> None:
    machine = build(P5)
    withheld = " ".join(device.rails[3].address for device in machine.devices[5:])
    result = weft.on(machine, "info", "--json", SOFTEFA_WITHHELD=withheld, SOFTEFA_HMEM="1")
    (warning,) = result.stderr.splitlines()
    assert "has only 3 of its 4 NICs, and 2 more devices are short" in warning
    assert [len(rails) for rails in rails_of(json.loads(result.stdout))] == [4] * 5 + [3] * 3


@on_efa
def test_settings_that_drop_rails_change_the_file_and_draw_no_warning(weft: Weft) -> None:
    machine = build(P5)
    result = weft.on(machine, "topo", "--nccl", WEFT_MAX_RAILS="2")
    assert result.stdout.count("16.0 GT/s") == 8 and not result.stderr, result
    result = weft.on(machine, "topo", "--json", WEFT_PROTOCOL="tagged")
    report = json.loads(result.stdout)
    assert rails_of(report) == [[name] for name in names(all_rails(machine))]
    assert not report["makes_nccl_topology"] and not result.stderr, result


@on_efa
def test_misreported_speed_of_p5en_is_corrected(weft: Weft) -> None:
    slow = Machine(P5EN, random.Random(0))
    machines.switched(slow, 1, 1, 2, machines.efa(1), 400, paired=True)
    expect_devices(json.loads(weft.on(slow, "topo", "--json").stdout), slow)
