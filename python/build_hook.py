"""Has hatchling fill the wheel from `configure` and `make`.

CONFIGURE_FLAGS in the environment goes to configure.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "weft_nccl"
PREREQUISITES = """\
These commands install all that the build needs.
  Debian, Ubuntu:
    sudo apt-get install autoconf automake gcc libc6-dev libevent-dev libhwloc-dev \
libjson-c-dev make
  Amazon Linux, RHEL, Fedora:
    sudo dnf install autoconf automake gcc hwloc-devel json-c-devel libevent-devel make
libfabric's headers come with AWS's EFA installer, or in libfabric-dev or libfabric-devel.
To name other directories, set CONFIGURE_FLAGS, for example to --with-libfabric=DIR."""


def give_up(cause: str) -> NoReturn:
    """SystemExit prints no traceback, so the cause is the last thing that pip shows."""
    raise SystemExit(f"\nweft cannot be built: {cause}\n{PREREQUISITES}")


def need_programs(*names: str) -> None:
    if missing := [name for name in names if not shutil.which(name)]:
        give_up(f"this machine lacks {', '.join(missing)}.")


def end_of_log(directory: Path) -> str:
    """configure refers to its log, which will be gone by the time that anyone reads that."""
    log = directory / "config.log"
    if not log.exists() or (directory / "Makefile").exists():
        return ""
    lines = log.read_text(errors="replace").splitlines()
    errors = [f"  {line}\n" for line in lines if "error:" in line or "cannot find" in line]
    return "The last errors in config.log:\n" + "".join(errors[-4:])


def run(directory: Path, *command: str) -> None:
    result = subprocess.run(command, cwd=directory, stderr=subprocess.PIPE, errors="replace")
    if result.returncode:
        give_up(f"{Path(command[0]).name} failed.\n{result.stderr}{end_of_log(directory)}")


def generate_configure(source: Path) -> None:
    need_programs("autoconf", "automake")
    run(source, "./autogen.sh")


def cuda_options() -> list[str]:
    """Without build isolation NVIDIA's wheel may be absent. configure finds cuda.h or stops."""
    try:
        headers = metadata.distribution("nvidia-cuda-runtime")
    except metadata.PackageNotFoundError:
        return []
    return [f"--with-cuda={headers.locate_file('nvidia/cu13')}"]


def configure_options(source: Path) -> list[str]:
    options = [f"--prefix=/{PACKAGE}", f"--libdir=/{PACKAGE}/lib", "--disable-dependency-tracking"]
    # Some installers unpack an sdist without its times, and make would then ask for automake.
    if (source / "PKG-INFO").exists():
        options.append("--disable-maintainer-mode")
    options += [f"CFLAGS={os.environ.get('CFLAGS', '-O2')}", *cuda_options()]
    return options + shlex.split(os.environ.get("CONFIGURE_FLAGS", ""))


def build(source: Path, directory: Path) -> Path:
    """Returns the directory that holds bin and lib."""
    need_programs("make")
    if not (source / "configure").exists():
        generate_configure(source)
    # The link keeps the source's path out of the binaries, and any space in it away from make.
    (directory / "source").symlink_to(source)
    run(directory, "source/configure", *configure_options(source))
    make = ["make", f"-j{len(os.sched_getaffinity(0))}", f"DESTDIR={directory}"]
    # A wheel moves to other machines, so it must not look for libraries where this one has them.
    run(directory, *make, "FABRIC_RUNPATH=", "HWLOC_RUNPATH=", "install-exec")
    return directory / PACKAGE


class AutotoolsHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            generate_configure(Path(self.root))
            return
        if version == "editable":
            raise SystemExit("weft is compiled, so it cannot be editable. Install it without -e.")
        # Removed when this process ends, which is after the wheel is written.
        self.scratch = tempfile.TemporaryDirectory(prefix="weft-")
        installed = build(Path(self.root), Path(self.scratch.name))
        build_data["force_include"][str(installed)] = PACKAGE
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
