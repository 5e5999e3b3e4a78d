"""Installs weft with pip, into a fresh virtual environment outside the checkout, and uses that."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness.once import once
from harness.processes import ON_LOOPBACK, SOFTWARE_P5, SOURCE, environment, run, start, succeed
from harness.provide import provide

VERSION = re.search(r"AC_INIT\(\[weft\], \[(.*)\]", (SOURCE / "configure.ac").read_text())[1]
BINARIES = ("bin/weft", "lib/libnccl-net-weft.so", "lib/nccl-net-weft/libnccl-net.so")
PART_OF_GLIBC = r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*"

in_wheel_suite = pytest.mark.suite("wheel")
in_pip_suite = pytest.mark.suite("pip")


def users_environment():
    return {k: v for k, v in environment().items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH")}


def pip_install(folder, *arguments, env=None):
    """Returns pip's result. The environment borrows our pip, since its own would take seconds."""
    succeed(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install"]
    return run(*pip, "--no-cache-dir", *arguments, env=users_environment() | (env or {}), cwd="/")


def package_in(venv):
    (package,) = venv.glob("lib/python*/site-packages/weft_nccl")
    return package


@pytest.fixture
def wheel_venv(tmp_path_factory):
    def install():
        # With a space in this path, pip's script would start Python through a shell.
        folder = tmp_path_factory.mktemp("wheel") / "venv"
        assert pip_install(folder, "--no-index", provide("wheel", "x86_64")).returncode == 0
        return str(folder)

    return Path(once(("wheel", "venv"), install))


def check_binaries(package, libraries):
    """They need no libraries but those that match, and look in no directory but their own."""
    for binary in BINARIES:
        dynamic = succeed("readelf", "--dynamic", package / binary)
        needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
        assert all(re.fullmatch(rf"{libraries}|libnccl-net-weft\.so", name) for name in needed)
        assert set(re.findall(r"R(?:UN)?PATH.*\[(.*)\]", dynamic)) <= {"$ORIGIN/.."}


def check_job_runs(venv, libfabric, nccl, softefa, logs):
    """Only `weft run` selects weft. The newest libfabric shows that the GPU path is there."""
    is_new = libfabric == "new"
    env = users_environment() | SOFTWARE_P5 | {"SOFTEFA_HMEM": str(int(is_new))}
    if is_new:
        env["LD_LIBRARY_PATH"] = provide("libfabric", "new")
    else:
        provide("libfabric", "system")
        env["FI_EFA_USE_DEVICE_RDMA"] = "1"  # The software EFA's README says why.
    job = [*nccl.check_command, "-e", "1M", "-o", "allreduce-float", "-l", logs]
    job += ["-x", "GDRDMA" if is_new else "weft"]
    succeed(softefa / "softefa-run", venv / "bin/weft", "run", "--", *job, env=env, cwd="/")
    log = (logs / "rank0.log").read_text()
    assert "Using network weft" in log and ("fabric efa-direct" in log) == is_new


def check_source_install(source, nccl, softefa, tmp_path, env=None):
    """On the best libfabric's headers, whose directory must leave no trace in the binaries."""
    venv = tmp_path / "a venv"
    flags = {"CONFIGURE_FLAGS": f"--with-libfabric={provide('libfabric', 'headers') or 'yes'}"}
    assert pip_install(venv, source, env=flags | (env or {})).returncode == 0
    assert succeed(venv / "bin/weft", "--version").split()[:2] == ["weft", VERSION]
    check_binaries(package_in(venv), rf"{PART_OF_GLIBC}|lib(json-c|event).*")
    for libfabric in ("system", "new"):
        (tmp_path / libfabric).mkdir()
        check_job_runs(venv, libfabric, nccl, softefa, tmp_path / libfabric)


def path_without(folder, pattern):
    """A PATH with every program of ours but those that match."""
    path = os.environ["PATH"].split(":")
    for index, directory in enumerate(path):
        programs = list(Path(directory).glob("*"))
        kept = [program for program in programs if not re.fullmatch(pattern, program.name)]
        if kept != programs:
            path[index] = folder / str(index)
            path[index].mkdir(parents=True)
            for program in kept:
                (path[index] / program.name).symlink_to(program)
    return {"PATH": ":".join(map(str, path))}


@in_wheel_suite
def test_wheel_holds_what_a_job_needs_and_no_library_of_others(wheel_venv):
    wheel = Path(provide("wheel", "x86_64"))
    assert wheel.name == f"weft_nccl-{VERSION}-py3-none-manylinux_2_31_x86_64.whl"
    with zipfile.ZipFile(wheel) as archive:
        names = {name.partition("/")[2] for name in archive.namelist()}
    assert {name for name in names if name.startswith(("bin/", "lib/"))} == set(BINARIES)
    licences = ("LICENSE", "libjson-c.copyright", "libevent.copyright")
    assert {"py.typed", *(f"licenses/{name}" for name in licences)} <= names
    check_binaries(package_in(wheel_venv), PART_OF_GLIBC)


@in_wheel_suite
@pytest.mark.parametrize("libfabric", ["system", "new"])
def test_wheel_carries_an_all_reduce(wheel_venv, libfabric, nccl, softefa, tmp_path):
    check_job_runs(wheel_venv, libfabric, nccl, softefa, tmp_path)


@in_wheel_suite
def test_command_on_the_path_leaves_no_trace_of_python(wheel_venv):
    """Without a locale Python sets one, and a shell would drop a name that is no identifier."""
    env = {"PATH": os.defpath, "odd.name": "a=b\n\udcff", "EMPTY": ""}
    for job in (["env", "-0"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        through_python, direct = (
            subprocess.check_output([weft, "run", "--", *job], env=env)
            for weft in (wheel_venv / "bin/weft", package_in(wheel_venv) / "bin/weft")
        )
        assert direct and through_python == direct


@in_wheel_suite
def test_command_on_the_path_becomes_the_job(wheel_venv):
    shell = [wheel_venv / "bin/weft", "run", "--", "sh", "-c"]
    assert run(*shell, "exit 42", env=users_environment()).returncode == 42
    with start([*shell, "echo $$; kill -PIPE $$"], users_environment()) as process:
        assert int(process.communicate()[0]) == process.pid
    assert process.returncode == -signal.SIGPIPE


@in_pip_suite
def test_pip_installs_from_a_git_url(nccl, softefa, tmp_path):
    check_source_install(f"git+{SOURCE.as_uri()}", nccl, softefa, tmp_path)


@in_pip_suite
def test_pip_installs_the_sdist_without_autotools(nccl, softefa, tmp_path):
    clone = tmp_path / "a clone"
    succeed("git", "clone", SOURCE.as_uri(), clone)
    tools = users_environment() | {"PYTHONPATH": provide("wheel-tools")}
    succeed(sys.executable, "-m", "build", "--sdist", "--no-isolation", clone, env=tools)
    sdist = shutil.move(clone / f"dist/weft_nccl-{VERSION}.tar.gz", tmp_path)
    shutil.rmtree(clone)
    path = path_without(tmp_path / "bin", r"(auto(re)?conf|automake|autoheader|aclocal).*")
    check_source_install(sdist, nccl, softefa, tmp_path, path)


@in_pip_suite
@pytest.mark.parametrize(
    ("hidden", "cause"),
    [
        ("auto(conf|make)", "this machine lacks autoconf, automake"),
        (r"(.*-)?(g?cc|clang)", "no acceptable C compiler"),
        ("json-c/json.h", "json-c 0.13 or newer is needed: install libjson-c-dev"),
    ],
    ids=["autotools", "compiler", "header"],
)
def test_source_install_says_what_the_machine_lacks(tmp_path, hidden, cause):
    env = path_without(tmp_path / "bin", hidden)
    if hidden.endswith(".h"):
        (tmp_path / hidden).parent.mkdir()
        (tmp_path / hidden).write_text("#error hidden\n")
        libfabric = provide("libfabric", "headers") or "yes"
        env["CONFIGURE_FLAGS"] = f"CPPFLAGS=-I{tmp_path} --with-libfabric={libfabric}"
    result = pip_install(tmp_path / "venv", f"git+{SOURCE.as_uri()}", env=env)
    assert result.returncode and cause in result.stdout and "sudo dnf install" in result.stdout


@pytest.mark.suite("aarch64")
def test_aarch64_wheel_runs_under_qemu(tmp_path):
    succeed(sys.executable, "-m", "zipfile", "--extract", provide("wheel", "aarch64"), tmp_path)
    package = tmp_path / "weft_nccl"
    check_binaries(package, PART_OF_GLIBC)
    (package / "bin/weft").chmod(0o755)
    qemu = ["qemu-aarch64", "-L", provide("aarch64-root")]
    perf = [package / "bin/weft", "perf", "--json", "--sizes", "8,65536", "--iterations", "20"]
    report = succeed(*qemu, *perf, env=users_environment() | ON_LOOPBACK)
    assert json.dumps(str(package / "lib/libnccl-net-weft.so")) in report
