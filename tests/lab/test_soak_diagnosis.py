# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The daemon under ASan and UBSan, while jobs fail, a path is congested, the device is renamed, the
policy is reloaded, the daemon is restarted and a user floods the bus, all at once.

RDMATUNE_SOAK_SECONDS sets the length.
"""

import os
import random
import time
from collections import Counter

import pytest
from harness import CM, VERBS, Client, Daemon, Server, faults, product
from harness.systemd import BUS_NAME, BUS_PATH

CONGESTED = "192.0.2.20"
VICTIMS = [f"192.0.2.{host}" for host in range(100, 250)]
POLICIES = ["", "defaults: {rnr_timer: 1ms, rnr_retry: 7}", "defaults: {connect: {timeout: 90s}}"]
SANITIZED = ("env PATH=/run/sanitized LD_LIBRARY_PATH=/run/sanitized "
             "UBSAN_OPTIONS=halt_on_error=1")


def fail_a_job(lab, chance, peer, disturb):
    """Returns the cause. The job has a peer of its own, so that each record has one right cause."""
    program = chance.choice([CM, VERBS])
    lab.b.run(f"ip address add {peer}/24 dev eth0")
    lab.b.defer(f"ip address flush dev eth0 to {peer}")
    server = Server(lab.b, program, source=peer, port=7001)
    client = Client(lab.a, program, peer, port=7001, timeout=16, tos=104, abort=1, interval_ms=50,
                    duration_ms=3_600_000).flowing()
    disturb()
    cause, inject = chance.choice([
        ("rdma-blocked", lambda: faults.rdma_blocked(lab.b, to=peer)),
        ("class-blocked", lambda: faults.class_blocked(lab.b, 26, to=peer)),
        ("peer-down", lambda: faults.drop(lab.b, "meta l4proto { udp, icmp }", to=peer)),
        ("peer-process-gone", lambda: faults.process_gone(server))])
    inject()
    assert client.job.wait().status != 0
    if server.job.running:
        server.job.stop()
    time.sleep(3)
    return cause


@pytest.mark.long
def test_soak(lab):
    guest, chance, names = lab.a, random.Random(1), ["rxe0", "roce0"]

    def rename():
        guest.run("rdma dev set %s name %s" % tuple(names))
        names.reverse()

    def stop():
        job = daemon.stop()
        assert job.status == 0 and "Sanitizer" not in job.output, job
        assert "mtu-black-hole" not in job.output

    def restart():
        stop()
        daemon.start()

    def reload():
        daemon.reload(chance.choice(POLICIES))

    def disturb():
        chance.choice([rename, reload, restart])()

    for file in product.sanitized_daemon():
        guest.write(f"/run/sanitized/{file.name}", file.read_bytes())
    guest.run("chmod +x /run/sanitized/*; mkdir -p /run/dbus")
    guest.defer("[ ! -e /sys/class/infiniband/roce0 ] || rdma dev set roce0 name rxe0")
    guest.start("exec dbus-daemon --system --nofork --nopidfile")
    guest.load_hook()
    daemon = Daemon(guest, prefix=SANITIZED)
    guest.start(f"while :; do nice setpriv --reuid nobody busctl call {BUS_NAME} {BUS_PATH} "
                "org.freedesktop.DBus.ObjectManager GetManagedObjects >/dev/null 2>&1 || :; done")
    lab.b.add_addresses(CONGESTED)
    faults.policer(lab.b, to=CONGESTED)
    Server(lab.b, CM)
    flows = [Client(guest, CM, CONGESTED, timeout=12, retries=7, size=16384, give_up_ms=600_000,
                    duration_ms=86_400_000).flowing() for _ in range(2)]

    injected = {CONGESTED: "loss"}
    end = time.monotonic() + float(os.environ.get("RDMATUNE_SOAK_SECONDS", 600))
    for peer in VICTIMS:
        injected[peer] = fail_a_job(lab, chance, peer, disturb)
        if time.monotonic() > end:
            break

    assert all(flow.job.running for flow in flows)
    assert not [peer for peer in daemon.json("peers") if peer.get("mtu")]
    assert Client(guest, CM, CONGESTED, messages=0, retries=7).wait().qp.mtu == 4096
    stop()
    records = daemon.json("why")
    print(f"\n{len(injected) - 1} failed jobs: {Counter(record['cause'] for record in records)}")
    wrong = [(injected.get(record["peer"]), record) for record in records
             if record["cause"] not in ("unknown", injected.get(record["peer"]))]
    assert not wrong, "\n".join(map(str, wrong))
    assert set(injected) - {CONGESTED} <= {peer for record in records
                                           for peer in [record["peer"], *record["suspects"]]}
