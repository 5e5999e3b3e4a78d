"""machines.py NAME: prints a machine of that type, as hwloc XML.

The instance types come from topology/instances, and the other machines are made up here. Each also
says which devices weft must make of it.
"""

import random
import sys
import xml.etree.ElementTree as ET
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "topology"))
import catalog

# GB/s on 16 lanes, as hwloc reports them.
PCIE_3, PCIE_4, PCIE_5 = 15.753846, 31.507692, 63.015385
BRIDGE = "0604 [1d0f:0200]"
PROCESSOR = {"CPUVendor": "GenuineIntel", "CPUFamilyNumber": "6", "CPUModelNumber": "143"}


@dataclass
class Part:
    kind: str  # PCI class and ids
    link: float = 0
    prefix: str = ""  # of the name of its RDMA device or interface
    function: int = 0
    card: int = 0  # 0: one of its own
    address: str = ""
    name: str = ""


def gpu(link: float = PCIE_5) -> Part:
    return Part("0302 [10de:2330]", link)


def efa(generation: int, link: float = 0) -> Part:
    return Part(f"0200 [1d0f:efa{generation}]", link, "rdmap")


def ena() -> Part:
    """It has EFA's vendor and class, and sits among them."""
    return Part("0200 [1d0f:ec20]", PCIE_3, "enp")


def connectx() -> Part:
    return Part("0207 [15b3:1021]", PCIE_4, "ibp")


@dataclass
class Device:
    rails: list[Part]
    gbps: int
    gpus: list[Part]


def add_object(parent: ET.Element, kind: str, **attributes: str) -> ET.Element:
    return ET.SubElement(parent, "object", {"type": kind} | attributes)


def add_info(parent: ET.Element, facts: dict[str, str]) -> None:
    for name, value in facts.items():
        ET.SubElement(parent, "info", name=name, value=value)


def add_cores(parent: ET.Element, kind: str, index: int, mask: int) -> ET.Element:
    sets = ("cpuset", "complete_cpuset", "nodeset", "complete_nodeset")
    return add_object(parent, kind, os_index=str(index), **dict.fromkeys(sets, hex(mask)))


def add_pci(parent: ET.Element, part: Part, bus: int, slot: int) -> ET.Element:
    part.address = f"0000:{bus:02x}:{slot:02x}.0"
    element = add_object(
        parent,
        "Bridge" if part.kind == BRIDGE else "PCIDev",
        pci_busid=part.address,
        pci_type=f"{part.kind} [0000:0000] 00",
        pci_link_speed=str(part.link),
    )
    if part.prefix:
        part.name = f"{part.prefix}{bus}s{slot}"
        is_rdma = part.prefix in ("rdmap", "ibp")
        interface = add_object(element, "OSDev", name=part.name, osdev_type="3" if is_rdma else "2")
        if is_rdma:
            card = part.card or bus << 5 | slot
            guid = f"{card:04x}:0000:{card >> 8:04x}:{card & 0xFF:02x}{part.function:02x}"
            add_info(interface, {"NodeGUID": guid})
    return element


def add_bridge(parent: ET.Element, link: float, bus: int, slot: int, below: range) -> ET.Element:
    element = add_pci(parent, Part(BRIDGE, link), bus, slot)
    element.set("bridge_type", "1-1")
    element.set("bridge_pci", f"0000:[{below[0]:02x}-{below[-1]:02x}]")
    return element


@dataclass
class Machine:
    instance: str
    rng: random.Random
    numa_nodes: int = 2
    devices: list[Device] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    next_bus: int = 0x10
    needs_nccl_file: bool = False

    def __post_init__(self) -> None:
        self.root = ET.Element("topology", version="2.0")
        whole = add_cores(self.root, "Machine", 0, (1 << self.numa_nodes) - 1)
        add_info(whole, {"Architecture": "x86_64", "DMIProductName": self.instance})
        self.places = {-1: whole}
        for node in range(self.numa_nodes):
            self.places[node] = add_cores(whole, "Package", node, 1 << node)
            add_info(self.places[node], PROCESSOR)
            add_cores(self.places[node], "NUMANode", node, 1 << node)
            add_cores(self.places[node], "PU", node, 1 << node)

    def host_bridge(self, node: int, bus_count: int) -> tuple[ET.Element, range]:
        buses = range(self.next_bus, self.next_bus + bus_count)
        self.next_bus = buses.stop
        below = f"0000:[{buses[0]:02x}-{buses[-1]:02x}]"
        return add_object(self.places[node], "Bridge", bridge_type="0-1", bridge_pci=below), buses

    def plug_ports(self, parent: ET.Element, buses: range, parts: list[Part]) -> None:
        for slot, part in enumerate(parts):
            port = add_bridge(parent, part.link, buses[0], slot, buses[slot + 1 : slot + 2])
            add_pci(port, part, buses[slot + 1], 0)
        self.parts += parts

    def plug_root_ports(self, node: int, parts: list[Part]) -> None:
        self.plug_ports(*self.host_bridge(node, 1 + len(parts)), parts)

    def add_switch(
        self, parent: ET.Element, bus: int, slot: int, below: range, link: float = PCIE_3
    ) -> ET.Element:
        port = add_bridge(parent, link, bus, slot, below)
        return add_bridge(port, link, below[0], 0, below[1:])

    def plug_switch(self, node: int, parts: list[Part]) -> None:
        bridge, buses = self.host_bridge(node, 3 + len(parts))
        self.plug_ports(self.add_switch(bridge, buses[0], 0, buses[1:]), buses[2:], parts)

    def plug_two_levels(self, node: int, leaves: list[list[Part]]) -> None:
        bridge, buses = self.host_bridge(node, 3 + sum(2 + len(parts) for parts in leaves))
        top, free = self.add_switch(bridge, buses[0], 0, buses[1:]), buses[3:]
        for slot, parts in enumerate(leaves):
            own, free = free[: 2 + len(parts)], free[2 + len(parts) :]
            self.plug_ports(self.add_switch(top, buses[2], slot, own), own[1:], parts)

    def xml(self, detached: frozenset[str] = frozenset()) -> str:
        """Without the devices at those addresses."""
        root = ET.fromstring(ET.tostring(self.root))
        for parent in list(root.iter()):
            parent[:] = [child for child in parent if child.get("pci_busid") not in detached]
        ET.indent(root)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{ET.tostring(root, "unicode")}\n'


