# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The alert rules, under Prometheus's own tool. This needs no guest."""

from harness.host import SOURCE, run, unpacked


def test_alerts_fire_for_a_sick_host_and_not_for_a_quiet_one():
    promtool = unpacked("prometheus") / "usr/bin/promtool"
    assert "SUCCESS" in run(promtool, "check", "rules", SOURCE / "etc/rdmatune.alerts.yaml")
    assert "SUCCESS" in run(promtool, "test", "rules", SOURCE / "tests/docs/alerts.yaml")
