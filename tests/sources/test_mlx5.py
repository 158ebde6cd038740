# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The real daemon on the stand-in for mlx5."""

import itertools
import os
import queue
import signal
import socket
import struct
import threading
import time

import pytest
from mlx5 import netlink
from mlx5.adapter import RC
from mlx5.host import Host
from rig import PATIENCE, until


@pytest.fixture
def host(idle):
    idle.start_bus()
    return Host(idle)


def start(host):
    host.start()
    return host.rig.client()


def ports(host):
    return {port["device"]: port for port in host.rig.json("ports")}


def peers(host):
    return {peer["address"]: peer for peer in host.rig.json("peers")}


def test_hung_firmware_holds_up_nothing_else(host):
    stuck, sound = host.add_roce("mlx5_0", "10.0.0.1"), host.add_roce("mlx5_1", "10.1.0.1")
    stuck.connect("10.0.0.2")
    systemd = host.rig.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(host.rig.folder / "notify"))
    host.rig.environment.update(NOTIFY_SOCKET=systemd.getsockname(), WATCHDOG_USEC="2000000")
    notices: queue.Queue[bytes] = queue.Queue()

    def listen():
        while notice := systemd.recv(256):
            notices.put(notice)

    threading.Thread(target=listen, daemon=True).start()
    host.rig.callback(systemd.shutdown, socket.SHUT_RD)
    bus = start(host)
    until(lambda: "10.0.0.2" in peers(host))

    began = time.monotonic()
    stuck.firmware.working.clear()
    until(lambda: stuck.firmware.stuck)
    assert bus.get()["Version"]
    sound.connect("10.1.0.2")
    until(lambda: "10.1.0.2" in peers(host))
    host.set_link(sound, False)
    until(lambda: ports(host)["mlx5_1"]["state"] == "down")
    host.add_roce("mlx5_2")
    until(lambda: "mlx5_2" in ports(host))
    host.rig.ctl("set", "10.1.0.2", "survive=20s")
    until(lambda: any("10.1.0.2" in path.read_text() for path in host.rig.state.glob("state")))
    host.rig.policy.write_text("rules: [{name: named, match: {peers: node7}, survive: 8s}]")
    host.rig.ctl("reload")
    until(lambda: host.rig.json("explain", "10.1.0.7")["rule"] == "named")
    until(lambda: "mlx5_0 does not answer" in host.rig.log())
    notices.queue.clear()
    until(lambda: notices.get(timeout=PATIENCE) == b"WATCHDOG=1")
    host.rig.stop()
    # The first command is still waiting, and no other was piled on it.
    assert stuck.firmware.stuck == 1 and time.monotonic() - began < 60


def test_an_adapter_that_hangs_at_start_is_added_when_it_answers(host):
    stuck = host.add_roce("mlx5_0")
    host.add_roce("mlx5_1")
    stuck.firmware.working.clear()
    start(host)
    until(lambda: list(ports(host)) == ["mlx5_1"])
    stuck.firmware.working.set()
    until(lambda: "mlx5_0" in ports(host))


def test_an_adapter_whose_commands_time_out_is_tried_again(host):
    device = host.add_roce("mlx5_0")
    device.firmware.timeout = 0.01
    device.firmware.working.clear()
    start(host)
    until(lambda: host.commands()["port"])
    assert not ports(host)
    device.firmware.working.set()
    until(lambda: ports(host).get("mlx5_0", {}).get("mtu") == 4096)


def connections(host):
    return {(row["device"], row["qpn"]) for row in host.rig.json("connections")}


def await_equal_lists(host):
    until(lambda: connections(host) == {(device.name, qp.number)
                                        for device in host.devices.values()
                                        for qp in device.qps.values() if qp.kind == RC})


def report(host, device, qp, remote=0):
    peer = socket.inet_pton(socket.AF_INET6, f"::ffff:10.0.0.{qp.number % 100 + 2}")
    values = bytes([14, 7, 7, 12, 3]) * 2
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as hook:
        hook.sendto(struct.pack("HHII4x16s16x10sBBI4xI16s", 2, 0, qp.number, 0, peer, values, 1,
                                104, device.index, remote, b"trainer"),
                    str(host.rig.runtime / "reports"))


def known(host):
    await_equal_lists(host)
    return {row["qpn"]: row["timeout"] for row in host.rig.json("connections") if row["address"]}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's reports count")
