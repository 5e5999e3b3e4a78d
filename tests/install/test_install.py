"""Installs weft in each way, outside the checkout, and uses that copy."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.processes import ON_LOOPBACK, SOFTWARE_P5, SOURCE, environment, run, succeed
from harness.provide import provide

SHARED_FILES = (
    "man/man1/weft.1*",
    "bash-completion/completions/weft.bash",
    "doc/weft/docs/install.md",
    "doc/weft/examples/slurm.sh",
)


@dataclass
class Outside:
    root: Path
    build: Path
    softefa: Path
    cpunccl: Path

    @property
    def source(self):
        return self.root / "source"

    def all_reduce(self, *launcher, env):
        """Fails unless NCCL made all its connections through weft."""
        script = 'source "$0" && all_reduce_through_weft "$@"'
        route = ["bash", "-c", script, SOURCE / "scripts/lib/route.sh"]
        program = [self.build / "tests/gpu/all-reduce", "-m", "1"]
        return run(*route, self.root / "nccl", provide("nccl"), *launcher, *program, env=env)

    def all_reduce_from(self, libdir):
        """On the software EFA, with no other copy of weft in the loader's reach."""
        env = environment(libdir, provide("libfabric", "new")) | SOFTWARE_P5
        return self.all_reduce(self.softefa / "softefa-run", self.cpunccl / "with-cpucuda", env=env)

    def check_works(self, prefix, libdir):
        for pattern in SHARED_FILES:
            assert list(prefix.glob(f"share/{pattern}")), pattern
        alias = libdir / "nccl-net-weft/libnccl-net.so"
        files = [prefix / "bin/weft", alias, *libdir.glob("libnccl-net*.so")]
        dynamic = succeed("readelf", "--dynamic", *files)
        assert str(self.build) not in dynamic and str(self.source) not in dynamic
        assert self.all_reduce_from(libdir).returncode == 0

    def unpack_tarball(self):
        """Into `source`. Returns the tarball."""
        dist = self.root / "dist"
        dist.mkdir()
        self.source.mkdir()
        libfabric = provide("libfabric", "headers") or "yes"
        succeed(SOURCE / "configure", "--without-cuda", f"--with-libfabric={libfabric}", cwd=dist)
        succeed("make", "dist", cwd=dist)
        (tarball,) = dist.glob("weft-*.tar.gz")
        succeed("tar", "-xf", tarball, "-C", self.source, "--strip-components=1")
        return tarball

    def check_source_installs(self, prefix):
        """As docs/install.md says. The source is gone before the copy is used."""
        options = provide("configure-options").split()
        build = self.source / "build/release"
        build.mkdir(parents=True)
        succeed("../../configure", f"--prefix={prefix}", *options, cwd=build)
        succeed("make", "-j", os.environ["JOBS"], cwd=build)
        succeed("make", "install", cwd=build)
        shutil.rmtree(self.source)
        self.check_works(prefix, prefix / "lib")
        perf = [prefix / "bin/weft", "perf", "--json", "--sizes", "8", "--iterations", "9"]
        report = succeed(*perf, env=environment() | ON_LOOPBACK)
        assert json.dumps(str(prefix / "lib/libnccl-net-weft.so")) in report


@pytest.fixture
def outside(tmp_path, build, softefa, cpunccl):
    return Outside(tmp_path, build, softefa, cpunccl)


@pytest.fixture
def stage(outside):
    stage = outside.root / "a stage"
    succeed("make", "-C", outside.build, "install", f"DESTDIR={stage}")
    return stage


@pytest.mark.suite("destdir")
def test_staged_copy_works_and_uninstall_leaves_nothing(outside, stage):
    outside.check_works(stage / "usr/local", stage / "usr/local/lib")
    succeed("make", "-C", outside.build, "uninstall", f"DESTDIR={stage}")
    assert not [path for path in stage.rglob("*") if not path.is_dir()]
    # Without this failure, the run before could have used another copy.
    assert outside.all_reduce_from(stage / "usr/local/lib").returncode
    succeed("grep", "-r", "Failed to initialize any NET", outside.root / "nccl")


@pytest.mark.suite("destdir")
def test_slurm_example_runs(outside, stage):
    """Under stand-ins for Slurm and torchrun. Only the example selects weft."""
    prefix = stage / "usr/local"
    env = environment() | ON_LOOPBACK
    env |= {"SLURM_JOB_NODELIST": "first,second", "SLURM_JOB_NUM_NODES": "2"}
    env["PATH"] = f"{prefix}/bin:{SOURCE}/tests/install/launchers:{env['PATH']}"
    example = ["env", "-u", "NCCL_NET", "-u", "NCCL_NET_PLUGIN"]
    example += ["-C", prefix / "share/doc/weft/examples", "sh", "slurm.sh"]
    result = outside.all_reduce(outside.cpunccl / "with-cpucuda", *example, env=env)
    assert result.returncode == 0
    assert re.search("--nnodes 2 --node-rank 1 .* --master-addr first ", result.stdout)


@pytest.mark.suite("tarball")
def test_tarball_installs(outside):
    outside.unpack_tarball()
    outside.check_source_installs(outside.root / "any prefix")


@pytest.mark.suite("clone")
def test_clone_installs(outside):
    succeed("git", "clone", SOURCE.as_uri(), outside.source)
    succeed(outside.source / "autogen.sh")
    outside.check_source_installs(outside.root / "prefix")


# The packages are unpacked and not installed, so that the machine stays as it was.


@pytest.mark.suite("deb")
def test_deb_package_works(outside):
    provide("packages", "build-essential", "debhelper")
    provide("libfabric", "system")
    outside.unpack_tarball()
    settings = {
        "DEB_BUILD_OPTIONS": f"nocheck parallel={os.environ['JOBS']}",
        "CONFIGURE_FLAGS": re.search(r"--with-cuda=\S+", provide("configure-options"))[0],
    }
    succeed("dpkg-buildpackage", "-b", "--no-sign", env=os.environ | settings, cwd=outside.source)
    (package,) = outside.root.glob("weft_*.deb")
    root = outside.root / "root"
    fields = succeed("dpkg-deb", "--field", package, "Depends", "Recommends")
    assert "libhwloc15" in fields and "libfabric1" in fields
    succeed("dpkg-deb", "--extract", package, root)
    outside.check_works(root / "usr", root / "usr/lib/x86_64-linux-gnu")


@pytest.mark.suite("rpm")
def test_rpm_package_works(outside):
    """Debian's rpm knows none of the machine's packages, hence --nodeps."""
    provide("packages", "rpm")
    tarball, top, root = outside.unpack_tarball(), outside.source / "rpm", outside.root / "root"
    flags = f"configure_flags {provide('configure-options')}"
    succeed("rpmbuild", "-tb", "--nodeps", "--define", f"_topdir {top}", "--define", flags, tarball)
    (package,) = top.glob("RPMS/*/weft-[0-9]*")
    fields = succeed("rpm", "--root", root, "-qp", "--requires", "--recommends", package)
    assert "hwloc-libs" in fields and "libfabric" in fields
    succeed("rpm", "--root", root, "--install", "--nodeps", "-vh", package)
    outside.check_works(root / "usr", root / "usr/lib64")
