"""weft, a network plugin for NCCL. Call `enable()` before `init_process_group`."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from pathlib import Path

__all__ = ["TooLateError", "enable", "plugin_path"]

_PLUGIN = "libnccl-net-weft.so"
_VARIABLES = {"NCCL_NET_PLUGIN": "weft", "NCCL_NET": "weft", "NCCL_TUNER_PLUGIN": _PLUGIN}
_UNSET = ("NCCL_GIN_PLUGIN", "NCCL_RMA_PLUGIN")


class TooLateError(RuntimeError):
    """NCCL has chosen its network already."""


def plugin_path() -> Path:
    """The plugin that came with this package."""
    return Path(__file__).resolve().parent / "lib" / _PLUGIN


def _mapped_files() -> set[str]:
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    return {fields[5] for fields in (line.split(maxsplit=5) for line in lines) if len(fields) > 5}


def _has_communicator() -> bool:
    """The proxy thread of each listens on a socket with a name of its own kind."""
    lines = Path("/proc/self/net/unix").read_text(errors="replace").splitlines()
    sockets = {f"socket:[{line.split()[6]}]" for line in lines if "/nccl-socket-" in line}
    return any(Path(os.path.realpath(fd)).name in sockets for fd in Path("/proc/self/fd").iterdir())


def _sign_of_a_start(mapped: set[str]) -> str | None:
    """It imports nothing: a program that has not imported PyTorch has not started it either."""
    own = plugin_path().parent
    for file in sorted(mapped):
        if re.match(r"libnccl-(net|tuner)", Path(file).name) and own not in Path(file).parents:
            return f"this process has loaded {file}"
    if _has_communicator():
        return "NCCL has made a communicator"
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return "init_process_group has been called"
    return None


def _library_path() -> list[str]:
    path = os.environ.get("LD_LIBRARY_PATH")
    return path.split(":") if path else []


def _is_selected(mapped: set[str]) -> bool:
    """PyTorch may start NCCL only at the first collective, so the plugin need not be loaded yet."""
    is_set = all(os.environ.get(name) == value for name, value in _VARIABLES.items())
    on_path = (file for part in _library_path() if (file := Path(part, _PLUGIN)).exists())
    return is_set and (str(plugin_path()) in mapped or next(on_path, None) == plugin_path())


def enable() -> None:
    """Makes this copy of weft NCCL's network and tuner, here and in the processes started later.

    It does what `weft run` does, and NCCL then stops if it cannot use weft. Calling it again, or
    under `weft run`, does no harm. Raises TooLateError if NCCL has chosen another network already.
    """
    mapped = _mapped_files()
    if not _is_selected(mapped) and (sign := _sign_of_a_start(mapped)):
        raise TooLateError(
            f"weft_nccl.enable() comes too late: {sign}. Call it before init_process_group and "
            "any other use of NCCL, or start the job with 'weft run --'."
        )
    os.environ.update(_VARIABLES)
    for name in _UNSET:
        os.environ.pop(name, None)
    directory = str(plugin_path().parent)
    if _library_path()[:1] != [directory]:
        os.environ["LD_LIBRARY_PATH"] = ":".join([directory, *_library_path()])
    # The loader has read its path already. But it gives NCCL a library of that name that is loaded.
    ctypes.CDLL(str(plugin_path()), mode=os.RTLD_LOCAL)
