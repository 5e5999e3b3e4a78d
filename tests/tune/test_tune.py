"""Tests weft tune on a pretended cluster. The plugin's own code reads the tables it writes."""

import itertools
import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pretend_job import COLLECTIVES, LAYOUTS, log, output

from harness import processes

pytestmark = pytest.mark.suite("cli")

K, M = 1 << 10, 1 << 20
SIZES = [M, 2 * M, 4 * M, 8 * M]
P5, P5EN = "p5.48xlarge", "p5en.48xlarge"
OFF_EFA = log("NET/weft: the tuner leaves every choice to NCCL: its built-in tables are for EFA.")
NO_EFA = ("--instance", "none")

# As mpirun does on other hosts, this launcher passes no variable on.
FORGETFUL = ("env", "-i", f"PATH={os.environ['PATH']}")


def tables_line(source):
    return log(f'NET/weft: the tuner has 6 tables for instance type "{P5}" ({source}).')


class Site:
    def __init__(self, build, folder):
        self.weft, self.folder = build / "weft", folder
        self.table, self.history = folder / "site.tuner", folder / "history"
        self.asker = build / "tests/tune/ask"
        self.environment = processes.environment()
        self.serial = itertools.count()

    def start(self, *arguments):
        command = [self.weft, "tune", *map(str, arguments)]
        return processes.start(command, self.environment, cwd=self.folder)

    def run(self, *arguments, status=0):
        with self.start(*arguments) as process:
            printed, errors = process.communicate(timeout=120)
        assert process.returncode == status and "Sanitizer" not in errors, (printed, errors)
        return printed, errors

    def tune(self, *arguments, status=0):
        return json.loads(self.run("--json", *arguments, status=status)[0])

    def refuses(self, complaint, *arguments, status=1):
        assert complaint in self.run(*arguments, status=status)[1]

    def save(self, name, times, *, sizes=SIZES, shares=(1, 1.01, 0.99), change=str, **options):
        """Saves one run for each share of the times, which may be one number for all sizes."""
        times = times if isinstance(times, list) else [times] * len(sizes)
        for share in shares:
            path = self.folder / "runs" / f"{name}-{next(self.serial)}.log"
            path.parent.mkdir(parents=True, exist_ok=True)
            text = output({s: t * share for s, t in zip(sizes, times, strict=True)}, **options)
            path.write_text(change(text + f"job {next(self.serial)} done\n"), newline="")
        return path

    def job(self, name="all_reduce_perf", **changes):
        """The command of a test. NCCL allows only the methods that have times."""
        program = self.folder / name
        source = Path(__file__).with_name("pretend_job.py").read_text()
        program.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{source}")
        program.chmod(0o755)
        cluster = {
            "ask": str(self.asker),
            "history": str(self.history),
            "instance": "none",
            "collective": "all_reduce",
            "nodes": 4,
            "per_node": 8,
            "sizes": SIZES,
            "nccl": "ring/simple",
            "times": {"ring/simple": [100, 200, 400, 800], "tree/ll": [50, 150, 500, 900]},
        }
        return str(program), json.dumps(cluster | changes)

    def launched(self):
        return [json.loads(line) for line in self.history.read_text().splitlines()]

    def ask(self, questions, instance="none", table=True):
        result = subprocess.run(
            [self.asker, instance],
            env=self.environment | {"WEFT_TUNER_FILE": str(self.table) * table},
            input="".join(f"{COLLECTIVES.index(c)} {r} {n} {s}\n" for c, r, n, s in questions),
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def methods(self, sizes, instance="none", collective="all_reduce", nodes=4, per_node=8):
        questions = [(collective, nodes * per_node, nodes, size) for size in sizes]
        return [answer.split()[0] for answer in self.ask(questions, instance)]

    def plugin_log(self, instance):
        result = processes.run(self.asker, instance, env=self.environment)
        return f"n0:71:71 [0] NCCL {result.stdout}"


@pytest.fixture
def site(build, tmp_path):
    return Site(build, tmp_path)


def kept(report, job=0):
    return [size["kept"] for size in report["jobs"][job]["sizes"]]


def findings(report, severity="warning"):
    return {finding["id"] for finding in report["findings"] if finding["severity"] == severity}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# Running the tests


def test_sweep_reaches_the_ranks_and_times_only_what_is_allowed(site):
    report = site.tune("--repeat", 3, "--", *FORGETFUL, *site.job())
    assert kept(report) == ["tree/ll", "tree/ll", None, None]
    first = report["jobs"][0]["sizes"][0]
    assert first["default"]["method"] == "ring/simple"
    assert first["default"]["max_us"] < 101, "a probe is slow, and must not count"
    assert site.methods([M - 1, M, M + 1, 2 * M, 2 * M + 1]) == ["nccl", *["tree/ll"] * 3, "nccl"]

    tables = [run["table"] for run in site.launched()]
    assert (tables.count(""), tables.count("tree-ll"), tables.count("ring-ll128")) == (4, 4, 1)
    assert not any("NCCL_PROTO" in run or "NCCL_ALGO" in run for run in site.launched())
    assert findings(report, "note") == {"ruled-out"}
    assert report["outputs"] is None and not list(site.folder.glob("weft-tune.*"))
    assert not any(finding["file"] for finding in report["findings"])


def test_sweep_is_held_against_the_built_in_tables(site):
    """They choose tree/ll128 here. ring/ll beats NCCL's choice, but would make the job slower."""
    times = {"ring/simple": [200, 200, 200, 50], "tree/ll128": [100] * 4, "ring/ll": [150] * 4}
    report = site.tune("--repeat", 3, "--", *site.job(instance=P5, times=times, old_nccl=True))
    assert kept(report)[:3] == [None] * 3 and report["built_in"]
    assert kept(report)[3] in ("nccl", "ring/simple")
    assert site.methods(SIZES, P5) == [*["tree/ll128"] * 3, kept(report)[3]]


def test_sweep_takes_a_job_as_sites_really_have_it(site):
    """It has few protocols, a chosen number of channels, one node, and spaces in its path."""
    (site.folder / "my tests").mkdir()
    site.environment["NCCL_MIN_NCHANNELS"] = "4"
    site.save("default", 100, collective="alltoall")
    job = site.job(
        "my tests/reduce_scatter_perf",
        collective="reduce_scatter",
        instance="p6-b200.48xlarge",
        nodes=1,
        old_nccl=True,
        times={"ring/simple": [100] * 4, "ring/ll": [50] * 4},
        log=log("NCCL_PROTO set by environment to ^LL128") + log("Using network weft"),
    )
    printed = site.run("--repeat", 3, "runs", "--", *FORGETFUL, *job)[0]
    assert "reducescatter of 8 ranks on 1 node: a gain at 4 of 4 sizes" in printed
    assert site.methods([M], "p6-b200.48xlarge", "reduce_scatter", 1) == ["ring/ll"]
    assert "In: runs/default" in printed and "channels allreduce" in site.table.read_text()


def test_methods_are_tried_with_the_channels_that_they_will_get(site):
    instance, question = "p6-b200.48xlarge", [("all_reduce", 128, 16, 16 * M)]
    job = site.job(
        instance=instance, nodes=16, times={"ring/simple": [9] * 4}, faults={":1": "crash"}
    )
    report = site.tune("--", *job, status=1)
    assert not report["jobs"] and [run["table"] for run in site.launched()].count("") == 2
    site.table = Path(report["outputs"], "tree-ll128.tuner")
    assert site.ask(question, instance) == site.ask(question, instance, False) != ["tree/ll128 0 0"]


def test_variables_go_before_each_program_and_nowhere_else(site):
    decoys = "--a_reduce_perf", "A=reduce_perf", "reduce_perf.log", "cd a; b/reduce_perf"
    words = "reduce_perf", "b/all_gather_perf", *decoys, ":", "all_gather_perf_mpi"
    report = site.tune("--", "printf", "%s\\n", *words, status=1)
    lines = Path(report["findings"][0]["file"]).read_text().splitlines()[1:]
    added = ["env", "WEFT_TUNER=1", "WEFT_TUNER_FILE=", "NCCL_DEBUG=INFO"]
    added += ["NCCL_DEBUG_SUBSYS=INIT,ENV,TUNING", "NCCL_DEBUG_FILE="]
    assert lines == [words[0], *added, *words[1:-1], *added, words[-1]]


def test_kept_outputs_of_several_jobs_make_one_table(site):
    times = {"ring/simple": [100] * 4, "pat/simple": [90, 80, 100, 120]}
    job = site.job("all_gather_perf", collective="all_gather", times=times, nodes=2)
    options = "--repeat", 3, "--keep", "runs"
    live = site.tune(*options, "--report-only", "--", *job)
    assert not site.table.exists() and Path(live["outputs"]).parent == site.folder / "runs"
    site.save("default", 100)
    site.save("ring-ll", 50)
    report = site.tune("runs")
    assert report["jobs"][1] == live["jobs"][0]
    assert site.methods(SIZES, "none", "all_gather", 2) == [*["pat/simple"] * 2, "nccl", "nccl"]
    assert site.methods(SIZES) == ["ring/ll"] * 4


def test_method_that_fails_hangs_or_errs_once_stays_out(site):
    times = {"ring/simple": 100, "ring/ll": 90, "tree/ll": 10, "tree/simple": 10, "tree/ll128": 10}
    faults = {"tree-ll:4": "wrong", "tree-simple:4": "crash", "tree-ll128:4": "hang"}
    job = site.job(times={name: [us] * 4 for name, us in times.items()}, faults=faults)
    wrapper = "sh", "-c", '"$@"; exit $?', "-"
    report = site.tune("--repeat", 4, "--timeout", 6, "--", *wrapper, *job, status=1)
    assert findings(report) == {"wrong-values", "failure", "hang"}
    assert site.methods(SIZES) == ["ring/ll"] * 4
    (failure,) = (finding for finding in report["findings"] if finding["id"] == "failure")
    assert "tree/simple" in failure["seen"] and "status 3: it ?broke" in failure["seen"]
    assert Path(failure["file"]).exists()
    wait_until(lambda: not any(is_running(run["pid"]) for run in site.launched()))
    assert site.tune("--report-only", report["outputs"], status=1)["jobs"] == report["jobs"]


@pytest.mark.parametrize(
    ("finding", "launcher", "changes"),
    [
        ("not-reached", FORGETFUL, {"name": "script"}),
        ("failure", (), {"faults": {":0": "crash"}}),
        ("wrong-values", (), {"faults": {":0": "wrong"}}),
        ("overruled", (), {"log": log("NCCL_ALGO set by environment to Ring")}),
        ("overruled", (), {"log": log("NCCL_PROTO set by environment to LL,LL128,Simple")}),
        ("no-choices", ("env", "NCCL_DEBUG_SUBSYS=INIT"), {"name": "script"}),
        ("hosts-differ", (), {"instance": P5, "log": OFF_EFA}),
        ("hosts-differ", (), {"instance": P5, "log": tables_line("built in, hash 00000001")}),
        ("uneven", (), {"nodes": 1, "per_node": 1}),
    ],
)
def test_sweep_stops_at_once_if_the_default_is_unsound(site, finding, launcher, changes):
    report = site.tune("--", *launcher, *site.job(**changes), status=1)
    assert findings(report) == {finding}
    assert len(site.launched()) == 1 and not site.table.exists()


def test_table_that_does_not_reach_the_ranks_is_noticed(site):
    job = site.job("script", collective="reduce")
    report = site.tune("--", "env", "WEFT_TUNER_FILE=", *job, status=1)
    assert "not-reached" in findings(report) and not site.table.exists()


def test_command_that_is_no_single_test_is_explained(site):
    site.refuses("cannot run ./missing: No such file", "--", "./missing")
    assert not list(site.folder.iterdir())
    site.refuses("more than once", "--", "sh", "-c", '"$@"; "$@"', "-", *site.job())
    assert findings(site.tune("--", "true", status=1)) == {"no-output"}
    assert "got signal 9" in site.run("--", "sh", "-c", "kill -9 $$", status=1)[0]
    site.refuses("cannot make the folder", "--keep", "no/such", "--", "true")
    site.refuses("cannot make a folder in history", "--keep", "history", "--", "true")


def test_interrupt_ends_the_job_and_blames_no_method(site):
    with site.start("--", *site.job(faults={"tree-ll:0": "hang"})) as process:
        wait_until(lambda: site.history.exists() and "tree-ll" in site.history.read_text())
        process.send_signal(signal.SIGTERM)
        assert "interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 1 and not is_running(site.launched()[-1]["pid"])
    assert [path.name for path in site.folder.glob("weft-tune.*/*.log")] == ["default-probe.log"]


def test_hangup_is_ignored_under_nohup_and_a_stubborn_launcher_is_killed(site):
    stubborn = "trap 'echo >>signals' TERM; echo $$ >pid; while :; do sleep 0.05; done"
    command = "nohup", site.weft, "tune", "--", "sh", "-c", stubborn
    pid, signals = site.folder / "pid", site.folder / "signals"
    with processes.start(command, site.environment, cwd=site.folder) as process:
        wait_until(lambda: pid.exists() and pid.read_text())
        process.send_signal(signal.SIGHUP)
        time.sleep(0.2)
        assert not signals.exists()
        process.send_signal(signal.SIGTERM)
        wait_until(signals.exists)
        process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        assert is_running(int(pid.read_text())), "it must have time to end its ranks"
        assert process.wait(timeout=60) == 1 and not is_running(int(pid.read_text()))


# Saved outputs


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(True))


