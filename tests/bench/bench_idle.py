# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the daemon costs a quiet host that has a device, whose counters it polls."""

import re

import pytest
from harness import CM, Client, Daemon, Server, eventually

CONNECTS, SECONDS = 500, 20


@pytest.mark.lab(guests=1, icount=True)
def test_idle(lab):
    """The guest's clock counts instructions, so the share is of a core that runs 10^9 a second."""
    def show(what):
        guest.run("sleep 8")  # for the dumps that follow a change
        readings = guest.run(f"cat {proc}/schedstat; sleep {SECONDS}; cat {proc}/schedstat").stdout
        before, after = (int(line.split()[0]) for line in readings.splitlines())
        resident_kb = re.findall(r"Rss: *(\d+)", guest.read(f"{proc}/smaps_rollup"))[0]
        print(f"  {what:<24}{(after - before) / SECONDS / 1e9:.4%} of a core (target 0.05%), "
              f"{int(resident_kb) * 1024 / 1e6:.1f} MB resident (target 8)")

    guest = lab.a
    daemon = Daemon(guest)
    proc = f"/proc/{daemon.job.pid}"
    print("\nIdle, with one soft-RoCE device")
    show("no connection")

    Server(guest, CM, quiet=1)
    client = Client(guest, CM, guest.address, connects=CONNECTS, messages=0, quiet=1,
                    hold_ms=3_600_000)
    client.job.wait_for(f'"connected": {CONNECTS}')
    eventually(lambda: daemon.json("status")["connections"] == 2 * CONNECTS)
    show(f"{2 * CONNECTS:,} open QPs")
