#!/usr/bin/env python3
"""usage: layers.py SRC_DIRECTORY

Checks the rules of "Layers" in docs/architecture.md, and prints each breach.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A folder may include only itself and those before it.
LAYERS = (
    "base",
    "gpu",
    "fabric",
    "platform",
    "topo",
    "tuner",
    "memory",
    "wire",
    "host",
    "transport/lane",
    "transport/conn",
    "transport/p2p",
    "transport/rma",
    "transport/failover",
    "transport/progress",
    "transport/api",
    "nccl",
    "cli",
)
MAX_CIRCLE = 3  # modules that include each other; a module is a .c file with its header
MAX_FILES = 40

INCLUDE = re.compile(r'^#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
LANE_PART = re.compile(r"\blane\)?->(conn|p2p|rma|failover|progress|api)\b")
CONNECTION_WRITE = re.compile(
    r"->(handshake|errors|mrs|connect)\.[\w.]+\s*(?:[|&+-]?=[^=]|\+\+|--)"
)
CONNECTION_OWNERS = {"connect": "transport/api"}  # The other parts belong to conn.

Sources = dict[Path, str]  # the code of each file, by its path below src


def level(path: Path) -> int | None:
    return next((i for i, layer in enumerate(LAYERS) if path.is_relative_to(layer)), None)


def includes(path: Path, sources: Sources) -> list[Path]:
    names = INCLUDE.findall(sources[path])
    paths = [
        Path(os.path.normpath(base / name)) for name in names for base in (path.parent, Path())
    ]
    return [header for header in paths if header in sources]


def upward_uses(sources: Sources) -> Iterator[str]:
    for path, code in sources.items():
        own = level(path)
        if own is None:
            yield f"{path} is in no layer"
            continue
        for header in includes(path, sources):
            if (level(header) or 0) > own:
                yield f"{path} includes {header}, which is in a layer above it"
        for part in sorted(set(LANE_PART.findall(code))):
            if LAYERS.index(f"transport/{part}") > own:
                yield f"{path} touches lane->{part}, which belongs to a layer above it"
        for part in sorted(set(CONNECTION_WRITE.findall(code))):
            owner = CONNECTION_OWNERS.get(part, "transport/conn")
            if path.is_relative_to("transport") and not path.is_relative_to(owner):
                yield f"{path} writes connection->{part}, which belongs to {owner}"


def circles(sources: Sources) -> Iterator[str]:
    reaches: dict[Path, set[Path]] = {path.with_suffix(""): set() for path in sources}
    for path in sources:
        reaches[path.with_suffix("")] |= {h.with_suffix("") for h in includes(path, sources)}
    for middle, onward in reaches.items():
        for reached in reaches.values():
            if middle in reached:
                reached |= onward
    found = {
        tuple(sorted(str(other) for other in reached if module in reaches[other]))
        for module, reached in reaches.items()
    }
    for circle in sorted(found):
        if len(circle) > MAX_CIRCLE:
            yield f"{len(circle)} modules include each other: {', '.join(circle)}"


def crowded_folders(sources: Sources) -> Iterator[str]:
    for folder, count in Counter(path.parent for path in sources).items():
        if count > MAX_FILES:
            yield f"{folder} has {count} files, which is more than {MAX_FILES}"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    root = Path(sys.argv[1])
    sources = {
        path.relative_to(root): COMMENT.sub("", path.read_text(encoding="utf-8"))
        for path in sorted(root.rglob("*.[ch]"))
    }
    if not sources:
        sys.exit(f"{root} has no C files")
    breaches = [*upward_uses(sources), *circles(sources), *crowded_folders(sources)]
    if breaches:
        sys.exit("\n".join(breaches))


if __name__ == "__main__":
    main()