def medians(report):
    return [size["default"]["median_us"] for size in report["jobs"][0]["sizes"]]


@pytest.mark.parametrize("release", LAYOUTS)
def test_each_release_is_read_with_prefixes_and_torn_rows(site, release):
    tears = (
        "",
        log("Connected all rings"),
        log("Channel 00 : 0 1 2", host="10-0-0-7"),
        "[2026-01-02 03:04:05] " + log("Connected all trees", host="7a"),
        "\n[2026-01-02 03:04:05] n1:72:72 [1] misc.cc:9 NCCL WARN 1 2 3\n",
        "[1,0]<stdout>:",
    )
    changes = (
        str,
        prefixed("[1,0]<stdout>:"),
        prefixed("[prterun-n0-7@1,0]<stdout>: "),
        prefixed(" 0: "),
        prefixed("\x1b[1;36m(worker pid=7)\x1b[0m \x1b[32m"),
        prefixed("[pod/a/b] 2026-01-02T03:04:05.678Z "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    )
    for change, tear in itertools.product(changes, tears):
        options = {"release": release, "change": change, "within": lambda size, tear=tear: tear}
        site.save("AllReduce_default", [40, 80, 160, 320], shares=[1], **options)
    site.save("all_reduce/Tree/LL128", 20, release=release)
    report = site.tune("runs", *NO_EFA)
    job = report["jobs"][0]
    assert (job["collective"], job["ranks"], job["nodes"]) == ("allreduce", 32, 4)
    for size, us in zip(job["sizes"], (40, 80, 160, 320), strict=True):
        default = size["default"]
        assert default["runs"] == len(changes) * len(tears)
        assert default["min_us"] == pytest.approx(us) == default["max_us"]
    assert kept(report) == ["tree/ll128"] * 4 and findings(report, "note") == {"unconfirmed"}


def test_runs_in_one_file_are_told_apart_by_their_logs(site):
    forced = log("NCCL_ALGO set by environment to Tree") + log(
        "NCCL_PROTO set by environment to LL"
    )
    runs = [
        output(dict.fromkeys([0, *SIZES], us + turn), preamble=OFF_EFA + preamble)
        for turn in range(3)
        for us, preamble in ((100, ""), (50, forced))
    ]
    (site.folder / "slurm-7.out").write_text("".join(runs))
    report = site.tune("slurm-7.out")
    assert kept(report) == ["tree/ll"] * 4 and not report["findings"]
    assert medians(report) == pytest.approx([101] * 4)


def test_split_test_counts_one_group(site):
    def halve(text):
        return text.replace("Group  0 Pid 4001", "Group  1 Pid 4001").replace(
            "Group  0 Pid 4003", "Group  1 Pid 4003"
        )

    for name, us in ("default", 100), ("ring-ll", 50):
        site.save(name, us, nodes=2, per_node=2, change=halve)
    site.tune("runs", *NO_EFA)
    assert site.methods([M], nodes=2, per_node=1) == ["ring/ll"]


def swap(old, new):
    return {"change": lambda text: text.replace(old, new)}


OVERRIDDEN = (
    'n0:1:1 [0] a.c:1 NCCL WARN NET/weft: NCCL_PROTO="LL128" weft sets NCCL_PROTO=simple x\n'
)
RING_RAN = log(f"AllReduce: {M} Bytes -> Algo RING proto SIMPLE channel")


@pytest.mark.parametrize(
    ("finding", "name", "options"),
    [
        ("wrong-values", "tree-ll", {"wrong": 5, **swap("2 FAILED", "0 OK")}),
        ("wrong-values", "allreduce-tree-ll", {"release": "2.0", **swap("0 OK", "1 FAILED")}),
        ("failure", "tree-ll", swap("Out of bounds", "")),
        ("failure", "tree-ll", {"preamble": "n1: Test NCCL failure common.cu:1\n"}),
        ("failure", "tree-ll", {"preamble": "n1: Test CUDA failure common.cu:1\n"}),
        ("unlabelled", "run", {"preamble": OFF_EFA + log("NCCL_ALGO set by environment to Ring")}),
        ("unchecked", "tree-ll", {"wrong": "N/A"}),
        ("other-method", "tree-ll128", {"preamble": OVERRIDDEN}),
        ("other-method", "tree-ll", {"preamble": RING_RAN}),
        ("not-weft", "tree-ll", {"preamble": log("Using network Socket")}),
        ("unlabelled", "tree", {}),
        ("unlabelled", "tree-ll", {"release": "2.13"}),
        ("unlabelled", "tree-ll", {"collective": "broadcast"}),
        ("unlabelled", "tree-ll", swap("Rank", "")),
        ("uneven", "tree-ll", swap("4000 on         n0", "4000 on n9")),
        ("no-times", "tree-ll", swap(" time ", " cputime ")),
        ("no-times", "tree-ll", swap(".", ",")),
        ("other-type", "tree-ll", swap("float", "half")),
        ("too-few-runs", "tree-ll", {"shares": (1, 1.01)}),
        ("too-few-runs", "tree-ll", {"nodes": 8}),
    ],
)
def test_unsound_saved_run_is_a_finding_and_stays_out(site, finding, name, options):
    site.save("default", 100)
    site.save("ring-ll", 90)
    site.save(name, 10, **options)
    assert findings(site.tune("runs", *NO_EFA, status=1)) == {finding}
    assert site.methods(SIZES) == ["ring/ll"] * 4


def test_failure_bars_a_method_only_where_it_may_belong(site):
    cut = {"shares": [1], **swap("Out of bounds", "")}
    site.save("default", 100)
    site.save("ring-ll", 50)
    site.save("ring-ll", 50, collective="reduce", **cut)
    site.save("ring-ll", 50, nodes=8, **cut)
    assert kept(site.tune("runs", "--report-only", status=1)) == ["ring/ll"] * 4
    site.save("ring-ll", 50, **cut)
    assert not site.tune("runs", "--report-only", status=1)["jobs"]


def test_size_needs_three_runs_in_any_order(site):
    site.save("default", 100, sizes=SIZES[::-1])
    site.save("ring-ll", 50, shares=(1, 1.01))
    site.save("ring-ll", 50, shares=[1], sizes=SIZES[:2])
    assert kept(site.tune("runs", *NO_EFA)) == ["ring/ll", "ring/ll", None, None]


def test_log_lines_that_a_launcher_has_cut_are_not_believed(site):
    whole = tables_line("built in, hash 00000001") + log("comm rank 0 nRanks 64 nNodes 16 local")
    lines = whole.splitlines()
    cut = "".join(f"{line[:end]}\n" for line in lines for end in range(20, len(line) - 1))
    site.save("default", 100, preamble=cut + "NET/weft: a warning that NCCL does not show\n")
    site.save("ring-ll", 50)
    site.tune("runs", *NO_EFA)
    assert site.methods([M]) == ["ring/ll"]


def test_wrong_values_bar_a_method_in_every_job(site):
    site.save("default", 100)
    site.save("ring-ll", 90)
    site.save("tree-ll128", 10)
    site.save("tree-ll128", 10, nodes=64, wrong=1, shares=[1])
    assert kept(site.tune("runs", *NO_EFA, status=1)) == ["ring/ll"] * 4
    site.save("default", 100, wrong=1, shares=[1])
    assert not site.tune("runs", "--report-only", status=1)["jobs"]


def test_method_counts_only_at_the_sizes_at_which_it_ran(site):
    site.save("default", 100)
    ran = RING_RAN + log(f"AllReduce: {2 * M} Bytes -> Algo NVLS_TREE proto SIMPLE channel")
    for size, algorithm, protocol in (
        (4 * M, "NVLS_TREE", "SIMPLE"),
        (4 * M, "RING", "SIMPLE"),
        (8 * M, "COLLNET_CHAIN", "SIMPLE"),
        (8 * M, "5", "9"),
    ):
        ran += log(f"AllReduce: {size} Bytes -> Algo {algorithm} proto {protocol} channel")
    site.save("nvls_tree", 50, preamble=ran)
    assert kept(site.tune("runs", *NO_EFA)) == [None, "nvlstree/simple", None, None]


def test_sizes_beyond_the_limit_keep_the_default(site):
    sizes = range(K, K + 1030)
    ran = "".join(log(f"AllReduce: {size} Bytes -> Algo RING proto LL channel") for size in sizes)
    site.save("default", 100, sizes=sizes)
    site.save("ring-ll", 50, sizes=sizes, preamble=ran)
    site.tune("runs", *NO_EFA)
    assert site.methods([K + 1023, K + 1024]) == ["ring/ll", "nccl"]


def test_copies_and_stray_files_are_no_runs(site):
    site.save("default", 100)
    only = site.save("tree-ll", 10, shares=[1])
    site.save("other", 10, collective="alltoall")
    for name in "tree-ll-a.log", "tree-ll-b.log":
        only.with_name(name).write_text(only.read_text())
    only.with_name("wide.log").write_text(only.read_text(), encoding="utf-16")
    os.mkfifo(only.with_name("pipe"))
    report = site.tune("runs", status=1)
    assert findings(report) == {"too-few-runs", "no-rival"}
    assert findings(report, "note") == {"copy", "no-output", "untunable"}
    assert "UTF-8" in site.run("runs/wide.log", status=1)[0]
    site.refuses("cannot read missing", "missing")
    only.with_name("dangling").symlink_to("nowhere")
    site.refuses("cannot read runs/dangling", "runs")
    (site.folder / "empty/.hidden").mkdir(parents=True)
    site.refuses("no files in empty", "empty")


def test_mangled_outputs_crash_nothing(site):
    chance = random.Random(7)
    pieces = ["", " ", "\n", "[", "<", "nan", "-1", "9" * 30, " 1" * 80, "type", "\0", ":1:1 ["]

    def mangle(text):
        for _ in range(6):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(9) :]
        return text

    for name in "default", "ring-ll":
        options = {"preamble": OFF_EFA + RING_RAN, "nodes": 2, "per_node": 1}
        site.save(name, 100, shares=[1] * 100, change=mangle, **options)
    assert "broken-rows" in findings(site.tune("runs", status=1), "note")


