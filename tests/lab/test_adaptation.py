# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Verdicts and learned values on a real kernel. Where a value is learned, the connection that
fails first is the control for the one that works afterwards."""

import json
import re
import signal
import time
from typing import Any

import pytest
from harness import (CM, HUNG, RETRY_EXCEEDED, SUCCESS, VERBS, Client, Daemon, Server, eventually,
                     faults)
from harness.guest import ADD_RXE

PEER, OTHER, NOBODY = "192.0.2.7", "192.0.2.8", "192.0.2.99"
PEER6 = "2001:db8::7"
CONGESTING: dict[str, Any] = {"size": 16384, "timeout": 12, "retries": 7, "duration_ms": 4000}
CM_REQUEST = f"{faults.ROCE} @th,104,24 1 @th,352,16 0x10"  # to QP 1, attribute ConnectRequest


def peers(daemon):
    return {row["address"]: row for row in daemon.json("peers")}


def await_verdict(daemon, peer, verdict):
    eventually(lambda: peers(daemon).get(peer, {}).get("verdict") == verdict, timeout=20)
    return daemon.json(f"explain {peer}")


def learned(record):
    return {value["key"]: value["value"] for value in record.get("learned", [])}


def outages(record):
    return [entry for entry in record["timeline"] if "outage_usec" in entry]


def tuned(lab, policy=""):
    lab.b.add_addresses(PEER, OTHER, PEER6)
    lab.a.load_hook()
    return Daemon(lab.a, policy)


@pytest.mark.parametrize("peer, hop, fits", [(PEER, 1500, 1024), (PEER6, 2200, 2048)])
def test_an_empty_policy_heals_a_small_hop(lab, peer, hop, fits):
    daemon = tuned(lab)
    Server(lab.b, CM)
    large: dict[str, Any] = {"size": 16384, "retries": 7}
    assert Client(lab.a, CM, peer, **large).transfer.status == SUCCESS
    monitor = lab.a.start("exec rdmatunectl monitor -j")
    monitor.wait_for("Following")

    with faults.small_hop(lab.b, hop, to=peer):
        stalled = Client(lab.a, CM, peer, give_up_ms=2500, **large)
        explanation = await_verdict(daemon, peer, "mtu-black-hole")
        assert (stalled.qp.mtu, stalled.transfer.status) == (4096, HUNG)
        assert explanation["mtu"] == fits
        assert "lab-cm" in [process["name"] for process in explanation["processes"]]

        healed, other = Client(lab.a, CM, peer, **large), Client(lab.a, CM, OTHER, **large)
        assert (healed.qp.mtu, healed.transfer.status) == (fits, SUCCESS)
        assert (other.qp.mtu, peers(daemon)[OTHER]["mtu"]) == (4096, None)

    await_verdict(daemon, peer, "healthy")
    assert Client(lab.a, CM, peer, **large).qp.mtu == 4096
    events = [json.loads(line) for line in monitor.stdout.splitlines()]
    changes = [event["text"] for event in events if event["kind"] == "learned"]
    assert [text.split(":")[0] for text in changes] == [f"learned mtu none -> {fits}",
                                                        f"learned mtu {fits} -> none"]
    assert "expires in" in changes[0] and changes[0] in daemon.job.output


def test_a_peer_with_a_small_mtu_of_its_own_is_healed_and_that_outlives_a_restart(lab):
    """An adapter drops a frame that is too long, which virtio does not."""
    daemon = tuned(lab)
    Server(lab.b, CM)
    faults.link_mtu(lab.b, 1500)
    faults.small_hop(lab.b, 1500)

    stalled = Client(lab.a, CM, PEER, size=16384, retries=7, give_up_ms=2500)
    assert await_verdict(daemon, PEER, "mtu-black-hole")["mtu"] == 1024
    assert stalled.transfer.status == HUNG
    daemon.stop()
    daemon.start()
    healed = Client(lab.a, CM, PEER, size=16384)
    assert (healed.qp.mtu, healed.transfer.status) == (1024, SUCCESS)


def test_large_probes_that_are_filtered_change_nothing(lab):
    daemon = tuned(lab)
    Server(lab.b, CM)
    faults.drop(lab.b, "icmp type echo-request meta length > 1000")
    client = Client(lab.a, CM, PEER, size=16384, duration_ms=1500, interval_ms=20)
    eventually(lambda: "probes get through up to" in daemon.ctl(f"explain {PEER}").stdout)
    assert client.transfer.status == SUCCESS
    assert (peers(daemon)[PEER]["verdict"], peers(daemon)[PEER]["mtu"]) == ("healthy", None)


def queue_is_full(lab):
    faults.bottleneck(lab.b)
    return [Client(lab.a, CM, PEER, qps=16, **CONGESTING)]


def rate_is_limited(lab):
    faults.policer(lab.b)
    return [Client(lab.a, CM, PEER, **CONGESTING) for _ in range(4)]


def pings_are_limited(lab):
    peers = [f"192.0.2.{number}" for number in range(20, 26)]
    lab.b.add_addresses(*peers)
    faults.ping_limit(lab.b)
    faults.drop(lab.b, f"{faults.ROCE} numgen random mod 100 < 1", to=peers[0])
    return [Client(lab.a, CM, peer, interval_ms=20, **CONGESTING) for peer in peers]


def large_pings_are_filtered(lab):
    faults.ping_filter(lab.b, above=1000)
    faults.drop(lab.b, f"{faults.ROCE} numgen random mod 100 < 2")
    return [Client(lab.a, CM, PEER, interval_ms=10, **CONGESTING)]


def replies_are_fragmented(lab):
    faults.route_mtu(lab.b, lab.a.address, 1500)
    faults.drop(lab.b, f"{faults.ROCE} numgen random mod 100 < 2")
    return [Client(lab.a, CM, PEER, interval_ms=10, **CONGESTING)]


@pytest.mark.parametrize("trap", [
    pings_are_limited,
    *(pytest.param(trap, marks=pytest.mark.long) for trap in (
        large_pings_are_filtered, queue_is_full, rate_is_limited, replies_are_fragmented))])
def test_what_only_looks_like_a_small_hop_changes_no_mtu(lab, trap):
    daemon = tuned(lab)
    Server(lab.b, CM, quiet=1)
    for client in trap(lab):
        client.wait()
    assert daemon.json("ports")[0]["resends"] > 0
    assert "mtu" not in daemon.job.output


@pytest.mark.parametrize("hook", [True, False], ids=["kernel hook", "stock kernel"])
def test_a_program_that_forces_too_large_an_mtu_raises_an_alarm(lab, hook):
    faults.link_mtu(lab.a, 1500)
    if hook:
        lab.a.load_hook()
    daemon = Daemon(lab.a)
    Server(lab.b, VERBS)
    client = Client(lab.a, VERBS, lab.b.address, mtu=4096, duration_ms=1000, interval_ms=20)

    explanation = await_verdict(daemon, lab.b.address, "mtu-mismatch")
    assert (client.qp.mtu, explanation["mtu"]) == (4096, None)
    [alarm] = [line for line in daemon.job.output.splitlines() if "nothing was changed" in line]
    for part in (lab.b.address, "lab-verbs", "4096", "1024"):
        assert part in alarm


@pytest.mark.parametrize("where", ["peer", pytest.param("link", marks=pytest.mark.long),
                                   pytest.param("rdma", marks=pytest.mark.long)])
def test_an_outage_is_learned_and_the_value_decays(lab, where):
    def suffer_an_outage():
        client = Client(lab.a, VERBS, PEER, timeout=14, duration_ms=4500, interval_ms=20)
        client.flowing()
        eventually(lambda: peers(daemon).get(PEER, {}).get("connections"))
        if where == "peer":
            faults.outage(lab.b, 3, to=PEER).wait()
        elif where == "rdma":
            with faults.rdma_blocked(lab.b, to=PEER):
                time.sleep(3)
        else:
            faults.link_flap(lab.a, 3)
        return client

    def record():
        return daemon.json(f"explain {PEER}") if where != "link" else daemon.json("ports")[0]

    daemon = tuned(lab, "defaults: {adapt: {survive_max: 30s}}\ndecay: 1s")
    daemon.ctl("set defaults decay=1h")
    Server(lab.b, VERBS)
    first = suffer_an_outage()
    assert first.transfer.status == RETRY_EXCEEDED
    eventually(lambda: learned(record()))
    [outage] = outages(record())
    assert 2.5e6 < outage["outage_usec"] < 6e6
    assert "402ms, which is shorter" in outage["text"]

    second = suffer_an_outage()
    assert second.transfer.status == SUCCESS
    assert second.qp.timeout > first.qp.timeout == 14

    daemon.ctl("revert")
    eventually(lambda: not learned(record()))
    assert Client(lab.a, VERBS, PEER, timeout=14).qp == first.qp


@pytest.mark.parametrize("flaps", [[1, 1, 2],
                                   pytest.param([1] * 10 + [10, 90], marks=pytest.mark.long)])
def test_each_flap_is_recorded(lab, flaps):
    daemon = tuned(lab)
    lengths = []
    for seconds in flaps:
        lengths.append((seconds, faults.link_flap(lab.a, seconds)))
        eventually(lambda: daemon.json("ports")[0]["state"] == "up")

    [port] = daemon.json("ports")
    assert port["verdict"] == "flapping"
    measured = [outage["outage_usec"] / 1e6 for outage in outages(port)]
    assert len(measured) == len(lengths)
    assert all(least - 0.5 < got < most + 0.5 for (least, most), got in zip(lengths, measured))


def test_dead_peers_get_their_verdicts_and_no_value_grows(lab):
    daemon = tuned(lab, "defaults: {connect: {timeout: 100ms}, adapt: {connect_max: 60s}}")
    Server(lab.b, CM)
    daemon.ctl(f"set {OTHER} connect.timeout=1s")
    assert Client(lab.a, CM, OTHER).transfer.status == SUCCESS
    unresolved = Client(lab.a, CM, NOBODY)

    with faults.silence(lab.b):
        assert Client(lab.a, CM, PEER, attempts=20, quiet=1).event("done")["failed_attempts"] == 20
        explanation = await_verdict(daemon, PEER, "never-reached")
        assert f"20 failures from {lab.a.address} to {PEER}" in explanation["evidence"]
        assert not learned(explanation) and explanation["connect_usec"] == 100_000
    unresolved.event("failed")
    assert Client(lab.a, CM, OTHER).transfer.status == SUCCESS
    explanation = await_verdict(daemon, NOBODY, "never-reached")
    assert f"{lab.a.address} to {NOBODY}" in explanation["evidence"]

    with faults.silence(lab.b, to=OTHER):
        Client(lab.a, CM, OTHER).event("failed")
        await_verdict(daemon, OTHER, "down")
    assert Client(lab.a, CM, OTHER).transfer.status == SUCCESS
    assert peers(daemon)[OTHER]["verdict"] == "healthy"


@pytest.mark.long
def test_a_slow_target_is_waited_for_and_a_dead_peer_is_not(lab):
    """The target's CM asks each repeated request to wait, so nothing needs to be learned."""
    daemon = tuned(lab, "defaults: {connect: {timeout: 2s}, adapt: {connect_max: 60s}}")
    Server(lab.b, CM, accept_ms=10, quiet=1)
    faults.silence(lab.b, to=OTHER)
    storm = Client(lab.a, CM, PEER, connects=1024, parallel=1024, attempts=30, messages=0, quiet=1)
    assert storm.event("done")["connected"] == 1024
    assert "-> down" not in daemon.job.output and "local-port" not in daemon.job.output
    assert 1.8 < Client(lab.a, CM, OTHER).event("failed")["seconds"] < 3


