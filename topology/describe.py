#!/usr/bin/env python3
"""Prints the sections [parts] and [pci] of an instance type's file, from a capture of a machine.

Make the capture there with `lstopo --whole-io FILE.xml`. Only GPUs and NICs are described.
"""

import argparse
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

# A part's name by how its PCI class and ids start.
PARTS = {
    "0302": "gpu",
    "0200 1d0f:efa": "nic",
    "0200 1d0f:ec20": "ena",
    "0207 15b3": "connectx",
}
# By the number of bridges between a device and its host bridge.
ATTACHMENTS = {0: "bus", 1: "ports", 3: "switch"}


def identity(device: ET.Element) -> str:
    """Its class, its ids and the GB/s of its link."""
    pci_class, ids = device.attrib["pci_type"].split()[:2]
    return f"{pci_class} {ids.strip('[]')} {float(device.get('pci_link_speed', 0))}"


def host_bridges(parent: ET.Element) -> Iterator[tuple[str, ET.Element]]:
    """Each with its NUMA node, or with - if it is not local to exactly one."""
    nodes = parent.findall(".//object[@type='NUMANode']")
    for child in parent.findall("object"):
        if child.get("bridge_type") == "0-1":
            yield nodes[0].attrib["os_index"] if len(nodes) == 1 else "-", child
        else:
            yield from host_bridges(child)


def devices(
    parent: ET.Element, above: tuple[ET.Element, ...] = ()
) -> Iterator[tuple[str, ET.Element, tuple[ET.Element, ...]]]:
    """The GPUs and NICs below a bridge: each with its part's name and the bridges in between."""
    for child in parent.findall("object"):
        if child.get("type") == "Bridge":
            yield from devices(child, (*above, child))
        elif child.get("type") == "PCIDev":
            names = (name for start, name in PARTS.items() if identity(child).startswith(start))
            yield from ((name, child, above) for name in names)


def short_address(device: ET.Element) -> str:
    address = device.attrib["pci_busid"]
    if not address.startswith("0000:") or not address.endswith(".0"):
        raise ValueError(f"{address} is not function 0 in PCI domain 0")
    return address[len("0000:") : -len(".0")].removesuffix(":00")


def bridge_line(node: str, bridge: ET.Element, parts: dict[str, str]) -> str:
    """Adds the parts that it meets. The line is empty if there is no GPU and no NIC."""
    bus, found = bridge.attrib["bridge_pci"].partition("[")[2][:2], list(devices(bridge))
    if not found:
        return ""
    depths = {len(above) for _, _, above in found}
    attachment = ATTACHMENTS.get(depths.pop())
    switches = {above[1] for _, _, above in found if len(above) > 1}
    if not attachment or depths or len(switches) > 1:
        raise ValueError(f"host bridge {bus} has more than one bus, row of ports or switch")
    for switch in switches:
        parts.setdefault("switch", identity(switch))
    places: dict[str, list[str]] = {}
    for name, device, _ in found:
        parts.setdefault(name, identity(device))
        places.setdefault(name, []).append(short_address(device))
    lists = "  ".join(f"{name}@{','.join(addresses)}" for name, addresses in places.items())
    return f"{bus} = {node}  {attachment}  {lists}\n"


def describe(capture: str | bytes) -> str:
    parts: dict[str, str] = {}
    lines = sorted(bridge_line(*each, parts) for each in host_bridges(ET.fromstring(capture)))
    if not parts:
        raise ValueError("it holds no GPU and no NIC")
    kinds = "".join(f"{name} = {parts[name]}\n" for name in sorted(parts))
    return f"[parts]\n{kinds}\n[pci]\n{''.join(lines)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path, help="hwloc's XML")
    path = parser.parse_args().capture
    try:
        print(describe(path.read_bytes()), end="")
    except KeyError as error:
        parser.exit(1, f"cannot describe {path}: an object lacks the attribute {error}\n")
    except (OSError, ValueError, ET.ParseError) as error:
        parser.exit(1, f"cannot describe {path}: {error}\n")


if __name__ == "__main__":
    main()
