"""weft run: what the command gets, and what launchers hand on."""

import json
import shutil
import signal
import sys

import pytest

from harness import processes
from harness.processes import ON_LOOPBACK

pytestmark = pytest.mark.suite("cli")

SHOW = f"""#!{sys.executable}
import json, os, sys
print(json.dumps([sys.argv[1:], dict(os.environ)]))
"""
OF_AN_IMAGE = {
    "NCCL_NET_PLUGIN": "ofi",
    "NCCL_NET": "AWS Libfabric",
    "NCCL_TUNER_PLUGIN": "/opt/amazon/ofi-nccl/lib/libnccl-ofi-tuner.so",
    "NCCL_GIN_PLUGIN": "ofi",
    "LD_LIBRARY_PATH": "/opt/it's here",
}
NAMES = ["NCCL_NET_PLUGIN", "NCCL_NET", "NCCL_TUNER_PLUGIN", "LD_LIBRARY_PATH"]
EXPORTS = [word for name in NAMES for word in ("-x", name)]


def program(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(SHOW)
    path.chmod(0o755)
    return path


def started(build, *command, **variables):
    """The arguments and the environment that the program gets."""
    env = processes.environment() | OF_AN_IMAGE | variables
    return json.loads(processes.succeed(build / "weft", "run", "--", *command, env=env))


def test_command_gets_weft_in_place_of_the_images_plugin(build, tmp_path):
    arguments, env = started(build, program(tmp_path / "show"), "--help", "a b", "")
    assert arguments == ["--help", "a b", ""]
    assert [env[name] for name in NAMES] == [
        *("weft", "weft", "libnccl-net-weft.so"),
        f"{build}:/opt/it's here",
    ]
    assert "NCCL_GIN_PLUGIN" not in env


def test_path_gets_no_empty_entry_and_no_repeat(build, tmp_path):
    show = program(tmp_path / "show")
    _, env = started(build, build / "weft", "run", show, LD_LIBRARY_PATH="")
    assert env["LD_LIBRARY_PATH"] == str(build)


def test_printed_variables_give_a_shell_the_same(build, tmp_path):
    show = program(tmp_path / "show")
    script = ['eval "$("$1" run --print)" && exec "$2"', "sh", build / "weft", show]
    _, env = json.loads(
        processes.succeed("sh", "-c", *script, env=processes.environment() | OF_AN_IMAGE)
    )
    _, wanted = started(build, show)
    assert [env.get(name) for name in OF_AN_IMAGE] == [wanted.get(name) for name in OF_AN_IMAGE]


def test_process_signals_and_status_are_the_commands_own(build):
    with processes.start(
        [build / "weft", "run", "sh", "-c", "echo $$; exec sleep 600"], None
    ) as run:
        assert int(run.stdout.readline()) == run.pid
        run.send_signal(signal.SIGTERM)
        assert run.wait() == -signal.SIGTERM
    assert processes.run(build / "weft", "run", "sh", "-c", "exit 42").returncode == 42


def test_command_that_does_not_start_is_explained(build, tmp_path):
    for words, status, complaint in (
        (["no-such-program"], 127, "cannot start no-such-program"),
        ([tmp_path], 126, "Permission denied"),
        (["ssh", "gpu1", "train"], 125, "before the program that ssh starts"),
        ([], 2, "name a command"),
        (["--print", "true"], 2, "takes no command"),
        (["--fast", "true"], 2, "unknown option"),
    ):
        result = processes.run(build / "weft", "run", *words)
        assert result.returncode == status and complaint in result.stdout


def test_copy_that_was_moved_finds_its_own_plugin(build, tmp_path):
    for prefix, status in ((tmp_path / "a b", 0), (tmp_path / "a:b", 125)):
        for directory, file in (("bin", "weft"), ("lib", "libnccl-net-weft.so")):
            (prefix / directory).mkdir(parents=True)
            shutil.copy(build / file, prefix / directory)
        result = processes.run(prefix / "bin/weft", "run", "--print")
        assert result.returncode == status and f"{prefix}/lib" in result.stdout


def test_open_mpi_is_told_to_pass_the_variables_on(build, tmp_path):
    mpirun = program(tmp_path / "ompi/mpirun")
    assert started(build, mpirun, "-n", "2", "a")[0] == ["-n", "2", "a"]  # It may be MPICH's.
    program(tmp_path / "ompi/ompi_info")
    assert started(build, "mpirun", "a", ":", "b", PATH=str(mpirun.parent))[0] == [
        *(*EXPORTS, "a", ":"),
        *(*EXPORTS, "b"),
    ]
    old = ["-x", "LD_LIBRARY_PATH=/efa", "-x", "NCCL_NET_PLUGIN=ofi", "-x", "NCCL_DEBUG=INFO", "a"]
    assert started(build, mpirun, *old)[0][len(EXPORTS) :] == [
        *("-x", f"LD_LIBRARY_PATH={build}:/efa", "-x", "NCCL_NET_PLUGIN=weft"),
        *old[4:],
    ]
    assert started(build, "timeout", "60", mpirun, "--x", "NCCL_NET=Socket", "a")[0] == [
        *(*EXPORTS, "--x", "NCCL_NET=weft", "a")
    ]
    assert processes.run(build / "weft", "run", mpirun, "--app", "file").returncode == 125
    arguments, env = started(build, mpirun, "a", OMPI_MCA_mca_base_env_list="A;NCCL_NET=Socket")
    assert arguments == ["a"]
    assert env["OMPI_MCA_mca_base_env_list"] == ";".join(["A", "NCCL_NET=weft", *NAMES])
    arguments, _ = started(build, mpirun, "--mca", "mca_base_env_list", "A", "a")
    assert arguments == ["--mca", "mca_base_env_list", ";".join(["A", *NAMES]), "a"]


def test_srun_exports_the_variables_whatever_it_was_told(build, tmp_path):
    srun, names = program(tmp_path / "srun"), ",".join(NAMES)
    assert started(build, srun, "--export=ALL", "a")[0] == ["--export=ALL", "a"]
    assert started(build, srun, "--export=NONE", "a")[0] == [f"--export={names}", "a"]
    assert started(build, srun, "--export", "A,NCCL_NET=Socket", "--", "a", "--export=B")[0] == [
        *("--export", f"A,NCCL_NET=weft,{names}"),
        *("--", "a", "--export=B"),
    ]
    for options in ([], ["-N", "2"], ["-N2", "--overlap"], ["--mpi", "pmix", "-l"]):
        words = [*options, "train", "--export", "onnx"]
        assert started(build, srun, *words)[0] == words
    assert started(build, srun, "-p", "test", "--export=NONE", "a")[0][2] == f"--export={names}"
    assert started(build, srun, "a", SLURM_EXPORT_ENV="NONE")[1]["SLURM_EXPORT_ENV"] == names


@pytest.mark.suite("dropin")
@pytest.mark.parametrize("nccl", ["2.26.5", "2.27.7", "2.32.7"], indirect=True)
def test_job_runs_on_weft_or_stops(build, nccl, tmp_path):
    command = [build / "weft", "run", "--", *nccl.check_command, "-e", "1K", "-o", "allreduce-int"]
    env = processes.environment() | OF_AN_IMAGE | {"LD_LIBRARY_PATH": nccl.libraries}
    processes.succeed(*command, "-l", tmp_path, env=env | ON_LOOPBACK)
    log = (tmp_path / "rank0.log").read_text()
    assert "Using network weft" in log and "TUNER/Plugin: Using" in log
    assert processes.run(*command, "-l", tmp_path, env=env).returncode  # There is no NIC.
    log = "".join(file.read_text() for file in tmp_path.glob("rank*.log"))
    assert "Using network" not in log and "WARN NET/weft: no EFA or Slingshot NIC" in log