def test_a_target_that_drops_requests_gets_more_time(lab):
    def storm():
        return Client(lab.a, CM, PEER, connects=24, parallel=24, attempts=2, messages=0,
                      quiet=1).event("done")

    daemon = tuned(lab, "defaults: {connect: {timeout: 400ms, backoff: fixed}}")
    Server(lab.b, CM, quiet=1)
    faults.drop(lab.b, f"{CM_REQUEST} limit rate over 5/second burst 5 packets")
    control = storm()
    assert control["failed"] > 0
    assert not learned(await_verdict(daemon, PEER, "overloaded"))

    daemon.ctl("set defaults adapt.connect_max=60s")
    assert eventually(lambda: not storm()["failed"], timeout=60)
    assert "connect.timeout" in learned(daemon.json(f"explain {PEER}"))
    assert daemon.json(f"explain {OTHER}")["connect_usec"] == 400_000
    assert "-> down" not in daemon.job.output


@pytest.mark.parametrize("probes", ["auto", "off"])
def test_probes_go_where_the_connection_goes_and_only_once(lab, probes):
    source = "192.0.2.11"
    lab.a.add_addresses(source)
    daemon = tuned(lab, f"probes: {probes}")
    Server(lab.b, CM)
    lab.b.defer("nft flush ruleset")
    lab.b.run(f"""nft 'table ip seen {{ chain in {{ type filter hook input priority 0;
        icmp type echo-request counter;
        icmp type echo-request ip saddr {source} ip daddr {PEER} ip dscp 26 counter; }}; }}'""")
    for _ in range(2):
        assert Client(lab.a, CM, PEER, source=source, tos=106).transfer.status == SUCCESS
        await_verdict(daemon, PEER, "healthy")

    total, like_the_connection = re.findall(r"packets (\d+)", lab.b.run("nft list ruleset").stdout)
    assert total == like_the_connection and (int(total) > 0) == (probes == "auto")


