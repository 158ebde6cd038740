# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Once events stop, the daemon's lists equal the kernel's, whatever happened before."""

import signal

import pytest
from harness import CM, HUNG, SUCCESS, VERBS, Client, Daemon, Server, eventually, faults
from harness.guest import ADD_RXE

SECOND = "192.0.2.101"


def kernel_qps(guest):
    return {qp["lqpn"] for qp in guest.run("rdma -j resource show qp").json()
            if qp["type"] == "RC" and qp["state"] == "RTS"}


def await_equal_lists(guest, daemon, count):
    def listed():
        return {row["qpn"] for row in daemon.json("connections")}

    eventually(lambda: len(kernel_qps(guest)) == count, timeout=120, interval=0.5)
    eventually(lambda: listed() == kernel_qps(guest), timeout=60, interval=0.5)


def lasting(lab, program=CM, **options):
    return Client(lab.a, program, lab.b.address, duration_ms=600_000, interval_ms=500,
                  **options).flowing()


def rename(guest):
    guest.defer("[ ! -d /sys/class/infiniband/roce0 ] || rdma dev set roce0 name rxe0")
    guest.run("rdma dev set rxe0 name roce0")


def test_a_renamed_device_works_as_before(lab):
    def ports():
        return [(port["device"], port["mtu"], port["peers"]) for port in daemon.json("ports")]

    def peer():
        (row,) = daemon.json("peers")
        return row

    lab.a.load_hook()
    daemon = Daemon(lab.a)
    Server(lab.b, CM)
    older = lasting(lab)
    await_equal_lists(lab.a, daemon, 1)
    rename(lab.a)
    eventually(lambda: ports() == [("roce0", 4096, 1)], timeout=10)
    assert peer()["device"] == "roce0"
    await_equal_lists(lab.a, daemon, 1)
    older.job.stop()

    with faults.small_hop(lab.b, 1500):
        stalled = Client(lab.a, CM, lab.b.address, size=16384, retries=7, give_up_ms=3000)
        eventually(lambda: peer()["mtu"] == 1024)
        assert (stalled.qp.mtu, stalled.transfer.status) == (4096, HUNG)
        healed = Client(lab.a, CM, lab.b.address, size=16384, retries=7)
        assert (healed.qp.mtu, healed.transfer.status) == (1024, SUCCESS)


def test_connections_of_a_removed_address_and_a_deleted_device_leave_the_lists(lab):
    lab.a.add_addresses(SECOND)
    daemon = Daemon(lab.a)
    Server(lab.b, CM)
    Server(lab.b, VERBS, port=7001)
    clients = [lasting(lab, source=SECOND) for _ in range(3)]
    lasting(lab, VERBS, port=7001)
    await_equal_lists(lab.a, daemon, 4)

    lab.a.run(f"ip address delete {SECOND}/24 dev eth0")
    for client in clients:
        client.job.send_signal(signal.SIGKILL)
    await_equal_lists(lab.a, daemon, 1)

    for job in lab.a.machine.agent.running_jobs():
        if job is not daemon.job:
            job.stop(signal.SIGKILL)
    lab.a.defer(f"[ -d /sys/class/infiniband/rxe0 ] || {ADD_RXE}")
    lab.a.run("rdma link delete rxe0", timeout=30)
    eventually(lambda: daemon.json("ports") == daemon.json("connections") == [], timeout=10)
    eventually(lambda: daemon.json("peers") == [], timeout=20)


def stop_during(connects, lab, daemon):
    daemon.job.send_signal(signal.SIGSTOP)
    Client(lab.a, CM, lab.b.address, connects=connects, parallel=16, messages=0,
           quiet=1).wait(600)
    daemon.job.send_signal(signal.SIGCONT)


def restart_during(connects, lab, daemon):
    """Connections come and go while the first dump lists those that stay."""
    held = Client(lab.a, CM, lab.b.address, connects=connects, parallel=16, messages=0, quiet=1,
                  hold_ms=3_600_000)
    held.job.wait_for(f'"connected": {connects}', timeout=600)
    churn = Client(lab.a, CM, lab.b.address, messages=0, quiet=1, duration_ms=600_000)
    daemon.stop(signal.SIGUSR2)
    starting = lab.a.start("exec rdmatuned")
    starting.wait_for("Found RDMA device")
    held.job.send_signal(signal.SIGKILL)
    eventually(lambda: daemon.ctl("status", check=False).status == 0)
    churn.job.stop(signal.SIGKILL)


@pytest.mark.parametrize("connects", [100, pytest.param(1000, marks=pytest.mark.long)])
@pytest.mark.parametrize("upset", [stop_during,
                                   pytest.param(restart_during, marks=pytest.mark.long)])
def test_no_connection_is_left_over_after_a_storm(lab, upset, connects):
    lab.a.load_hook()
    daemon = Daemon(lab.a)
    lab.a.run("echo 4 >/sys/kernel/tracing/instances/rdmatune/buffer_size_kb")
    Server(lab.b, CM, quiet=1)
    lasting(lab)
    upset(connects, lab, daemon)
    await_equal_lists(lab.a, daemon, 1)
