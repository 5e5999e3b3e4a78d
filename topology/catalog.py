"""Reads the files of topology/instances, for the tests and the manual. README.md has the format."""

import configparser
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


@dataclass(frozen=True)
class HostBridge:
    bus: int
    numa_node: int  # -1 if the machine does not say
    attachment: str  # bus, ports or switch
    devices: list[tuple[int, int, str]]  # bus, slot and the name of the part, in bus order


@dataclass(frozen=True)
class InstanceType:
    """One file. A section that it lacks is empty."""

    plugin: dict[str, str]
    machine: dict[str, str]
    parts: dict[str, str]
    host_bridges: list[HostBridge]


def parse_host_bridge(bus: str, line: str) -> HostBridge:
    node, attachment, *lists = line.split()
    devices = []
    for each in lists:
        part, addresses = each.split("@")
        for address in addresses.split(","):
            device_bus, _, slot = address.partition(":")
            devices.append((int(device_bus, 16), int(slot or "0", 16), part))
    return HostBridge(int(bus, 16), -1 if node == "-" else int(node), attachment, sorted(devices))


def read_type(path: Path) -> InstanceType:
    file = configparser.ConfigParser(interpolation=None)
    file.read_string(path.read_text("utf-8"), str(path))
    plugin, machine, parts, pci = (
        dict(file[name]) if name in file else {} for name in ("plugin", "machine", "parts", "pci")
    )
    if "layout_of" in machine:
        twin = read_type(path.with_stem(machine["layout_of"]))
        return InstanceType(plugin, machine, twin.parts, twin.host_bridges)
    return InstanceType(plugin, machine, parts, [parse_host_bridge(*each) for each in pci.items()])


def read_types() -> list[InstanceType]:
    return [read_type(path) for path in sorted(FOLDER.glob("instances/*.ini"))]


def tuned_names() -> list[str]:
    """The instance types for which aws.tuner has tables."""
    lines = (FOLDER / "aws.tuner").read_text("utf-8").splitlines()
    return [name for line in lines if line.startswith("instances ") for name in line.split()[1:]]