def test_stray_echo_replies_are_no_answer(lab):
    daemon = tuned(lab, "defaults: {connect: {timeout: 200ms}}")
    Server(lab.b, CM)
    faults.drop(lab.b, faults.ROCE, "icmp type echo-request ip ttl != 33")
    ping = lab.a.start(f"exec ping -t 33 -s 40 -i 0.05 {PEER}")
    ping.wait_for("bytes from")
    Client(lab.a, CM, PEER).event("failed")
    assert "probes have had no answer" in await_verdict(daemon, PEER, "never-reached")["evidence"]


def test_a_starved_receiver_is_named(lab):
    daemon = Daemon(lab.a)
    Server(lab.b, CM, late_ms=10)
    Client(lab.a, CM, lab.b.address, messages=4)
    explanation = await_verdict(daemon, lab.b.address, "receiver-not-ready")
    assert "at the other end" in explanation["evidence"] and "rnr_timer" in explanation["advice"]


def test_random_loss_changes_no_mtu(lab):
    daemon = tuned(lab)
    Server(lab.b, CM)
    client = Client(lab.a, CM, PEER, size=16384, timeout=14, retries=7, duration_ms=30000)
    client.flowing()
    faults.loss(lab.b, 30)
    assert await_verdict(daemon, PEER, "lossy")["mtu"] is None
    assert "learned" not in daemon.job.output


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_a_stock_kernel_shows_connections_and_devices_that_come_and_go(lab):
    def connections():
        return {(row["kind"], row["address"], row["process"], row["timeout"])
                for row in daemon.json("connections")}

    Server(lab.b, CM)
    Server(lab.b, VERBS, port=7001)
    lasting: dict[str, Any] = {"duration_ms": 60000, "interval_ms": 200}
    older = Client(lab.a, CM, lab.b.address, **lasting)
    older.flowing()
    daemon = Daemon(lab.a)
    raw = Client(lab.a, VERBS, lab.b.address, port=7001, timeout=13, **lasting)
    eventually(lambda: connections() == {
        ("connected", lab.b.address, "lab-cm", None),
        ("verbs", lab.b.address, "lab-verbs", 13)})
    sources = {source["name"]: source["works"] for source in daemon.json("status")["sources"]}
    assert [name for name, works in sources.items() if not works] == []

    older.job.stop()
    raw.job.stop()
    eventually(lambda: not connections())
    lab.a.defer(f"[ -d /sys/class/infiniband/rxe0 ] || {ADD_RXE}")
    lab.a.run("rdma link delete rxe0")
    eventually(lambda: daemon.json("ports") == [])
    lab.a.run(ADD_RXE)
    eventually(lambda: [port["mtu"] for port in daemon.json("ports")] == [4096])

    lab.b.add_addresses(PEER)
    Client(lab.a, CM, PEER, messages=0).event("done")
    assert peers(daemon)[PEER]["verdict"] == "healthy"


