"""The folder topology/ is consistent, and the rest of the project agrees with it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
sys.path += [str(SOURCE / "topology"), str(SOURCE / "tests/topo")]
import catalog  # noqa: E402
import describe  # noqa: E402
import machines  # noqa: E402
import tabulate  # noqa: E402

pytestmark = pytest.mark.suite("check")

TYPES = catalog.read_types()
MACHINES = {each.machine["name"]: each for each in TYPES if each.machine}
TYPE_NAME = r"\b[pg]\d[a-z0-9-]*\.\d+xlarge\b"


def count_parts(listed: catalog.InstanceType, part: str) -> int:
    return sum(name == part for bridge in listed.host_bridges for _, _, name in bridge.devices)


def embed(tmp_path: Path, text: str) -> subprocess.CompletedProcess[str]:
    (tmp_path / "new.ini").write_text(text)
    command = ["awk", "-f", str(catalog.FOLDER / "embed.awk")]
    command += [str(catalog.FOLDER / "instances/p4d.ini"), "new.ini"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize("name", MACHINES)
def test_facts_agree_with_the_pci_tree(name: str) -> None:
    listed = MACHINES[name]
    for key, part in ("gpus", "gpu"), ("nics", "nic"):
        assert key not in listed.plugin or int(listed.plugin[key]) == count_parts(listed, part)
    shapes = [(len(device.rails), len(device.gpus)) for device in machines.build(name).devices]
    rails, gpus, devices = (int(listed.machine[key]) for key in ("rails", "near_gpus", "devices"))
    assert shapes == [(rails, gpus)] * devices


@pytest.mark.parametrize("name", MACHINES)
def test_machine_gets_the_facts_of_its_own_file(name: str) -> None:
    prefixes = [each.plugin["name_prefix"] for each in TYPES if each.plugin]
    longest = max((prefix for prefix in prefixes if name.startswith(prefix)), key=len)
    assert longest == MACHINES[name].plugin.get("name_prefix", "")


def test_each_type_has_what_the_plugin_relies_on() -> None:
    for plugin in (each.plugin for each in TYPES if each.plugin):
        assert int(plugin["latency_us"]) > 0
        assert "nics" not in plugin or int(plugin["gpus"]) > 0


@pytest.mark.parametrize("name", MACHINES)
def test_capture_of_a_machine_is_described_as_its_file_has_it(name: str, tmp_path: Path) -> None:
    (tmp_path / "new.ini").write_text(describe.describe(machines.build(name).xml()))
    seen, listed = catalog.read_type(tmp_path / "new.ini"), MACHINES[name]
    assert repr(seen.host_bridges) == repr(listed.host_bridges).replace("far_nic", "nic")
    assert seen.parts == {part: kind for part, kind in listed.parts.items() if part != "far_nic"}


def test_tree_that_the_format_cannot_hold_is_refused() -> None:
    with pytest.raises(ValueError, match="more than one bus, row of ports or switch"):
        describe.describe(machines.build("unknown-rdma").xml())
    with pytest.raises(ValueError, match="no GPU and no NIC"):
        describe.describe("<topology/>")


def test_manual_has_the_current_tables() -> None:
    page = tabulate.PAGE.read_text("utf-8")
    assert tabulate.updated(page) == page, "run topology/tabulate.py"


@pytest.mark.parametrize(
    "file", ["topology/aws.tuner", "bench/tuner-survey", "tests/rigs/softefa/sysfs/make_tree.py"]
)
def test_types_that_are_named_elsewhere_have_a_file(file: str) -> None:
    names = set(re.findall(TYPE_NAME, (SOURCE / file).read_text("utf-8")))
    assert names and names <= set(MACHINES)


def test_plugin_matches_no_type_by_a_name_of_its_own() -> None:
    """Such a name would start a string, or follow ( or | in a pattern."""
    files = list(SOURCE.glob("src/**/*.[ch]"))
    named = [f for f in files if re.search(r'["(|][pg]\d[a-z0-9-]*[.*"]', f.read_text("utf-8"))]
    assert files and not named


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[plugin]\nname_prefix = p4d.\n", "p4d.ini has this name_prefix too"),
        ("[plugin]\nname_prefix = P9.\n", "new.ini:2: name_prefix may hold only"),
        ("[plugin]\ngpus = 8\n", "new.ini:1: this section has no name_prefix"),
        ("[plugin]\ngpus = 8 # all\n", "new.ini:2: the value must be"),
        ("[plugin]\ngpus 8\n", "new.ini:2: the line must be"),
        ("[plugins]\n", "new.ini:1: the section must be"),
    ],
)
def test_bad_file_stops_the_build(tmp_path: Path, text: str, complaint: str) -> None:
    result = embed(tmp_path, text)
    assert result.returncode == 1 and complaint in result.stderr and not result.stdout
