"""Real NCCL's signals stay exact where a rank's mapping of its GPU lies, and ranks then differ."""

import re

import evidence
import pytest
from jobs import Stack
from onesided_cases import MAPPING_DRIVER, exchanges, working

from harness.fixtures import Nccl
from harness.provide import provide

pytestmark = pytest.mark.suite("onesided")


def took(*ways):
    """Each rank names its way once, and none has a window that goes another."""

    def check(found):
        for rank, (log, way) in enumerate(zip(found.logs, ways, strict=True)):
            named = re.findall(r"(?:reach the GPU|its signals go) by (\w+)", log)
            if named != [way]:
                yield f"rank {rank} should take {way}, but its log names {named}"

    return check


@pytest.fixture
def exchange(pytestconfig, build, cpunccl, tmp_path):
    def run(release, last_ranks_setting, *checks, **settings):
        number = tuple(map(int, release.split(".")))[:2]
        nccl = Nccl(cpunccl, provide("onesided", release), number, f"onesided-check-{release}")
        options = f"-s {last_ranks_setting}"
        settings["SOFTEFA_GDRCOPY"] = "1"
        case = working("ways", exchanges(release), *checks, options=options, settings=settings)
        Stack(pytestconfig, build, nccl, tmp_path).check(case)

    return run


def caught_lying(way):
    return evidence.logged(f"Not by {way}: stores to the mapping do not reach the GPU")


def test_rank_whose_mmap_lies_takes_gdrcopy_beside_mapped_dmabufs(exchange):
    checks = (took("dmabuf", "dmabuf", "gdrcopy"), caught_lying("dmabuf"))
    exchange("2.30.7", "SOFTCUDA_MMAP=lies", *checks, **MAPPING_DRIVER)


def test_rank_whose_gdrcopy_lies_takes_loopback_beside_gdrcopy(exchange):
    """This release resets its indexed signals too by a store."""
    checks = (took("gdrcopy", "gdrcopy", "loopback"), caught_lying("gdrcopy"))
    exchange("2.29.7", "SOFTGDR_FAULT=lies", *checks, SOFTCUDA_VERSION="13020")
