# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""From the first stalled transfer to the verdict, in guests. Most of that time is spent waiting
for timers, so emulation adds little to it."""

import json
import statistics

from harness import CM, Client, Daemon, Server, faults

TARGET_SECONDS = 2
PEERS = [f"192.0.2.{number}" for number in range(10, 15)]


def seconds_to_verdict(lab, monitor, peer):
    """The peer is known and well, so nothing but the stall prompts a probe."""
    Client(lab.a, CM, peer, size=16384).wait()
    lab.a.run("sleep 1")
    faults.small_hop(lab.b, 1500, to=peer)
    client = lab.a.start(f"""{CM} {peer} --size 16384 --retries 7 --give-up-ms 3000 |
                             {{ read -r connected; date +%s.%N; cat; }}""")
    monitor.wait_for(f'"{peer}".*-> mtu-black-hole.*\n')
    stalled = float(client.wait().stdout.split()[0])
    events = [json.loads(line) for line in monitor.stdout.split("\n")[:-1]]
    return next(event["time_usec"] for event in events if event["address"] == peer
                and "-> mtu-black-hole" in event["text"]) / 1e6 - stalled


def test_time_to_the_verdict_on_a_small_hop(lab):
    lab.b.add_addresses(*PEERS)
    lab.a.load_hook()
    Daemon(lab.a)
    Server(lab.b, CM)
    monitor = lab.a.start("exec rdmatunectl monitor -j")
    monitor.wait_for("Following")

    seconds = [seconds_to_verdict(lab, monitor, peer) for peer in PEERS]
    print(f"\nStall to verdict: median {statistics.median(seconds):.2f} s, "
          f"worst {max(seconds):.2f} s of {len(seconds)}; target {TARGET_SECONDS} s")
    assert min(seconds) > 0