def test_lost_events_are_counted_and_followed_by_a_resync(lab):
    daemon = Daemon(lab.a)
    lab.a.run("echo 4 >/sys/kernel/tracing/instances/rdmatune/buffer_size_kb")
    Server(lab.b, CM, quiet=1)
    daemon.job.send_signal(signal.SIGSTOP)
    Client(lab.a, CM, lab.b.address, duration_ms=60000, interval_ms=200).flowing()
    Client(lab.a, CM, lab.b.address, connects=60, messages=0, quiet=1).event("done")
    daemon.job.send_signal(signal.SIGCONT)

    eventually(lambda: [row["state"] for row in daemon.json("connections")] == ["established"])
    assert daemon.json("status")["lost_events"] > 0


def test_qps_are_not_dumped_while_nothing_moves(lab):
    def dumps_in_a_while():
        before = daemon.json("status")["qp_dumps"]
        lab.a.run("sleep 1.5")
        return daemon.json("status")["qp_dumps"] - before

    Server(lab.b, CM)
    Client(lab.a, CM, lab.b.address, duration_ms=60000, interval_ms=50).flowing()
    daemon = Daemon(lab.a)
    eventually(lambda: daemon.json("connections"))
    eventually(lambda: dumps_in_a_while() == 0, timeout=10)


@pytest.mark.long
def test_ten_thousand_connections_drop_together(lab):
    def metric(name):
        return int(re.findall(f"^rdmatuned_{name} (.*)", daemon.ctl("metrics").stdout, re.M)[0])

    daemon = tuned(lab)
    Server(lab.b, CM, quiet=1)
    client = Client(lab.a, CM, PEER, connects=10_000, parallel=64, messages=0, quiet=1,
                    hold_ms=3_600_000)
    client.job.wait_for('"connected": 10000', timeout=900)
    eventually(lambda: metric("connections") == 10_000)
    monitor = lab.a.start("exec rdmatunectl monitor -j")
    monitor.wait_for("Following")

    faults.silence(lab.b)
    client.job.send_signal(signal.SIGKILL)
    eventually(lambda: metric("connections") == 0, timeout=600, interval=2)
    peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", lab.a.read(f"/proc/{daemon.job.pid}/status"))[0])
    figures = (peak_kb, len(daemon.job.output.splitlines()), len(monitor.stdout.splitlines()),
               metric("probes_total"))
    print("peak kB, log lines, signals, probes:", figures)
    assert all(figure < bound for figure, bound in zip(figures, (20_000, 20, 20, 200)))
