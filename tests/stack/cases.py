"""The runs of real NCCL through weft, and what each must show besides correct values."""

from dataclasses import dataclass, field

import evidence
from evidence import Check


@dataclass(frozen=True)
class Machine:
    """What the hosts of a run have, and what weft must make of it."""

    name: str
    protocol: str
    rails: int = 1
    efa_model: str | None = None  # None: tcp on loopback
    gpu_direct: bool = False
    tree: str | None = None  # a whole machine of tests/topo/machines.py, of which ranks use a part


@dataclass(frozen=True)
class Case:
    machine: Machine
    promise: str
    ranks: int
    arguments: str = ""  # for nccl-check
    checks: tuple[Check, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)  # {build} is weft's build directory
    gpus_per_host: int = 1
    oldest_nccl: tuple[int, int] = (0, 0)
    warnings: str | None = None  # a pattern for those that are expected
    libraries: tuple[str, ...] = ()  # directories of the build, for the library path

    @property
    def name(self) -> str:
        return f"{self.machine.name}-{self.promise}"


def lifetime_cases(machine: Machine) -> list[Case]:
    twice = (evidence.communicators(2),)
    return [
        Case(machine, "init", 4, "init"),
        Case(machine, "abort", 3, "-e 1M abort", twice),
        Case(machine, "create-destroy-create", 2, "-e 1M again", twice),
    ]


def tcp_cases(protocol: str) -> list[Case]:
    machine = Machine(f"tcp-{protocol}", protocol)
    return [
        Case(machine, "sweep-2-ranks", 2),
        Case(machine, "sweep-4-ranks", 4, "-e 1M -f 16"),
        out_of_band_case(machine),
        *lifetime_cases(machine),
    ]


def out_of_band_case(machine: Machine) -> Case:
    return Case(
        machine,
        "bootstrap-through-weft",
        3,
        "-e 1M -f 64",
        (evidence.logged("NCCL_OOB_NET_ENABLE set by environment to 1"),),
        {"NCCL_OOB_NET_ENABLE": "1"},
        oldest_nccl=(2, 23),
    )


def flush_case(machine: Machine) -> Case:
    """Eager sends reach the GPU by reads too. Without them, every read is a flush."""
    return Case(
        machine,
        "flushes",
        2,
        "-b 4M -e 4M",
        (evidence.flushed_on_every_rail,),
        {"WEFT_EAGER_MAX": "0"},
    )


def one_sided_case(machine: Machine, name: str, setting: str, operations: str) -> Case:
    return Case(
        machine,
        f"one-sided-{name}",
        2,
        f"-f 16 -s {setting} -o {operations}",
        (evidence.logged("which makes some collectives hang"),),
        oldest_nccl=(2, 24),
    )


WROTE_TO_GPU = (evidence.wrote_on_every_rail, evidence.flushed_on_every_rail, evidence.reordered)


def write_cases(machine: Machine) -> list[Case]:
    return [
        Case(machine, "sweep-3-ranks", 3, "-f 8", (*WROTE_TO_GPU, evidence.used_protocol("LL"))),
        flush_case(machine),
        Case(
            machine,
            "registered-buffers",
            3,
            "-r -f 16",
            (*WROTE_TO_GPU, evidence.logged("NET register userbuff")),
            oldest_nccl=(2, 26),
        ),
        Case(
            machine,
            "grouped-receives",
            4,
            "-f 16",
            (*WROTE_TO_GPU, evidence.shared_a_nic),
            gpus_per_host=2,
        ),
        *lifetime_cases(machine),
    ]


def p5_cases() -> list[Case]:
    p5 = Machine("p5", "write", 4, "p5", gpu_direct=True)
    forced = [
        Case(
            p5,
            f"only-{name}",
            3,
            "-e 1M -f 16",
            (evidence.only_protocol(name),),
            {"NCCL_PROTO": name},
        )
        for name in evidence.NCCL_PROTOCOLS
    ]
    return [
        Case(p5, "sweep-to-64M", 2, "-e 64M", WROTE_TO_GPU),
        *write_cases(p5),
        *forced,
        out_of_band_case(p5),
        one_sided_case(p5, "algorithm", "NCCL_ALGO=allreduce:tree", "broadcast"),
        one_sided_case(p5, "chunk-size", "NCCL_P2P_NET_CHUNKSIZE=65536", "broadcast"),
        one_sided_case(p5, "p5en", "WEFT_INSTANCE=p5en.48xlarge", "allreduce-int,sendrecv"),
    ]


def p4d_cases(libfabric_has_cuda: bool) -> list[Case]:
    p4d = Machine("p4d", "tagged", 1, "p4d", gpu_direct=libfabric_has_cuda)
    simple = (evidence.only_protocol("Simple"),)
    return [
        Case(p4d, "sweep-2-ranks-on-simple", 2, checks=simple),
        Case(p4d, "sweep-4-ranks-on-simple", 4, "-e 1M -f 16", simple),
        *([flush_case(p4d)] if libfabric_has_cuda else []),
        *lifetime_cases(p4d),
    ]


def all_cases(libfabric_has_cuda: bool) -> list[Case]:
    return [
        *tcp_cases("write"),
        *tcp_cases("tagged"),
        *p5_cases(),
        *write_cases(Machine("p5en", "write", 2, "p5en", gpu_direct=True)),
        *p4d_cases(libfabric_has_cuda),
    ]