# Gains


def test_only_gains_above_the_noise_and_the_minimum_are_kept(site):
    site.save("default", 100, shares=(1, 1.001, 0.999))
    site.save("ring-ll", [80, 80, 98, 110], shares=(1, 1.001))
    site.save("ring-ll", [81, 101, 98, 110], shares=[1])
    rows = [line.split() for line in site.run("runs", *NO_EFA)[0].splitlines()[2:6]]
    assert [(row[0], row[5], " ".join(row[7:])) for row in rows] == [
        ("1M", "19.9%", "kept"),
        ("2M", "19.9%", "within the noise"),
        ("4M", "2.0%", "too small"),
        ("8M", "-10.0%", "no gain"),
    ]
    report = site.tune("runs", "--report-only", "--min-gain", "1.5%")
    assert kept(report) == ["ring/ll", None, "ring/ll", None]
    (method,) = report["jobs"][0]["sizes"][1]["methods"]
    assert (method["gain_percent"], method["noise_percent"]) == pytest.approx((19.92, 21.02))


def test_method_does_not_gain_over_itself(site):
    site.save("default", 100, preamble=RING_RAN + OFF_EFA)
    site.save("ring-simple", 50)
    assert kept(site.tune("runs")) == [None, *["ring/simple"] * 3]
    assert site.methods([M + 1]) == ["ring/simple"], "the default has it at one end"


