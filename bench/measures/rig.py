"""The plugins that are measured, and the machines that they run on."""

import argparse
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# The caller's settings must not change what is measured.
SETTINGS = ("NCCL_", "WEFT_", "OFI_NCCL_", "FI_", "SOFTEFA_", "SOFTCUDA_", "SOFTGDR_", "CPUCUDA_")
HARMLESS_SETTINGS = ("FI_LOG_LEVEL", "SOFTEFA_TMPDIR", "SOFTEFA_VERBOSE")


class MeasurementError(Exception):
    """The text says what failed, and is meant for the user."""


@dataclass(frozen=True)
class Plugin:
    name: str
    file: Path
    eager_off: Mapping[str, str] = field(default_factory=dict, compare=False)
    tagged: Mapping[str, str] = field(default_factory=dict, compare=False)


def peer_plugin(file: Path) -> Plugin:
    """With the settings of aws-ofi-nccl, which by default leaves loopback out."""
    tagged = {"OFI_NCCL_PROTOCOL": "SENDRECV", "OFI_NCCL_EXCLUDE_TCP_IF": "docker0"}
    return Plugin("peer", file, {"OFI_NCCL_EAGER_MAX_SIZE": "-1"}, tagged)


SIGNAL_WAYS = ("dmabuf", "gdrcopy", "loopback")


def signal_settings(way: str) -> dict[str, str]:
    """The machine offers every way to publish a signal. The peer always takes GDRCopy."""
    # The peer registers a GPU pointer, for which only a libfabric with CUDA makes a dma-buf.
    machine = {"SOFTCUDA_VERSION": "13030", "SOFTEFA_GDRCOPY": "1", "SOFTEFA_PEERMEM": "1"}
    return machine | {"WEFT_SIGNALS": way}


@dataclass(frozen=True)
class Machine:
    """A p5en with one GPU on the software EFA device, or with no rails, tcp on loopback."""

    rails: int = 1
    delay_us: int = 0
    eager: bool = True
    spins: bool = False  # An empty poll keeps the core.
    failover: bool = False
    signals: str | None = None  # how weft publishes them, in a run of one-sided operations

    def settings(self, plugin: Plugin) -> dict[str, str]:
        if not self.rails:
            return {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", **plugin.tagged}
        return {
            "FI_PROVIDER": "efa",
            "SOFTEFA_MODEL": "p5en",
            "SOFTEFA_NICS": str(self.rails),
            "SOFTEFA_DELAY_US": str(self.delay_us),
            "SOFTEFA_YIELD": str(int(not self.spins)),
            **({} if self.eager else plugin.eager_off),
            **({"WEFT_FAILOVER": "1"} if self.failover else {}),
            **(signal_settings(self.signals) if self.signals else {}),
        }


TCP = Machine(rails=0)


@dataclass(frozen=True)
class Rig:
    build: Path
    softefa: Path
    libfabric_has_cuda: bool

    @property
    def weft(self) -> Plugin:
        file = (self.build / "libnccl-net-weft.so").resolve()
        return Plugin("weft", file, {"WEFT_EAGER_MAX": "0"}, {"WEFT_PROTOCOL": "tagged"})

    @property
    def floor(self) -> Plugin:
        return Plugin("floor", self.build / "bench/floor/libfloor.so")

    @property
    def driver(self) -> Path:
        return self.build / "bench/driver/lockstep"

    def run(
        self,
        machine: Machine,
        settings: Mapping[str, str],
        command: Sequence[str | Path],
        libraries: Sequence[Path] = (),
    ) -> str:
        """Returns the command's output. `libraries` are directories to search first."""
        words = [str(word) for word in command]
        if machine.rails:
            words.insert(0, str(self.softefa / "softefa-run"))
            settings = {"SOFTEFA_HMEM": str(int(not self.libfabric_has_cuda)), **settings}
        else:
            # A plugin that was built for CUDA may not start without a driver.
            libraries = (*libraries, self.softefa / "cuda")
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(SETTINGS) or name in HARMLESS_SETTINGS
        }
        inherited["LD_LIBRARY_PATH"] = ":".join(
            filter(None, [*map(str, libraries), os.environ.get("LD_LIBRARY_PATH")])
        )
        result = subprocess.run(
            words,
            env={**inherited, **settings},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )
        if result.returncode:
            rerun = shlex.join(["env", *(f"{k}={v}" for k, v in settings.items()), *words])
            last_lines = (result.stdout + result.stderr).splitlines()[-20:]
            raise MeasurementError("\n".join([f"this failed: {rerun}", *last_lines]))
        return result.stdout


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def add_directory(
    parser: argparse.ArgumentParser, option: str, *names: str, required: bool = True
) -> None:
    def directory(text: str) -> Path:
        for name in names:
            if not (Path(text) / name).exists():
                raise argparse.ArgumentTypeError(f"{text} has no {name}; build it first")
        return Path(text).resolve()

    holds = f"the directory that holds {' and '.join(names)}"
    parser.add_argument(option, type=directory, required=required, metavar="DIR", help=holds)


def add_rig_options(parser: argparse.ArgumentParser, *programs: str) -> None:
    add_directory(parser, "--build", "libnccl-net-weft.so", "bench/driver/lockstep", *programs)
    add_directory(parser, "--softefa", "softefa-run")
    parser.add_argument(
        "--libfabric-has-cuda",
        action="store_true",
        help="use libfabric's own support for GPU memory, not the rig's",
    )


def rig_of(options: argparse.Namespace) -> Rig:
    return Rig(options.build, options.softefa, options.libfabric_has_cuda)
