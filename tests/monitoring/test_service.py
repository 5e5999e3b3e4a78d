"""Tests the exporter's systemd unit, and the privileges that it and the DaemonSet grant."""

import os
import re

import pytest
from servers import EXAMPLES, exporter, made_up_job

from harness.fixtures import Testbed
from harness.processes import succeed
from harness.provide import provide

pytestmark = pytest.mark.suite("monitoring")

UNIT = (EXAMPLES / "weft-exporter.service").read_text()
DAEMON_SET = (EXAMPLES / "weft-exporter.yaml").read_text()


def test_systemd_accepts_the_unit(build, tmp_path):
    provide("packages", "systemd")
    unit = tmp_path / "weft-exporter.service"
    unit.write_text(UNIT.replace("/opt/weft/bin", str(build)))
    assert unit.name not in succeed("systemd-analyze", "verify", unit)


@pytest.mark.parametrize("user", [65533, 0], ids=["unit", "daemonset"])
def test_each_capability_is_needed_and_together_they_suffice(build, user):
    if os.geteuid():
        pytest.skip("needs root, to act as other users")
    testbed = Testbed(build, provide("libfabric", "best"))
    granted = re.search(r"AmbientCapabilities=(.*)", UNIT)[1].replace("CAP_", "").split()
    assert f"add: [{', '.join(granted)}]" in DAEMON_SET

    def sees(pid, capabilities):
        names = ",".join(["-all", *(f"+{name.lower()}" for name in capabilities)])
        launcher = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--nnp"]
        launcher += [f"--{kind}={names}" for kind in ("bounding-set", "inh-caps", "ambient-caps")]
        with exporter(testbed, launcher=launcher) as server:
            return f'weft_readable{{pid="{pid}",rank="7",job_id="4711"}} 1' in server.scrape()

    with made_up_job(user=65532, group=65532) as pid:
        assert sees(pid, granted)
        for missing in granted:
            assert not sees(pid, set(granted) - {missing}), missing
