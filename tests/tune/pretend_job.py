"""Stands in for nccl-tests on a cluster, with times that a test has chosen.

Run as a program, it reads its cluster from the JSON in its first argument, and takes the tuner's
log and choices from the plugin's own code. `output` makes the text of a saved run.
"""

import json
import os
import subprocess
import sys
import time

COLLECTIVES = ("broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce")
ALGORITHMS = ("tree", "ring", "", "", "nvls", "nvlstree", "pat")
PROTOCOLS = ("ll", "ll128", "simple")

# For each release of nccl-tests that changed the layout: the columns before the times, a row's
# cells there after the count, the columns of one placement, and their cells.
LAYOUTS = {
    "1.0": ("bytes N type op", "float sum", "time algbw busbw res", "{ms:.6f} 1.00 1.00 2e-07"),
    "2.0": ("size count type redop", "float sum", "time algbw busbw error", "{us} 1.0 1.0 2e-07"),
    "2.0-gather": ("size count type", "float", "time algbw busbw error", "{us} 1.0 1.0 0e+00"),
    "2.0-root": ("size count type root", "float 0", "time algbw busbw error", "{us} 1 1 0e+00"),
    "2.13-gather": (
        "size count type redop root",
        "float -1",
        "time algbw busbw #wrong",
        "{us} 1.00 1.00 {wrong}",
    ),
    "2.13": (
        "size count type redop root",
        "float sum -1",
        "time algbw busbw #wrong",
        "{us} 1.00 1.00 {wrong}",
    ),
    "2.19": (
        "size count type redop root",
        "float sum -1",
        "time algbw busbw #wrong i_min i_max i_p99 i_cv%",
        "{us:.6e} 1.00 1.00 {wrong} 7.0 9.0 9.0 3.5",
    ),
}


def log(text, host="n0"):
    return f"{host}:71:71 [0] NCCL INFO {text}\n"


def device_line(release, rank, host):
    group = " Group  0" if release >= "2.13" else ""
    pid = f" Pid {4000 + rank}" if release >= "2.0" else ""
    return f"#  Rank {rank:2}{group}{pid} on {host:>10} device  0 [0x53] Pretend GPU\n"


def output(times, *, release="2.19", collective="all_reduce", nodes=4, per_node=8, **more):
    """`times` gives the microseconds of each size. `within` gives text to tear each row with."""
    first, cells, columns, placement = LAYOUTS[release]
    wrong, within = more.get("wrong", 0), more.get("within", lambda size: "")
    is_newest = release == "2.19"
    text = f"# Collective test starting: {collective}_perf\n" if is_newest else ""
    text += "# nThread 1 nGpus 1 validation: 1\n#\n" if release != "1.0" else ""
    text += "# Using devices\n"
    text += "".join(device_line(release, r, f"n{r // per_node}") for r in range(nodes * per_node))
    text += more.get("preamble", "")
    text += f"#\n#   {first}  {columns}  {columns}{'  timestamp' * is_newest}\n"
    for size, us in times.items():
        # The two placements differ, and only their mean is the time that was asked for.
        halves = [
            "  " + placement.format(us=us * share, ms=us * share / 1000, wrong=wrong)
            for share in (1.25, 0.75)
        ]
        text += f"{size:12}  {size // 4:12}  {cells}{within(size)}{halves[0]}{within(size)}"
        text += f"{halves[1]}{'  2026-01-02 03:04:05' * is_newest}\n"
    has_failed = wrong not in (0, "N/A")
    return text + f"# Out of bounds values : {'2 FAILED' if has_failed else '0 OK'}\n"


def choice_line(cluster, size, method):
    algorithm, protocol = method.split("/")
    if cluster.get("old_nccl"):
        numbers = ALGORITHMS.index(algorithm), PROTOCOLS.index(protocol)
        return log("{} Bytes -> Algo {} proto {} time 9.5".format(size, *numbers))
    if cluster["collective"] in ("all_gather", "reduce_scatter"):
        size //= cluster["nodes"] * cluster["per_node"]
    name = cluster["collective"].title().replace("_", "")
    algorithm = algorithm.replace("nvlstree", "nvls_tree").upper()
    return log(f"{name}: {size} Bytes -> Algo {algorithm} proto {protocol.upper()} channel")


def ask_tuner(cluster, ranks):
    """Returns the plugin's log, and the method that NCCL then runs for each size."""
    number = COLLECTIVES.index(cluster["collective"])
    questions = "".join(f"{number} {ranks} {cluster['nodes']} {s}\n" for s in cluster["sizes"])
    command = cluster["ask"], cluster["instance"]
    answers = subprocess.run(command, input=questions, capture_output=True, text=True, check=True)
    wishes = [line.split()[0] for line in answers.stdout.splitlines()]
    methods = [wish if wish in cluster["times"] else cluster["nccl"] for wish in wishes]
    return "".join(f"n0:71:71 [0] NCCL {x}" for x in answers.stderr.splitlines(True)), methods


def count_run(cluster, table):
    """Returns how many runs have had this table before."""
    with open(cluster["history"], "a+") as history:
        history.seek(0)
        before = [json.loads(line)["table"] for line in history].count(table)
        variables = {k: v for k, v in os.environ.items() if k.startswith("NCCL_")}
        print(json.dumps({"table": table, "pid": os.getpid()} | variables), file=history)
    return before


def main():
    cluster = json.loads(sys.argv[1])
    ranks = cluster["nodes"] * cluster["per_node"]
    table = os.path.basename(os.environ.get("WEFT_TUNER_FILE", "")).removesuffix(".tuner")
    turn = count_run(cluster, table)
    fault = cluster.get("faults", {}).get(f"{table}:{turn}")
    preamble, methods = ask_tuner(cluster, ranks)
    ran = dict(zip(cluster["sizes"], methods, strict=True))
    preamble += log(f"comm 0x1 rank 0 nRanks {ranks} nNodes {cluster['nodes']} localRanks 1")
    preamble += cluster.get("log", "")
    is_logged = os.environ.get("NCCL_DEBUG") == "INFO"
    logs_choices = is_logged and "TUNING" in os.environ.get("NCCL_DEBUG_SUBSYS", "")
    slowdown = 1 + turn / 1000 + 9 * logs_choices
    text = output(
        {s: cluster["times"][m][i] * slowdown for i, (s, m) in enumerate(ran.items())},
        collective=cluster["collective"],
        nodes=cluster["nodes"],
        per_node=cluster["per_node"],
        preamble=preamble * is_logged,
        wrong=3 * (fault == "wrong"),
        within=lambda size: choice_line(cluster, size, ran[size]) * logs_choices,
    )
    if fault in ("hang", "crash"):
        text = text[: text.index("# Out of")] + "\nn0:71:71 [0] a.cc:1 NCCL WARN it \x1bbroke\n"
    print(text, end="", flush=True)
    if fault == "hang":
        time.sleep(100)
    sys.exit(3 if fault else 0)


if __name__ == "__main__":
    main()