def test_sizes_between_get_a_method_only_if_it_gains_at_both_ends(site):
    sizes = [K, 2 * K, 4 * K, 8 * K, 64 * K]
    site.save("default", 100, sizes=sizes)
    site.save("tree-ll", [50, 150, 50, 150, 150], sizes=sizes)
    site.save("ring-ll", [150, 50, 80, 50, 50], sizes=sizes)
    site.tune("runs", *NO_EFA)
    answers = site.methods([K, K + 1, 2 * K, 3 * K, 4 * K, 6 * K, 9 * K, 64 * K, 65 * K])
    tree, ring = "tree/ll", "ring/ll"
    assert answers == [tree, "nccl", ring, ring, tree, ring, "nccl", ring, "nccl"]
    assert site.methods([K], nodes=5) == site.methods([K], per_node=4) == ["nccl"]


def test_smallest_gains_give_way_when_the_columns_run_out(site):
    sizes = [K << shift for shift in range(20)]
    site.save("default", 100, sizes=sizes)
    site.save("ring-ll", [200 if i % 2 else 90 - i for i in range(20)], sizes=sizes)
    report = site.tune("runs", *NO_EFA)
    assert kept(report) == [None] * 4 + ["ring/ll", None] * 8
    assert site.methods(sizes) == [method or "nccl" for method in kept(report)]
    assert "too-many-columns" in findings(report, "note")


