# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""RDMA netlink, as drivers/infiniband/core/nldev.c of Linux 6.12 answers it."""

import errno
import socket
import struct
from collections.abc import Callable, Iterator
from typing import Any

from . import netlink
from .adapter import RC, CmId, Device, Qp, fail
from .netlink import attribute, text, u8, u32, u64

GET, PORT_GET, RES_GET, QP_GET, CM_ID_GET, GET_CHARDEV, STAT_GET = 1, 5, 9, 10, 11, 15, 17

DEV_INDEX, DEV_NAME, PORT_INDEX, NODE_GUID, LID, PORT_STATE, NODE_TYPE = 1, 2, 3, 6, 9, 12, 14
SUMMARY, SUMMARY_ENTRY, SUMMARY_NAME, SUMMARY_COUNT = 15, 16, 17, 18
QPS, LQPN, RQ_PSN, SQ_PSN, TYPE, STATE, PID, KERNEL_NAME = 19, 21, 23, 24, 26, 27, 28, 29
RQPN = 22
CM_IDS, SOURCE, DESTINATION, NDEV_INDEX, CM_IDN, PROTOCOL, DRIVER_ID = 30, 33, 34, 50, 63, 67, 73
COUNTERS, COUNTER_ENTRY, COUNTER_NAME, COUNTER_VALUE, DEV_TYPE = 80, 81, 82, 83, 99

DRIVER_MLX5 = 1
CM_CONNECT = 5
ENTRIES_PER_DATAGRAM = 64


def handle(device: Device) -> bytes:
    return u32(DEV_INDEX, device.index) + text(DEV_NAME, device.name)


def describe_device(device: Device) -> bytes:
    return b"".join([handle(device), u32(PORT_INDEX, len(device.ports)),
                     u64(NODE_GUID, device.guid), u8(NODE_TYPE, 1),
                     u8(DEV_TYPE, 1) * device.smi, text(PROTOCOL, device.protocol)])


def describe_port(device: Device, number: int) -> bytes:
    port = device.query_port(number)
    netdev = port.netdev
    return b"".join([
        handle(device), u32(PORT_INDEX, number), u32(LID, port.lid) if port.lid else b"",
        u8(PORT_STATE, 4 if port.active else 1),
        u32(NDEV_INDEX, netdev.ifindex) if netdev and not netdev.in_pod and not port.lid else b""])


def summarise(device: Device, own_contexts: int) -> bytes:
    counts = {"qp": len(device.qps), "cm_id": len(device.cm_ids),
              "ctx": own_contexts + device.other_contexts}
    return handle(device) + attribute(SUMMARY, *(
        attribute(SUMMARY_ENTRY, text(SUMMARY_NAME, name), u64(SUMMARY_COUNT, count))
        for name, count in counts.items()))


def describe_counters(device: Device, number: int) -> bytes:
    return handle(device) + attribute(COUNTERS, *(
        attribute(COUNTER_ENTRY, text(COUNTER_NAME, name), u64(COUNTER_VALUE, value))
        for name, value in list(device.read_counters(number).items())))


def owner(qp: Qp) -> bytes:
    return u32(PID, qp.pid) if qp.pid else text(KERNEL_NAME, "nvme_rdma")


def describe_qp(device: Device, qp: Qp) -> bytes:
    device.query_qp(qp)
    return b"".join([u32(PORT_INDEX, qp.port), u32(LQPN, qp.number), owner(qp),
                     u32(RQPN, qp.remote), u32(RQ_PSN, qp.psn // 2) * (qp.kind == RC),
                     u32(SQ_PSN, qp.psn), u8(TYPE, qp.kind), u8(STATE, qp.state)])


def socket_address(kind: int, address: str, port: int) -> bytes:
    return attribute(kind, struct.pack("H", socket.AF_INET),
                     struct.pack("!H4s120x", port, socket.inet_aton(address)))


def describe_cm_id(device: Device, cm_id: CmId) -> bytes:
    return b"".join([u32(PORT_INDEX, cm_id.qp.port), u32(LQPN, cm_id.qp.number), u8(TYPE, RC),
                     u8(STATE, CM_CONNECT), socket_address(SOURCE, cm_id.local, 40000),
                     socket_address(DESTINATION, cm_id.peer, 4420), u32(CM_IDN, cm_id.number),
                     owner(cm_id.qp)])


def dump(device: Device, kind: str, table: int, items: dict[int, Any],
         describe: Callable[[Device, Any], bytes]) -> Iterator[bytes]:
    """res_get_common_dumpit() resumes by position, and an error drops the datagram in hand."""
    position = 0
    while batch := list(items.values())[position:position + ENTRIES_PER_DATAGRAM]:
        yield handle(device) + attribute(table, *(
            attribute(table + 1, describe(device, item)) for item in batch))
        position += len(batch)
        device.during_dump(kind)


def one(device: Device, port: int, item: Qp | CmId | None,
        describe: Callable[[Device, Any], bytes]) -> bytes:
    """res_get_common_doit() insists on a port."""
    if not port:
        raise fail(errno.EINVAL)
    if not item:
        raise fail(errno.ENOENT)
    return handle(device) + describe(device, item)


def replies(devices: dict[int, Device], contexts: dict[int, int],
            request: bytes) -> Iterator[bytes]:
    _, kind, flags, _, _ = netlink.HEADER.unpack_from(request)
    command, dumping = kind & 0x3FF, flags & netlink.DUMP
    given = {key: netlink.number(value) for key, value in netlink.attributes(request[16:]).items()}
    if dumping and command in (GET, RES_GET):
        position = 0
        while batch := [each for each in list(devices.values()) if each.listed][position:][:8]:
            for each in batch:
                yield (describe_device(each) if command == GET
                       else summarise(each, contexts[each.index]))
            position += len(batch)
            if command == GET:
                batch[-1].during_dump("device")
        return
    device, port = devices.get(given.get(DEV_INDEX, -1)), given.get(PORT_INDEX, 0)
    if not device:
        raise fail(errno.EINVAL)
    if command == GET:
        yield describe_device(device)
    elif command == PORT_GET:
        yield describe_port(device, port)
    elif command == RES_GET:
        yield summarise(device, contexts[device.index])
    elif command == STAT_GET:
        yield describe_counters(device, port)
    elif command == GET_CHARDEV and not device.smi:
        yield u32(DRIVER_ID, DRIVER_MLX5)
    elif command == QP_GET and dumping:
        yield from dump(device, "qp", QPS, device.qps, describe_qp)
    elif command == QP_GET:
        yield one(device, port, device.qps.get(given[LQPN]), describe_qp)
    elif command == CM_ID_GET and dumping:
        yield from dump(device, "cm_id", CM_IDS, device.cm_ids, describe_cm_id)
    elif command == CM_ID_GET:
        yield one(device, port, device.cm_ids.get(given[CM_IDN]), describe_cm_id)
    else:
        raise fail(errno.EOPNOTSUPP)
