# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Network faults. Each lasts until the test ends, its `with` block ends, or `repair()`.

Packets are dropped as they reach `guest`: rxe fails a QP at once if its own host drops them.
With `to`, only packets for that address of the guest are affected.
"""

import itertools
import time
from dataclasses import dataclass

from .agent import Job
from .guest import Guest

ROCE = "udp dport 4791"
PROBES = ["icmp type echo-request", "icmpv6 type echo-request"]

_numbers = itertools.count()


@dataclass
class Fault:
    guest: Guest
    remedy: str

    def repair(self) -> None:
        self.guest.run(self.remedy)

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, *_: object) -> None:
        self.repair()


def _drop_rules(guest: Guest, matches: list[str], to: str | None) -> tuple[str, str]:
    """The commands that start and end the dropping."""
    table = f"netdev fault{next(_numbers)}"
    family = "ip6" if to and ":" in to else "ip"
    if to:
        other_probe = PROBES[family == "ip"]
        matches = [f"{family} daddr {to} {match}" for match in matches if match != other_probe]
    rules = "".join(f"{match} drop; " for match in matches)
    guest.defer("nft flush ruleset")
    chain = f'chain wire {{ type filter hook ingress device "eth0" priority 0; {rules}}}'
    return f"nft 'table {table} {{ {chain}; }}'", f"nft delete table {table}"


def drop(guest: Guest, *matches: str, to: str | None = None) -> Fault:
    """Drops what any of these nftables expressions matches."""
    start, end = _drop_rules(guest, list(matches), to)
    guest.run(start)
    return Fault(guest, end)


def silence(guest: Guest, to: str | None = None, probes: bool = True) -> Fault:
    """A dead peer: no RoCE and, unless `probes` is false, no ping. ARP and TCP still work."""
    return drop(guest, ROCE, *(PROBES if probes else []), to=to)


def outage(guest: Guest, seconds: float, to: str | None = None) -> Job:
    """A silence that the guest itself times. Returns, once it has begun, the job that ends it."""
    start, end = _drop_rules(guest, [ROCE, *PROBES], to)
    job = guest.start(f"{start}; echo begun; sleep {seconds}; {end}")
    job.wait_for("begun")
    return job


def small_hop(guest: Guest, mtu: int, to: str | None = None) -> Fault:
    """A switch that silently drops IP packets above `mtu`. Put it on both guests for both ways."""
    return drop(guest, f"meta length > {mtu}", to=to)


def loss(guest: Guest, percent: int, to: str | None = None) -> Fault:
    """Random loss of UDP and ICMP, whatever the size."""
    chance = f"numgen random mod 100 < {percent}"
    return drop(guest, f"meta l4proto {{ udp, icmp, icmpv6 }} {chance}", to=to)


def link_mtu(guest: Guest, mtu: int) -> Fault:
    """The guest's own MTU. Unlike most adapters, virtio still takes larger frames."""
    remedy = "ip link set eth0 mtu 9000"
    guest.defer(remedy)
    guest.run(f"ip link set eth0 mtu {mtu}")
    return Fault(guest, remedy)


def link_flap(guest: Guest, seconds: float) -> float:
    """Pulls the guest's cable. Returns, once the port is back, how long it was seen to be down."""
    def until(state: str) -> str:
        return f"until grep -q {state} /sys/class/net/eth0/operstate; do sleep 0.02; done"

    guest.machine.set_carrier(False)
    try:
        guest.run(until("down"))  # the kernel may take a second to say so
        start = time.monotonic()
        time.sleep(seconds)
    finally:
        guest.machine.set_carrier(True)
        guest.run(until("up"))
    return time.monotonic() - start
