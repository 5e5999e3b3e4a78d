"""machines.py NAME: prints a made-up machine of that type, as hwloc XML.

Each builder also says which devices weft must make of it, from what is known of the real machine.
"""

import random
import sys
import xml.etree.ElementTree as ET
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

# GB/s on 16 lanes, as hwloc reports them.
PCIE_3, PCIE_4, PCIE_5, PCIE_6 = 15.753846, 31.507692, 63.015385, 126.030769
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

    def plug_flat(self, node: int, parts: list[Part]) -> None:
        bridge, buses = self.host_bridge(node, 1)
        for slot, part in enumerate(parts):
            add_pci(bridge, part, buses[0], slot)
        self.parts += parts

    def plug_ports(self, parent: ET.Element, buses: range, parts: list[Part]) -> None:
        for slot, part in enumerate(parts):
            port = add_bridge(parent, part.link, buses[0], slot, buses[slot + 1 : slot + 2])
            add_pci(port, part, buses[slot + 1], 0)
        self.parts += parts

    def plug_root_ports(self, node: int, parts: list[Part]) -> None:
        self.plug_ports(*self.host_bridge(node, 1 + len(parts)), parts)

    def add_switch(self, parent: ET.Element, bus: int, slot: int, below: range) -> ET.Element:
        port = add_bridge(parent, PCIE_3, bus, slot, below)
        return add_bridge(port, PCIE_3, below[0], 0, below[1:])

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


def switched(
    machine: Machine, switches: int, gpus: int, rails: int, nic: Part, gbps: int, paired: bool
) -> None:
    """Where two functions share a card, the hypervisor numbers them in either order."""
    for index in range(switches):
        own_gpus = [gpu(PCIE_6 if gbps > 400 else PCIE_5) for _ in range(gpus)]
        nics = [replace(nic) for _ in range(gpus * rails)]
        on_bus = list(nics)
        for first in range(0, len(nics) if paired else 0, 2):
            nics[first].card = nics[first + 1].card = 1 + 8 * index + first
            nics[first + 1].function = 1
            on_bus[first : first + 2] = machine.rng.sample(nics[first : first + 2], 2)
        machine.plug_switch(2 * index // switches, [ena(), *on_bus, *own_gpus])
        for first in range(0, len(nics), rails):
            machine.devices.append(Device(nics[first : first + rails], gbps, own_gpus))


def p6(machine: Machine, switches: int, gpus: int, rails: int) -> None:
    switched(machine, switches, gpus, rails, efa(3, PCIE_5), 400 * rails, paired=False)
    machine.plug_root_ports(1, [connectx(), connectx()])


def gb200(machine: Machine) -> None:
    """Each card has one function on a GPU's switch, and another that goes through the CPU."""
    for index in range(4):
        near = [replace(efa(3, PCIE_5), card=1 + 2 * index + i) for i in range(2)]
        own = [gpu()]
        machine.plug_switch(index // 2, near + own)
        machine.plug_switch(index // 2, [replace(nic, link=PCIE_4, function=1) for nic in near])
        machine.devices.append(Device(near, 400, own))


def flat(machine: Machine, nodes: list[int], gpus: int, generation: int = 0) -> None:
    for node in nodes:
        nic, own = efa(generation), [gpu(PCIE_4) for _ in range(gpus)]
        machine.plug_flat(node, [ena(), nic, *own])
        machine.devices.append(Device([nic], 100, own))


def apart(machine: Machine, nics: int, nic: Part, gbps: int, gpus: int) -> None:
    """No GPU shares a bridge with a NIC."""
    for index in range(nics):
        machine.devices.append(Device([replace(nic)], gbps, []))
        machine.plug_root_ports(index % machine.numa_nodes, machine.devices[-1].rails)
    for index in range(gpus):
        machine.plug_root_ports(index % machine.numa_nodes, [gpu(PCIE_4)])


def two_levels(machine: Machine) -> None:
    """Two GPUs on one switch, and their four RDMA NICs on two others, below a fourth."""
    for node in range(2):
        nics, own = [connectx() for _ in range(4)], [gpu(), gpu()]
        machine.plug_two_levels(node, [nics[:2], nics[2:], own])
        machine.devices += [Device(nics[:2], 504, own), Device(nics[2:], 504, own)]


P4D = partial(flat, nodes=[0, 0, 1, 1], gpus=2)
P5 = partial(switched, switches=8, gpus=1, rails=4, nic=efa(1, PCIE_3), gbps=400, paired=True)
CASSINI = Part("0200 [17db:0501]", PCIE_4, "hsn")

BUILDERS: dict[str, Callable[[Machine], None]] = {
    "p3dn.24xlarge": partial(flat, nodes=[-1], gpus=8),
    "p4d.24xlarge": P4D,
    "p4de.24xlarge": P4D,
    "p5.4xlarge": partial(flat, nodes=[0], gpus=1, generation=1),
    "p5.48xlarge": P5,
    "p5e.48xlarge": P5,
    "p5en.48xlarge": partial(P5, switches=4, gpus=2, rails=2, nic=efa(2, PCIE_4)),
    "p6-b200.48xlarge": partial(p6, switches=4, gpus=2, rails=1),
    "p6-b300.48xlarge": partial(p6, switches=8, gpus=1, rails=2),
    "p6e-gb200.36xlarge": gb200,
    "g5.48xlarge": partial(flat, nodes=[-1], gpus=8),
    "g6.48xlarge": partial(apart, nics=1, nic=efa(1), gbps=100, gpus=8),
    "g6e.48xlarge": partial(apart, nics=4, nic=efa(1), gbps=100, gpus=8),
    "g7e.48xlarge": partial(P5, switches=4, gpus=2, rails=1, nic=efa(3, PCIE_5), paired=False),
    "slingshot": partial(apart, nics=4, nic=CASSINI, gbps=200, gpus=4),
    "unknown-efa": partial(P5, switches=2, gpus=3, rails=3, gbps=300, paired=False),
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
