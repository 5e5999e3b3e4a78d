"""What real NCCL makes of whole machines, by its logs and its dumps of topology and graphs."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator

import evidence
from cases import Case, Machine
from evidence import Check, Evidence

# NCCL's search tries only certain speeds: 48 GB/s for 400 Gb/s, 12 for 100 and 90 for 800.
LEAST_SHARE = 0.9
# Smaller buffers only save time.
QUICK = {"NCCL_BUFFSIZE": "131072", "NCCL_P2P_NET_CHUNKSIZE": "16384"}


def parse(dump: str) -> ET.Element:
    return ET.fromstring(dump or "<missing/>")


def near_devices(found: Evidence) -> dict[int, dict[int, int]]:
    """For each GPU of the first host: the devices on its switch, with their Mbit/s."""
    return {
        int(gpu.attrib["dev"]): {
            int(net.attrib["dev"]): int(net.attrib["speed"])
            for net in switch.findall("pci/nic/net")
        }
        for switch in parse(found.topology).iter("pci")
        for gpu in switch.findall("pci/gpu")
    }


def ring_bandwidths(found: Evidence) -> dict[int, float]:
    """The GB/s that the rings bring in through each device."""
    totals: dict[int, float] = {}
    for rings in parse(found.graphs).findall("graph[@id='0']"):
        for channel in rings:
            device = int(channel[0].attrib["dev"], 16)
            totals[device] = totals.get(device, 0) + float(rings.attrib["speedinter"])
    return totals


def gpus_sit_beside(gpus: int, devices: int, gbps: int) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        speeds = [list(near.values()) for near in near_devices(found).values()]
        if speeds != [[gbps * 1000] * devices] * gpus:
            yield f"{gpus} GPUs should each see {devices} of {gbps} Gb/s, but see {speeds}"

    return check


def rings_fill(devices: int, gbps: int) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        totals = ring_bandwidths(found)
        if len(totals) != devices or min(totals.values()) < LEAST_SHARE * gbps / 8:
            yield f"the rings should fill {devices} devices of {gbps} Gb/s, but take {totals} GB/s"

    return check


def rings_take_at_most(gigabytes: float) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        totals = ring_bandwidths(found)
        if not totals or max(totals.values()) > gigabytes:
            yield f"the rings should take at most {gigabytes} GB/s of a device, not {totals}"

    return check


def gpus_use_their_own_devices(found: Evidence) -> Iterator[str]:
    """A ring may also leave over NVLink and another GPU's device. The route names that GPU."""
    near = near_devices(found)
    for gpu in near:
        routes = set(re.findall(r"via NET/weft/(\d+)(?:\((\d+)\))?", found.logs[gpu]))
        if all(relay for _, relay in routes):
            yield f"GPU {gpu} used no device itself"
        for device, relay in routes:
            if int(device) not in near[int(relay or gpu)]:
                yield f"GPU {relay or gpu} used device {device}, which is not beside it"


def ranks_list_the_same_devices(found: Evidence) -> Iterator[str]:
    lists = {tuple(re.findall(r"NET/weft: device \d+ .*", log)) for log in found.logs}
    if len(lists) != 1:
        yield f"the ranks list different devices: {lists}"


def gpus_are_on_numa_node(node: str) -> Check:
    def check(found: Evidence) -> Iterator[str]:
        cpus = parse(found.topology).findall("cpu/pci/gpu/../..")
        if (seen := [cpu.get("numaid") for cpu in cpus]) != [node]:
            yield f"the GPUs should be on NUMA node {node}, not on {seen}"

    return check


def machine(tree: str, rails: int, protocol: str = "write", gpu_direct: bool = True) -> Machine:
    return Machine(tree, protocol, rails, efa_model=tree, gpu_direct=gpu_direct, tree=tree)


def run(host: Machine, promise: str, gpus: int, checks: list[Check], **settings: str) -> Case:
    checks = [ranks_list_the_same_devices, *checks]
    return Case(host, promise, 2 * gpus, "-e 8 init", tuple(checks), QUICK | settings, gpus)


def full_speed(
    host: Machine, gpus: int, gbps: int, *, beside: int = 1, sharing: int = 1, **settings: str
) -> Case:
    """Each GPU is `beside` so many devices, and so many GPUs are `sharing` each of them."""
    checks = [gpus_sit_beside(gpus, beside, gbps)]
    if host.gpu_direct:
        checks += [rings_fill(gpus // sharing, gbps), gpus_use_their_own_devices]
    return run(host, f"{gpus}-gpus-at-full-speed", gpus, checks, **settings)


P5, P5EN = machine("p5.48xlarge", 4), machine("p5en.48xlarge", 2)


def topology_cases(libfabric_has_cuda: bool) -> list[Case]:
    p4d = machine("p4d.24xlarge", 1, "tagged", libfabric_has_cuda)
    g5 = machine("g5.48xlarge", 1, "tagged", gpu_direct=False)
    return [
        full_speed(P5, 2, 400),
        full_speed(P5EN, 2, 400, beside=2),
        full_speed(p4d, 2, 100, sharing=2),
        run(g5, "gpu-gets-its-numa-node", 1, [gpus_are_on_numa_node("0")]),
        # A file that corrects nothing. This also shows that weft's makes the difference.
        run(
            machine("p5e.48xlarge", 4),
            "users-file-wins",
            1,
            [rings_take_at_most(12), evidence.logged("NCCL reads the topology in /dev/null")],
            NCCL_TOPO_FILE="/dev/null",
        ),
        run(
            machine("p5e.48xlarge", 4),
            "file-of-a-dead-ancestor-is-replaced",
            1,
            [rings_fill(1, 400)],
            NCCL_TOPO_FILE="/proc/0/fd/././9",
        ),
    ]


def whole_machine_cases(libfabric_has_cuda: bool) -> list[Case]:
    p4d = machine("p4d.24xlarge", 1, "tagged", libfabric_has_cuda)
    return [
        full_speed(p4d, 8, 100, sharing=2),
        full_speed(P5, 8, 400, CPUCUDA_SM="90"),
        full_speed(P5EN, 8, 400, beside=2, CPUCUDA_SM="90"),
        full_speed(machine("p6-b200.48xlarge", 1), 8, 400, beside=2, CPUCUDA_SM="100"),
        full_speed(machine("p6-b300.48xlarge", 2), 8, 800, CPUCUDA_SM="100"),
        full_speed(machine("p6e-gb200.36xlarge", 2), 4, 400, CPUCUDA_SM="100"),
    ]
