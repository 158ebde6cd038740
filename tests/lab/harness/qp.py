# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a QP really has."""

import functools
import ipaddress
import re
import struct
from dataclasses import dataclass, field

from . import host
from .guest import Guest
from .kernel import Kernel

TRACEFS = "/sys/kernel/tracing"
INSTANCE = f"{TRACEFS}/instances/lab"

# The bit of enum ib_qp_attr_mask that makes each fetched field count, and the field's type.
FIELDS = {
    "gid_high": (7, "u64"), "gid_low": (7, "u64"), "traffic_class": (7, "u8"),
    "mtu": (8, "u32"), "timeout": (9, "u8"), "retry_cnt": (10, "u8"), "rnr_retry": (11, "u8"),
    "min_rnr_timer": (15, "u8"), "peer_qpn": (20, "u32"),
}


@dataclass(frozen=True)
class QP:
    """Two QPs are equal if their tunable attributes are."""

    mtu: int  # bytes
    timeout: int
    retry_cnt: int
    rnr_retry: int
    min_rnr_timer: int
    traffic_class: int
    peer: str = field(compare=False)
    qpn: int = field(compare=False)
    peer_qpn: int = field(compare=False)


def gid_address(gid: str | bytes) -> str:
    address = ipaddress.IPv6Address(gid)
    return str(address.ipv4_mapped or address)


@functools.cache
def _offsets(kernel: Kernel) -> dict[str, int]:
    module = kernel.build(host.GUEST_FILES / "offsets") / "offsets.ko"
    symbols = re.findall(r"^(\w+) A offset_(\w+)$", host.run("nm", module), re.M)
    return {name: int(value, 16) for value, name in symbols}


class QPRecorder:
    """Records, until the test ends, what the rxe driver is given, after every hook has acted.
    It sees the QPs of kernel clients and of programs that print nothing."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        offsets = _offsets(guest.kernel)
        fetches = " ".join(f"{name}=+{offsets[name]}($arg2):{kind}"
                           for name, (_, kind) in FIELDS.items())
        probe = (f"p:lab/modify_qp rdma_rxe:rxe_modify_qp qpn=+{offsets['qpn']}($arg1):u32 "
                 f"mask=$arg3:u32 {fetches}")
        guest.run(f"""if [ ! -d {INSTANCE} ]; then
                          echo '{probe}' >>{TRACEFS}/kprobe_events
                          mkdir {INSTANCE}
                      fi
                      echo >{INSTANCE}/trace
                      echo 1 >{INSTANCE}/events/lab/enable""")
        guest.defer(f"echo 0 >{INSTANCE}/events/lab/enable")

    def take(self) -> list[QP]:
        """The connected QPs that have reached RTS since the last call, oldest first."""
        trace = self.guest.run(f"cat {INSTANCE}/trace; echo >{INSTANCE}/trace").stdout
        pending: dict[int, dict[str, int]] = {}
        ready = []
        for line in re.findall(r"modify_qp: .*", trace):
            event = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
            given = pending.setdefault(event["qpn"], {"qpn": event["qpn"]})
            given |= {name: event[name] for name, (bit, _) in FIELDS.items()
                      if event["mask"] >> bit & 1}
            if given.keys() >= FIELDS.keys():
                del pending[event["qpn"]]
                gid = struct.pack("<QQ", given.pop("gid_high"), given.pop("gid_low"))
                ready.append(QP(peer=gid_address(gid), mtu=128 << given.pop("mtu"), **given))
        return ready