def test_a_restart_hands_on_what_is_still_the_same_connection(host):
    device = host.add_roce("mlx5_0", "10.0.0.1")
    same, reconnected, passed_on, gone = qps = [device.add_qp() for _ in range(4)]
    for qp in qps:
        qp.pid = os.getpid()
    start(host)
    await_equal_lists(host)
    for qp in qps:
        report(host, device, qp)
    until(lambda: len(known(host)) == 4)

    host.rig.stop(signal.SIGUSR2)
    reconnected.remote += 1
    passed_on.pid = 1
    device.destroy(gone)
    start(host)
    assert known(host) == {same.number: 14}
    host.rig.stop(signal.SIGKILL)
    start(host)
    assert known(host) == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's reports count")
def test_a_restart_does_not_give_a_new_qp_the_peer_of_one_that_no_dump_had_listed(host):
    device = host.add_roce("mlx5_0", "10.0.0.1")
    for _ in range(400):  # so that the next dump is 10 s away
        device.add_qp()
    start(host)
    await_equal_lists(host)
    told, untold, reconnected = qps = [device.add_qp() for _ in range(3)]
    for qp in qps:
        qp.pid = os.getpid()
        report(host, device, qp, 0 if qp is untold else qp.remote)
    until(lambda: sum(bool(row["address"]) for row in host.rig.json("connections")) == 3)

    host.rig.stop(signal.SIGUSR2)
    untold.remote += 1
    reconnected.remote += 1
    start(host)
    assert known(host) == {told.number: 14}


def test_devices_that_swap_names_keep_their_peers(host):
    first, second = host.add_roce("mlx5_0", "10.0.0.1"), host.add_roce("mlx5_1", "10.1.0.1")
    first.connect("10.0.0.2")
    second.connect("10.1.0.2")
    start(host)
    await_equal_lists(host)
    contexts = [host.contexts[device.index][0] for device in (first, second)]

    for device, name in (first, "spare"), (second, "mlx5_0"), (first, "mlx5_1"):
        host.rename(device, name)
    until(lambda: {address: peer["device"] for address, peer in peers(host).items()}
          == {"10.0.0.2": "mlx5_1", "10.1.0.2": "mlx5_0"})
    assert {name: port["mtu"] for name, port in ports(host).items()} == {
        "mlx5_0": 4096, "mlx5_1": 4096}
    first.connect("10.0.0.3")
    await_equal_lists(host)
    assert contexts == [host.contexts[device.index][0] for device in (first, second)]


def test_the_lists_equal_the_kernels_after_churn_during_every_dump(host):
    device = host.add_roce("mlx5_0", "10.0.0.1")
    qps = [device.connect(f"10.0.1.{n}") for n in range(100)]

    def churn(kind):
        if kind != "device" and len(qps) > 10:
            for _ in range(15):
                device.destroy(qps.pop(0))

    device.during_dump = churn
    start(host)
    until(lambda: len(qps) == 10)
    await_equal_lists(host)


def test_a_restart_of_the_drivers_is_neither_held_up_nor_undone(host):
    for n in range(2):
        host.add_roce(f"mlx5_{n}", f"10.{n}.0.1").connect(f"10.{n}.0.2")
    start(host)
    await_equal_lists(host)

    for device in list(host.devices.values()):
        host.remove(device)
    until(lambda: not ports(host) and not any(host.contexts.values()))
    until(lambda: all(protocol != netlink.RDMA for protocol, _ in list(host.sockets.values())))
    until(lambda: not connections(host) and not peers(host))
    host.core_loaded = False
    (host.sysfs / "class/infiniband").rmdir()
    host.uevent("remove", "/class/infiniband")
    time.sleep(0.3)
    assert not ports(host) and not host.core_loaded

    host.indexes = itertools.count()
    for n in 1, 0:
        host.add_roce(f"mlx5_{n}", f"10.{n}.0.1").connect(f"10.{n}.0.3")
    await_equal_lists(host)
    assert peers(host)["10.0.0.3"]["device"] == "mlx5_0"


def test_among_many_devices_only_one_with_a_connection_is_asked(host):
    busy, *idle = host.add_fleet()
    start(host)
    until(lambda: len(ports(host)) == 264 and host.commands()["counters"] >= 3 * 264)
    before = [device.firmware.commands.copy() for device in idle]
    busy.connect("10.0.0.2")
    readings = busy.firmware.commands["counters"]
    await_equal_lists(host)
    until(lambda: busy.firmware.commands["counters"] >= readings + 3 * 4)
    assert [device.firmware.commands for device in idle] == before