def pair_up(machine: Machine, nics: list[Part], first_card: int) -> list[Part]:
    """Makes each two NICs functions of one card. The hypervisor numbers them in either order."""
    on_bus = []
    for first in range(0, len(nics), 2):
        nics[first].card = nics[first + 1].card = first_card + first
        nics[first + 1].function = 1
        on_bus += machine.rng.sample(nics[first : first + 2], 2)
    return on_bus


def switched(
    machine: Machine, switches: int, gpus: int, rails: int, nic: Part, gbps: int, paired: bool
) -> None:
    for index in range(switches):
        own_gpus = [gpu() for _ in range(gpus)]
        nics = [replace(nic) for _ in range(gpus * rails)]
        on_bus = pair_up(machine, nics, 1 + 8 * index) if paired else nics
        machine.plug_switch(2 * index // switches, [ena(), *on_bus, *own_gpus])
        for first in range(0, len(nics), rails):
            machine.devices.append(Device(nics[first : first + rails], gbps, own_gpus))


def slingshot(machine: Machine) -> None:
    """No GPU shares a bridge with a NIC."""
    for index in range(4):
        machine.devices.append(Device([Part("0200 [17db:0501]", PCIE_4, "hsn")], 200, []))
        machine.plug_root_ports(index % 2, machine.devices[-1].rails)
    for index in range(4):
        machine.plug_root_ports(index % 2, [gpu(PCIE_4)])


def unknown_efa(machine: Machine) -> None:
    switched(machine, 2, gpus=3, rails=3, nic=efa(1, PCIE_3), gbps=300, paired=False)
    machine.needs_nccl_file = True


def two_levels(machine: Machine) -> None:
    """Two GPUs on one switch, and their four RDMA NICs on two others, below a fourth."""
    for node in range(2):
        nics, own = [connectx() for _ in range(4)], [gpu(), gpu()]
        machine.plug_two_levels(node, [nics[:2], nics[2:], own])
        machine.devices += [Device(nics[:2], 504, own), Device(nics[2:], 504, own)]
    machine.needs_nccl_file = True


def listed_part(listed: catalog.InstanceType, name: str) -> Part:
    pci_class, ids, link = listed.parts[name].split()
    prefix = {"nic": "rdmap", "far_nic": "rdmap", "ena": "enp", "connectx": "ibp"}.get(name, "")
    return Part(f"{pci_class} [{ids}]", float(link), prefix)


def plug_listed(
    machine: Machine, listed: catalog.InstanceType, bridge: catalog.HostBridge, parts: list[Part]
) -> None:
    """Puts the parts at the addresses of that bridge's devices."""
    machine.next_bus = bridge.bus
    parent, buses = machine.host_bridge(bridge.numa_node, bridge.devices[-1][0] - bridge.bus + 1)
    if bridge.attachment == "switch":
        link = listed_part(listed, "switch").link
        parent, buses = machine.add_switch(parent, buses[0], 0, buses[1:], link), buses[2:]
    for index, (part, (bus, slot, _)) in enumerate(zip(parts, bridge.devices, strict=True)):
        port = parent
        if bridge.attachment != "bus":
            port = add_bridge(parent, part.link, buses[0], index, range(bus, bus + 1))
        add_pci(port, part, bus, slot)
    machine.parts += parts


def instance_type(listed: catalog.InstanceType, machine: Machine) -> None:
    """The NICs of a host bridge make devices in bus order. A far NIC is in none."""
    rails, gbps = int(listed.machine["rails"]), int(listed.machine["gbps"])
    near: list[Part] = []
    for bridge in listed.host_bridges:
        names = [name for _, _, name in bridge.devices]
        parts = {name: [listed_part(listed, name) for n in names if n == name] for name in names}
        nics = parts.get("nic", [])
        for index, nic in enumerate(nics):
            nic.card = 1 + len(near) + index
        if listed.plugin.get("pairs_share_cards") == "true":
            parts["nic"] = pair_up(machine, nics, 1 + len(near))
        near += nics
        far = parts.get("far_nic", [])
        for nic, partner in zip(far, near[len(near) - len(far) :], strict=True):
            nic.card, nic.function = partner.card, 1
        for first in range(0, len(nics), rails):
            machine.devices.append(Device(nics[first : first + rails], gbps, parts.get("gpu", [])))
        in_bus_order = {name: iter(each) for name, each in parts.items()}
        plug_listed(machine, listed, bridge, [next(in_bus_order[name]) for name in names])
    machine.needs_nccl_file = listed.machine["nccl_file"] != "none"


BUILDERS: dict[str, Callable[[Machine], None]] = {
    **{t.machine["name"]: partial(instance_type, t) for t in catalog.read_types() if t.machine},
    "slingshot": slingshot,
    "unknown-efa": unknown_efa,
    "unknown-rdma": two_levels,
}


def build(name: str, seed: int = 1) -> Machine:
    machine = Machine(name, random.Random(seed))
    BUILDERS[name](machine)
    return machine


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in BUILDERS:
        sys.exit(f"usage: machines.py {'|'.join(BUILDERS)}")
    print(build(sys.argv[1]).xml(), end="")