# The table


@pytest.mark.parametrize("instance", [P5, "p5e.48xlarge", P5EN, "p6-b200.48xlarge"])
def test_table_differs_from_the_built_in_ones_only_where_it_gains(site, instance):
    measured = [(2, 8), (3, 8), (10, 8), (13, 8), (14, 8), (40, 1)]
    for nodes, per_node in measured:
        shape = {"nodes": nodes, "per_node": per_node}
        site.save("default", 100, preamble=site.plugin_log(instance), **shape)
        site.save("ring-ll", [150, 50, 50, 150], **shape)
    site.tune("runs")
    sizes = [size for shift in range(8, 38) for size in (1 << shift, 3 << shift)]
    counts = [*range(1, 18), 39, 40, 41, 72, 100, 4096, 5000]
    questions = [
        (collective, nodes * per_node, nodes, size)
        for collective in COLLECTIVES[2:]
        for nodes, per_node, size in itertools.product(counts, (1, 2, 8), sizes)
    ]
    usual, tuned = (site.ask(questions, instance, table) for table in (False, True))
    assert len(set(usual)) > 3
    changed = {q: new for q, old, new in zip(questions, usual, tuned, strict=True) if old != new}
    assert changed == {
        ("all_reduce", nodes * per_node, nodes, size): "ring/ll 0 0"
        for nodes, per_node in measured
        for size in (2 * M, 3 * M, 4 * M)
    }


