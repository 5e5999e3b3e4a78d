"""The check of src's layers finds each kind of breach."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.suite("scripts")

CHECKER = Path(__file__).resolve().parents[2] / "scripts/lib/layers.py"


def circle(length):
    return {f"base/m{i}.h": f'#include "base/m{(i + 1) % length}.h"' for i in range(length)}


def check(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return subprocess.run(
        [sys.executable, CHECKER, folder], capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"wire/a.c": '#include "host/b.h"', "host/b.h": ""}, "in a layer above it"),
        ({"transport/conn/a.c": "x = connection->lane->failover;"}, "touches lane->failover"),
        ({"wire/a.c": '#include "../host/b.h"', "host/b.h": ""}, "in a layer above it"),
        ({"wire/a.c": "#include <host/b.h>", "host/b.h": ""}, "in a layer above it"),
        ({"transport/api/a.c": "connection->handshake.pending |= 1;"}, "belongs to transport/conn"),
        ({"transport/a.c": ""}, "is in no layer"),
        (circle(4), "4 modules include each other"),
        ({f"base/m{i}.c": "" for i in range(41)}, "has 41 files"),
        ({}, "no C files"),
    ],
)
def test_breach_is_named(tmp_path, files, complaint):
    result = check(tmp_path, files)
    assert result.returncode == 1
    assert complaint in result.stderr


def test_what_the_rules_allow_passes(tmp_path):
    files = circle(3) | {
        "host/a.c": '#include "base/m0.h"\n/* lane->api is not touched here. */',
        "transport/api/b.c": "x = lane->conn.stalled;",
    }
    assert check(tmp_path, files).returncode == 0
