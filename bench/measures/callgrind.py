"""Reads callgrind's files, and keeps what the plugin is answerable for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OPTIONS = (
    *("valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no", "--collect-bus=yes"),
    *("--compress-strings=no", "--compress-pos=no"),
)

# The driver then counts its own thread alone, and a plugin's thread that spins cannot starve it.
ONE_THREAD_OPTIONS = ("--collect-atstart=no", "--fair-sched=yes")

# So large that nothing is evicted: a miss is then the first touch of a line.
CACHE_OPTIONS = ("--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=67108864,16,64")


@dataclass(frozen=True)
class Cost:
    """Of one source line: its own, or the whole of its calls to a library such as libc."""

    owner: str  # "plugin" or "libfabric"
    function: str
    line: str
    callee: str | None
    events: Counter[str]  # callgrind's, and "calls"

    @property
    def is_plugins_own(self) -> bool:
        return self.owner == "plugin" and not self.callee


def trigger_of(file: Path) -> str | None:
    """The name that the program gave this dump."""
    prefix = "desc: Trigger: Client Request: "
    for line in file.read_text(errors="replace").splitlines():
        if line.startswith(prefix):
            return line.removeprefix(prefix)
    return None


def read_costs(file: Path, plugin: Path, left_out: tuple[Path, ...]) -> Iterator[Cost]:
    """Calls into `left_out`, which are files or directories, cost nothing."""

    def owner_of(library: str) -> str | None:
        if library == str(plugin):
            return "plugin"
        return "libfabric" if Path(library).name.startswith("libfabric.so") else None

    def is_helper(library: str) -> bool:
        return not owner_of(library) and not any(map(Path(library).is_relative_to, left_out))

    names: list[str] = []
    state: dict[str, str] = {}
    for line in file.read_text(errors="replace").splitlines():
        if line.startswith("events:"):
            names = line.split()[1:]
        elif not line[:1].isdigit():
            key, _, value = line.partition("=")
            state["fl" if key in ("fi", "fe") else key] = value
        else:
            calls, library = state.pop("calls", None), state.pop("cob", state["ob"])
            owner = owner_of(state["ob"])
            if not owner or (calls and not is_helper(library)):
                continue
            number, *counts = map(int, line.split())
            events = Counter(dict(zip(names, counts, strict=False)))
            events["calls"] = int(calls.split()[0]) if calls else 0
            where = f"{Path(state['fl']).name}:{number}"
            yield Cost(owner, state["fn"], where, state["cfn"] if calls else None, events)
