"""The builds, the rigs and the releases of NCCL, as fixtures."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import processes
from harness.once import once
from harness.provide import build_directory, provide


def pytest_addoption(parser):
    add = parser.getgroup("weft").addoption
    add("--build", type=Path, metavar="DIR", help="test this build of weft in place of build/main")
    add("--seed", type=int, default=7, help="of the software EFA's reordering under real NCCL")
    add(
        "--cuda-libfabric",
        type=Path,
        metavar="DIR",
        help="run real NCCL on the libfabric in DIR, which was built with CUDA",
    )


def pytest_configure(config):
    if config.option.seed < 1:
        raise pytest.UsageError("--seed must be positive; 0 would turn reordering off")
    if config.option.build and not (config.option.build / "libnccl-net-weft.so").exists():
        raise pytest.UsageError(f"run `make check TESTS=` in {config.option.build} first")


@pytest.fixture
def build(pytestconfig):
    """The directory of the main build, with its test programs."""
    return build_directory(pytestconfig)


@pytest.fixture
def softefa():
    """The directory of the software EFA device."""
    return Path(provide("rig", "softefa"))


@pytest.fixture
def cpunccl():
    """The directory of the CPU stand-in for CUDA."""
    return Path(provide("rig", "cpunccl"))


@dataclass(frozen=True)
class Nccl:
    rig: Path
    libraries: str  # the directory that selects this release; empty for the machine's
    release: tuple[int, int]
    checker: str = "nccl-check"

    @property
    def check_command(self):
        return [str(self.rig / "with-cpucuda"), str(self.rig / self.checker)]


@pytest.fixture
def nccl(request, cpunccl):
    """Real NCCL on the CPU stand-in: the machine's, or the release given as the parameter."""
    wanted = getattr(request, "param", None)
    libraries = provide("nccl-release", wanted) if wanted else ""
    command = [cpunccl / "with-cpucuda", cpunccl / "nccl-check", "-V"]
    env = processes.environment(libraries)
    output = once(("version", wanted), lambda: processes.succeed(*command, env=env))
    version = re.search(r"NCCL ((\d+)\.(\d+)\.\d+)", output)
    assert version and wanted in (None, version[1]), f"another NCCL was loaded: {output}"
    return Nccl(cpunccl, libraries, (int(version[2]), int(version[3])))


@dataclass(frozen=True)
class Testbed:
    """Where a test runs the weft command."""

    __test__ = False

    build: Path
    libfabric: str  # its directory; empty for the one that weft was linked to
    softefa: Path | None = None

    @property
    def weft(self):
        rig = [str(self.softefa / "softefa-run")] if self.softefa else []
        return [*rig, str(self.build / "weft")]


TESTBEDS = {
    "on_tcp": [
        pytest.param("tcp"),
        pytest.param("system", marks=[pytest.mark.suite("check"), pytest.mark.repeat("", keep=0)]),
    ],
    "on_efa": [pytest.param("efa")],
    "with_hwloc_plugins": [pytest.param("hwloc", marks=pytest.mark.suite("hwloc"))],
}


def pytest_generate_tests(metafunc):
    if "testbed" in metafunc.fixturenames:
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        beds = [bed for mark in TESTBEDS if mark in marks for bed in TESTBEDS[mark]]
        metafunc.parametrize("testbed", beds, indirect=True)


@pytest.fixture
def testbed(request):
    """One for each of the test's marks `on_tcp`, `on_efa` and `with_hwloc_plugins`."""
    if request.param == "system":
        return Testbed(build_directory(request.config, "system"), "")
    build = request.getfixturevalue("build")
    if request.param == "efa":
        return Testbed(build, provide("libfabric", "new"), request.getfixturevalue("softefa"))
    if request.param == "hwloc":
        provide("packages", "libhwloc-plugins")
    return Testbed(build, provide("libfabric", "best"))