def test_types_that_share_jobs_share_the_table_and_others_keep_their_own(site):
    site.save("default", 100)
    site.save("ring-ll", 50)
    site.refuses("give --instance", "runs")
    site.tune("runs", "--instance", "ml.p5.48xlarge")
    assert site.methods([M], P5) == site.methods([M], "p5e.48xlarge") == ["ring/ll"]
    question = [("all_reduce", 32, 4, M)]
    assert site.ask(question, P5EN) == site.ask(question, P5EN, False) != ["nccl 0 0"]


def test_odd_product_name_stays_one_pattern(site):
    name = "Rack [2], rev #3"
    site.save("default", 100, preamble=site.plugin_log(name))
    site.save("ring-ll", 50)
    site.tune("runs")
    assert (site.methods([M], name), site.methods([M], "Rack")) == (["ring/ll"], ["nccl"])


def test_outputs_of_other_hosts_or_tables_are_not_mixed(site):
    def with_default_of(preamble):
        return site.save("default", 100, shares=[1], preamble=preamble)

    site.save("default", 100)
    site.save("ring-ll", 50)
    for complaint, logs in (
        ("different built-in tables", [site.plugin_log(P5), site.plugin_log(P5EN)]),
        ("different built-in tables", [site.plugin_log(P5), OFF_EFA]),
        ("another type of host", [site.plugin_log("p4d.24xlarge"), site.plugin_log("g5.xlarge")]),
        ("other built-in tables than this command", [tables_line("built in, hash 00000001")]),
    ):
        paths = list(map(with_default_of, logs))
        site.refuses(complaint, "runs")
        for path in paths:
            path.unlink()
    assert not site.table.exists()
    with_default_of(tables_line("/old.tuner, hash 00000001"))
    assert findings(site.tune("runs", "--report-only", status=1)) == {"site-file"}


