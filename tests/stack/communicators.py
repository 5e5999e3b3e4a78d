"""Runs a list of steps on two ranks of real NCCL, each a host of the stand-ins.

    communicators.py LIBNCCL LOGS STEP...

NAME=VALUE  sets a variable           open[:NETNAME]  makes a communicator
sum         verifies an all-reduce    swap            verifies a send and a receive
close       destroys it               abort           aborts it
start       starts an all-reduce      wait            waits for that, as a program does
sleep:SECS                            die             ends the process at once
lock:BYTES  limits locked memory      await_line:TEXT waits for NCCL's log to hold it

A step that begins with "0/" or "1/" is for that rank only. "alone" opens a communicator of one.
NCCL's logs go to LOGS, unless that is "-". Each rank's exit status is printed.
"""

import ctypes
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

RANKS = 2
COUNT = 256  # Small enough for NCCL to prefer LL.
INT32, SUM = 2, 0
DEFAULT_COPY, UNDEFINED = 4, -(2**31)
Values = ctypes.c_int32 * COUNT


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 128),)


class Config(ctypes.Structure):
    """ncclConfig_t as of 2.17.1. Later releases fill in the rest."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("magic", ctypes.c_uint),
        ("version", ctypes.c_uint),
        ("numbers", ctypes.c_int * 4),
        ("net_name", ctypes.c_char_p),
        ("split_share", ctypes.c_int),
    )


class Rank:
    def __init__(self, index: int, pipe: tuple[int, int]) -> None:
        self.index, self.pipe = index, pipe
        self.library = ctypes.CDLL(None)
        self.comm, self.stream = ctypes.c_void_p(), ctypes.c_void_p()
        self.input, self.output = ctypes.c_void_p(), ctypes.c_void_p()
        self.size = ctypes.c_size_t(ctypes.sizeof(Values))
        self.count = ctypes.c_size_t(COUNT)
        self.call("cudaSetDevice", 0)
        self.call("cudaStreamCreateWithFlags", ctypes.byref(self.stream), 1)
        for buffer in self.input, self.output:
            self.call("cudaMalloc", ctypes.byref(buffer), self.size)
        values = Values(*(i + index for i in range(COUNT)))
        self.call("cudaMemcpy", self.input, values, self.size, DEFAULT_COPY)

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self.library, name)(*arguments):
            print(f"rank {self.index}: {name} returned {result}", flush=True)
            os._exit(3)

    def expect(self, wanted: list[int]) -> None:
        found = Values()
        self.wait()
        self.call("cudaMemcpy", found, self.output, self.size, DEFAULT_COPY)
        assert list(found) == wanted, "wrong results"

    def open(self, net_name: str | None = None) -> None:
        unique = UniqueId()
        if self.index == 0:
            self.call("ncclGetUniqueId", ctypes.byref(unique))
            os.write(self.pipe[1], bytes(unique))
        else:
            unique = UniqueId.from_buffer_copy(os.read(self.pipe[0], ctypes.sizeof(unique)))
        name = net_name.encode() if net_name else None
        config = Config(ctypes.sizeof(Config), 0xCAFEBEEF, 21701, (UNDEFINED,) * 4, name, UNDEFINED)
        comm = ctypes.byref(self.comm)
        self.call("ncclCommInitRankConfig", comm, RANKS, unique, self.index, ctypes.byref(config))

    def alone(self) -> None:
        self.call("ncclCommInitAll", ctypes.byref(self.comm), 1, None)

    def start(self) -> None:
        buffers = self.input, self.output, self.count
        self.call("ncclAllReduce", *buffers, INT32, SUM, self.comm, self.stream)

    def wait(self) -> None:
        error = ctypes.c_int()
        while self.library.cudaStreamQuery(self.stream):
            self.call("ncclCommGetAsyncError", self.comm, ctypes.byref(error))
            if error:
                print(f"rank {self.index}: NCCL reported error {error.value}", flush=True)
                os._exit(3)
            time.sleep(0.005)

    def sum(self) -> None:
        self.start()
        self.expect([2 * i + 1 for i in range(COUNT)])

    def swap(self) -> None:
        other = 1 - self.index
        self.call("ncclGroupStart")
        self.call("ncclSend", self.input, self.count, INT32, other, self.comm, self.stream)
        self.call("ncclRecv", self.output, self.count, INT32, other, self.comm, self.stream)
        self.call("ncclGroupEnd")
        self.expect([i + other for i in range(COUNT)])

    def close(self) -> None:
        self.call("ncclCommDestroy", self.comm)

    def abort(self) -> None:
        self.call("ncclCommAbort", self.comm)

    def sleep(self, seconds: str) -> None:
        time.sleep(float(seconds))

    def lock(self, size: str) -> None:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (int(size), int(size)))

    def await_line(self, text: str) -> None:
        log = Path(os.environ["NCCL_DEBUG_FILE"])
        while not re.search(f"NET/weft: .*{text}", log.read_text()):
            time.sleep(0.05)

    def die(self) -> None:
        os._exit(0)

    def take(self, step: str) -> None:
        if step.startswith(f"{1 - self.index}/"):
            return
        step = step.removeprefix(f"{self.index}/")
        if "=" in step:
            os.putenv(*step.split("=", 1))
        else:
            name, *arguments = step.split(":")
            getattr(self, name)(*arguments)


def run_rank(index: int, pipe: tuple[int, int], logs: str, steps: list[str]) -> None:
    if logs != "-":
        os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_FILE=str(Path(logs, f"rank{index}.log")))
    rank = Rank(index, pipe)
    for step in steps:
        rank.take(step)


def main(library: str, logs: str, *steps: str) -> int:
    """The stand-in has to find NCCL loaded at the start, so each rank is a new process."""
    if "RANK_PIPE" in os.environ:
        reader, writer = map(int, os.environ["RANK_PIPE"].split())
        run_rank(int(os.environ["NCCL_HOSTID"]), (reader, writer), logs, list(steps))
        return 0
    pipe = os.pipe()
    ranks = [
        subprocess.Popen(
            ["timeout", "60", sys.executable, "-S", __file__, library, logs, *steps],
            pass_fds=pipe,
            env=os.environ
            | dict.fromkeys(("NCCL_HOSTID", "SOFTEFA_HOST"), str(index))
            | {
                "LD_PRELOAD": f"{os.environ['LD_PRELOAD']}:{library}",
                "RANK_PIPE": f"{pipe[0]} {pipe[1]}",
            },
        )
        for index in range(RANKS)
    ]
    for index, rank in enumerate(ranks):
        print(f"rank {index} exited with status {rank.wait()}", flush=True)
    return int(any(rank.returncode for rank in ranks))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
