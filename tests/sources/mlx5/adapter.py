# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What mlx5_ib keeps for a device, and what each call costs its firmware.

It follows drivers/infiniband/hw/mlx5 of Linux 6.12, and the comments name the functions. No
adapter has been compared with it.
"""

import errno
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

RC, UD, RAW_PACKET, GSI = 2, 4, 8, 1
INIT, RTS, FAILED = 1, 3, 6
GID_INFINIBAND, GID_ROCE_V1, GID_ROCE_V2 = 0, 1, 2

# counters.c, in its order.
COUNTERS = """
    rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect out_of_buffer
    out_of_sequence duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err
    local_ack_timeout_err resp_local_length_error resp_cqe_error req_cqe_error
    req_remote_invalid_request req_remote_access_errors resp_remote_access_errors
    resp_cqe_flush_error req_cqe_flush_error req_transport_retries_exceeded
    req_rnr_retries_exceeded roce_adp_retrans roce_adp_retrans_to roce_slow_restart
    roce_slow_restart_cnps roce_slow_restart_trans rp_cnp_ignored rp_cnp_handled
    np_ecn_marked_roce_packets np_cnp_sent rx_icrc_encapsulated
""".split()


def fail(code: int) -> OSError:
    return OSError(code, errno.errorcode[code])


class Firmware:
    """One for each adapter: its VFs share it."""

    def __init__(self) -> None:
        self.commands: Counter[str] = Counter()
        self.timeout = 60.0  # of a stuck command: mlx5_tout_ms(dev, CMD)
        self.waiting: Counter[str] = Counter()
        self.working = threading.Event()
        self.working.set()
        self.lock = threading.Lock()

    @property
    def stuck(self) -> int:
        """How many readings of ports, counters and QPs are waiting."""
        return sum(self.waiting[what] for what in ("port", "counters", "qp"))

    def run(self, what: str, count: int = 1) -> None:
        with self.lock:
            self.commands[what] += count
            self.waiting[what] += 1
        answered = self.working.wait(self.timeout)
        with self.lock:
            self.waiting[what] -= 1
        if not answered:
            raise fail(errno.ETIMEDOUT)


@dataclass
class Netdev:
    name: str
    ifindex: int
    in_pod: bool = False
    ipoib_guid: bytes | None = None
    addresses: list[str] = field(default_factory=list)
    statistics: Counter[str] = field(default_factory=Counter)
    down_reason: int | None = None  # enum ethtool_link_ext_state
    bond: int = 0  # its ifindex


@dataclass
class Gid:
    address: str
    kind: int
    ifindex: int


@dataclass
class Port:
    netdev: Netdev | None
    active: bool = True
    mtu: int = 5
    lid: int = 0  # not 0 on InfiniBand
    representor: bool = False
    gids: dict[int, Gid] = field(default_factory=dict)
    counters: dict[str, int] | None = field(default_factory=lambda: dict.fromkeys(COUNTERS, 0))

    @property
    def gid_table_size(self) -> int:
        """mlx5_query_port_roce() leaves it 0 for a representor."""
        return 0 if self.representor else 8 if self.lid else 255


@dataclass
class Qp:
    number: int
    kind: int = RC
    port: int = 1
    state: int = RTS
    pid: int = 0
    packets_per_second: int = 1000
    queryable: bool = True
    remote: int = 77
    made: float = field(default_factory=time.monotonic)

    @property
    def psn(self) -> int:
        return int((time.monotonic() - self.made) * self.packets_per_second) & 0xFFFFFF


@dataclass
class CmId:
    number: int
    qp: Qp
    local: str
    peer: str


@dataclass
class Device:
    index: int
    name: str
    firmware: Firmware
    ports: list[Port]
    guid: int
    virtual: bool = False
    protocol: str = "roce"
    smi: bool = False  # a sub-device, which has no uverbs node
    listed: bool = True  # False while it is being removed, when only its index still finds it
    other_contexts: int = 0  # programs that have it open
    qps: dict[int, Qp] = field(default_factory=dict)
    cm_ids: dict[int, CmId] = field(default_factory=dict)
    next_number: int = 0x100
    # Called between two datagrams of a dump, with "device", "qp" or "cm_id".
    during_dump: Callable[[str], object] = lambda kind: None

    def query_port(self, number: int) -> Port:
        if not 1 <= number <= len(self.ports):
            raise fail(errno.EINVAL)
        port = self.ports[number - 1]
        # mlx5_query_hca_port() and mlx5_query_port_roce().
        self.firmware.run("port", 5 if port.lid else 1 if port.representor else 2)
        return port

    def read_counters(self, number: int) -> dict[str, int]:
        """do_get_hw_stats() asks for the Q counters, the port's and those of congestion."""
        counters = self.ports[number - 1].counters
        if counters is None:
            raise fail(errno.EINVAL)
        self.firmware.run("counters", 3)
        return counters

    def query_qp(self, qp: Qp) -> None:
        """mlx5_ib_query_qp() is one command. mlx4 and mana refuse some QPs."""
        if not qp.queryable:
            raise fail(errno.EOPNOTSUPP)
        self.firmware.run("qp")

    def add_qp(self, kind: int = RC, port: int = 1) -> Qp:
        self.next_number += 1
        qp = self.qps[self.next_number] = Qp(self.next_number, kind, port)
        return qp

    def connect(self, peer: str, local: str | None = None) -> Qp:
        """A connection by the CM. Its id has the number of its QP."""
        gids = self.ports[0].gids
        qp = self.add_qp()
        self.cm_ids[qp.number] = CmId(qp.number, qp, local or gids[max(gids)].address, peer)
        return qp

    def destroy(self, qp: Qp) -> None:
        self.cm_ids.pop(qp.number, None)
        del self.qps[qp.number]
