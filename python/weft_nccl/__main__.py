"""The `weft` that pip puts on the PATH. It replaces itself with the real command."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

COMMAND = Path(__file__).resolve().parent / "bin" / "weft"
CANNOT_EXECUTE = 126


def callers_environment() -> dict[bytes, bytes]:
    """os.environ will not do: in the C locale, Python adds LC_CTYPE to it."""
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    parts = (entry.partition(b"=") for entry in entries)
    return {name: value for name, _, value in parts if name}


def main() -> int:
    # Python ignores these two as it starts, and every process of the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(COMMAND, [str(COMMAND), *sys.argv[1:]], callers_environment())
    except OSError as error:
        print(f"weft: cannot start {COMMAND}: {error}. Install weft-nccl again.", file=sys.stderr)
        return CANNOT_EXECUTE


if __name__ == "__main__":
    sys.exit(main())