def test_run_without_the_tuner_is_a_rival_of_the_default(site):
    site.save("default", 100, preamble=site.plugin_log(P5))
    off = log("NET/weft: the tuner leaves every choice to NCCL: it is turned off.")
    site.save("default", [50, 50, 150, 150], preamble=off)
    site.tune("runs")
    assert site.methods(SIZES, P5) == ["nccl", "nccl", "tree/ll128", "tree/ll128"]


@pytest.mark.parametrize(("counts", "instance"), [(range(2, 67), "none"), (range(2, 70, 2), P5)])
def test_too_many_tables_are_refused(site, counts, instance):
    for nodes in counts:
        site.save("default", 100, nodes=nodes, per_node=1, sizes=[M])
        site.save("ring-ll", 50, nodes=nodes, per_node=1, sizes=[M])
    site.refuses("more than the 64 tables", "runs", "--instance", instance)
    assert not site.table.exists()


def test_table_that_the_plugin_would_refuse_is_not_written(site):
    for name, us in ("default", 100), ("ring-ll", 50):
        site.save(name, us, nodes=1, per_node=1025)
    site.refuses("the plugin would refuse the table", "runs", *NO_EFA)
    assert not site.table.exists()


def test_full_disk_leaves_the_old_table(site):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    site.table.write_text("mine")
    site.save("default", 100)
    site.save("ring-ll", 50)
    command = site.weft, "tune", "--force", "runs", *NO_EFA
    options = {"cwd": site.folder, "env": site.environment, "preexec_fn": limit_files}
    result = subprocess.run(command, capture_output=True, **options)
    assert result.returncode == 1 and b"cannot write site.tuner" in result.stderr
    assert site.table.read_text() == "mine" and not list(site.folder.glob("*.draft"))


