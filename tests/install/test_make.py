"""Tests `make check` and `make distcheck` on the distribution's libfabric, and a cross build."""

import os
import re
import tarfile
from pathlib import Path

import pytest

from harness import tap
from harness.processes import ON_LOOPBACK, SOURCE, environment, run, succeed
from harness.provide import build_directory, provide


def make_and_check(build, *arguments):
    """Automake's driver has checked each program's plan and status, but it lets a skip pass."""
    output = succeed("make", "-C", build, "-j", os.environ["JOBS"], *arguments, env=environment())
    assert re.search(r"(?m)^PASS: ", output)
    return output


def report_skips(output):
    if skips := re.findall(r"(?m)^SKIP: (.*)", output):
        pytest.skip("; ".join(skips))


@pytest.mark.suite("check")
@pytest.mark.repeat("distcheck runs the same programs", keep=0)
def test_make_check(pytestconfig):
    report_skips(make_and_check(build_directory(pytestconfig, "system"), "check"))


@pytest.mark.suite("dist")
def test_distcheck_passes_and_the_tarball_is_whole(build):
    """The other builds have CUDA and the optimizer, so this one goes without."""
    provide("libfabric", "system")
    flags = "--with-libfabric=yes --without-cuda CFLAGS=-O0"
    flags += " --enable-werror" * (os.environ.get("CI") == "true")
    output = make_and_check(build, "distcheck", f"DISTCHECK_CONFIGURE_FLAGS={flags}")

    # This covers the files that only a build with CUDA, or a test outside `make check`, would miss.
    if (SOURCE / ".git").exists():
        with tarfile.open(build / re.findall(r"(?m)^weft-\S+\.tar\.gz$", output)[-1]) as tarball:
            packed = {name.partition("/")[2] for name in tarball.getnames()}
        tracked = succeed("git", "ls-files", ":!.gitignore", cwd=SOURCE).splitlines()
        assert not set(tracked) - packed
    report_skips(output)


@pytest.mark.suite("aarch64")
def test_cross_build_runs_under_qemu(pytestconfig):
    build = build_directory(pytestconfig, "aarch64")
    qemu = ["qemu-aarch64", "-L", Path(build.parent, "aarch64-root")]
    env = environment()
    succeed(*qemu, "./weft", "perf", "--iterations", "20", env=env | ON_LOOPBACK, cwd=build)
    tap.check_all(run(*qemu, "tests/unit/unit", env=env, cwd=build))
