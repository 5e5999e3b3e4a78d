#!/usr/bin/env python3
"""Rewrites the tables of docs/instance-types.md from the files of topology/instances."""

import argparse
import re
from collections.abc import Iterator

import catalog

PAGE = catalog.FOLDER.parent / "docs/instance-types.md"

NCCL_FILES = {
    "none": "None",
    "links": "Widens the links",
    "switches": "Adds the hidden switches",
    "numa_nodes": "Adds the hidden NUMA nodes",
}
SOURCES = {"capture": "A capture", "description": "Part of a capture", "guess": "A guess"}
NCCL_DEFAULTS = {
    "large_buffers": "buffers",
    "large_nvls_chunks": "NVLS chunks",
    "no_forced_flush": "no flush",
    "one_device_per_gpu": "one device",
}
RULES = {
    "pairs_share_cards": "paired NICs",
    "prefers_near_nics": "near NICs only",
    "has_nvlink_managers": "NVLink managers",
    "writes_in_line_order": "ordered writes",
}


def device_rows() -> Iterator[list[str]]:
    yield ["Type", "Devices", "Rails of each", "Gb/s of each", "Topology file", "Tuner", "Source"]
    machines = [each.machine for each in catalog.read_types() if each.machine]
    for machine in sorted(machines, key=lambda machine: machine["name"]):
        yield [
            *(machine[key] for key in ("name", "devices", "rails", "gbps")),
            NCCL_FILES[machine["nccl_file"]],
            "Yes" if machine["name"] in catalog.tuned_names() else "No",
            SOURCES[machine["layout_source"]],
        ]


def default_rows() -> Iterator[list[str]]:
    yield ["Name starts with", "Latency, µs", "Expects GPUDirect", "NCCL's variables", "Rules"]
    plugins = [each.plugin for each in catalog.read_types() if each.plugin]
    for plugin in sorted(plugins, key=lambda plugin: plugin["name_prefix"] or "~"):
        yield [
            f"`{plugin['name_prefix']}`" if plugin["name_prefix"] else "Anything else",
            plugin["latency_us"],
            "Yes" if plugin.get("needs_gpudirect") == "true" else "No",
            ", ".join(NCCL_DEFAULTS[name] for name in plugin.get("nccl_defaults", "").split()),
            ", ".join(text for key, text in RULES.items() if plugin.get(key) == "true"),
        ]


def updated(page: str) -> str:
    for name, (heading, *rows) in ("devices", device_rows()), ("defaults", default_rows()):
        lines = [heading, ["---"] * len(heading), *rows]
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        place = f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)"
        page, count = re.subn(place, f"\\1\n{table}\n\\2", page)
        if count != 1:
            raise SystemExit(f"{PAGE} needs one line <!-- {name} -->, and <!-- end --> after it")
    return page


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