def test_file_is_replaced_only_on_request_and_in_one_step(site):
    site.table.write_text("mine")
    site.table.chmod(0o640)
    site.refuses("site.tuner exists", "--", *site.job())
    site.refuses("cannot write no/such", "--output", "no/such", "--", *site.job())
    site.refuses("not a plain file", "--force", "--output", ".", "--", *site.job())
    assert not site.history.exists(), "nothing may run first"
    site.save("default", 100)
    site.save("ring-ll", 100)
    with site.table.open() as old:
        assert "Nothing gains" in site.run("runs", "--force", *NO_EFA)[0]
        assert old.read() == "mine"
    assert site.table.stat().st_mode & 0o777 == 0o640 and site.methods([M]) == ["nccl"]
    assert not list(site.folder.glob("*.draft"))


def test_file_that_appears_during_the_runs_is_kept_and_so_are_they(site):
    launcher = "sh", "-c", 'echo theirs >site.tuner; exec "$@"', "-"
    job = site.job("reduce_perf", collective="reduce")
    printed, errors = site.run("--repeat", 3, "--", *launcher, *job, status=1)
    assert "site.tuner exists" in errors and site.table.read_text() == "theirs\n"
    assert "The outputs are in" in printed and list(site.folder.glob("weft-tune.*/*.log"))


def test_wrong_command_line_exits_2(site):
    for line, complaint in (
        ("", "give a command after --, or saved outputs"),
        ("--", "give a command"),
        ("--fast", "unknown option --fast"),
        ("--repeat 2 -- true", "from 3 to 100"),
        ("--min-gain 2,5 runs", "a percentage"),
        ("--output= runs", "--output needs a value"),
        ("--instance p5 runs", "a whole type"),
        ("--min-gain 100 runs", "a percentage"),
        ("--min-gain=-1 runs", "a percentage"),
        ("--min-gain= runs", "a percentage"),
        ("--keep a runs", "need a command"),
        ("--repeat 3 runs", "need a command"),
        ("--timeout 3 runs", "need a command"),
        ("--report-only --output a runs", "writes no table"),
        ("--report-only --force runs", "writes no table"),
        ("-- srun -J all_reduce_perf build/alltoall_perf", "asks a tuner only about"),
    ):
        site.refuses(complaint, *line.split(), status=2)
    assert "It exits 1" in site.run("--help")[0]
