# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a rule does for real programs, through either hook, each beside a run without us."""

import errno
import re
import signal

import pytest
from harness import (CM, HUNG, RETRY_EXCEEDED, RNR_RETRY_EXCEEDED, SUCCESS, VERBS, Client,
                     QPRecorder, Server, eventually, faults, nvme)
from hook_tools import (KERNEL, LIBRARY, REPORT_CM, REPORT_PASSIVE, Reports, await_listeners,
                        enforce, module_status, other_kernels, preloaded, values)

both_hooks = pytest.mark.parametrize("hook", [KERNEL, LIBRARY])
both_hooks_and_kernels = pytest.mark.parametrize(
    "kernel, hook", [("6.12", KERNEL), ("6.12", LIBRARY), ("6.1", KERNEL), *other_kernels(KERNEL)])

CM_TRACE = "/sys/kernel/tracing/instances/connects"


class ConnectWatch:
    """The requests on the wire, and when the kernel began and gave up each connect."""

    def __init__(self, guest):
        self.guest = guest
        self.capture = guest.start("exec tcpdump -ttnl --immediate-mode -i eth0 "
                                   "'udp port 4791 and udp[29] = 7 and udp[44:2] = 0x10'")
        guest.run(f"""mkdir {CM_TRACE}; cd {CM_TRACE}/events/rdma_cma
                      echo 1 >cm_send_req/enable; echo 1 >cm_event_handler/enable""")
        guest.defer(f"rmdir {CM_TRACE}")
        self.capture.wait_for("listening on")

    def sent(self, peer):
        lines = re.findall(rf"^([\d.]+) IP \S+ > {peer}\.", self.capture.stdout, re.M)
        return [float(it) for it in lines]

    def waits(self, peer):
        """Of the last connect to the peer, which has timed out after four tries."""
        trace = self.guest.read(f"{CM_TRACE}/trace")
        *_, begun, ended = (float(it) for it in re.findall(rf"([\d.]+): cm_\w+: .*={peer}:", trace))
        tries = 4 * len(re.findall(rf"cm_send_req: .*={peer}:", trace))
        eventually(lambda: len(self.sent(peer)) == tries)
        sent = self.sent(peer)[-4:]
        times = [it - sent[0] for it in sent] + [ended - begun]
        return [after - before for before, after in zip(times, times[1:])]


def keeps_schedule(waits, timeout):
    doubling = all(1.5 < after / before < 2.7 for before, after in zip(waits, waits[1:]))
    return doubling and 0.9 * timeout < sum(waits) < 1.1 * timeout


@pytest.mark.parametrize("kernel, timeouts", [("6.12", [1, 5]), ("6.1", [1]), *other_kernels([1])],
                         ids=["6.12", "6.1", "5.10", "newest"])
def test_a_connect_to_a_silent_peer_ends_on_time(lab, kernel, timeouts):
    def start(guest, client, peer):
        if client == "nvme":
            return nvme.connect(guest, peer)
        return guest.start(f"exec rping -c -a {peer}")

    clients = {"192.0.2.7": "rping", "192.0.2.8": "nvme"}
    lab.b.add_addresses(*clients)
    for guest in lab.guests:
        faults.silence(guest)
    stock = [start(lab.b, client, lab.a.address) for client in clients.values()]
    daemon, _ = enforce(lab.a, KERNEL, "")
    watch = ConnectWatch(lab.a)

    for timeout in timeouts:
        daemon.reload(f"defaults: {{connect: {{timeout: {timeout}s}}}}")
        # A busy machine holds an emulated timer up now and then, but not every time.
        pending, seen = dict(clients), []
        for _ in range(5):
            for peer, job in [(peer, start(lab.a, it, peer)) for peer, it in pending.items()]:
                assert job.wait(30).status != 0
                seen.append(watch.waits(peer))
                if keeps_schedule(seen[-1], timeout):
                    del pending[peer]
        assert not pending, seen
    if kernel == "5.10":
        stock.pop()  # there NVMe has a timer of its own, of 3 s
    assert all(job.running or job.seconds > 60 for job in stock)


def test_a_peer_that_answers_wait_is_waited_for(lab):
    enforce(lab.a, KERNEL, "defaults: {connect: {timeout: 1500ms}}")
    Server(lab.b, CM, accept_ms=2500)
    assert Client(lab.a, CM, lab.b.address).event("connected")["seconds"] > 2


@pytest.mark.parametrize("kernel", ["6.12", *other_kernels()])
def test_a_short_connect_survives_the_loss_of_any_one_message(lab):
    def connect(guest, attribute, event="connected", **options):
        """While the first CM message with this attribute is lost on its way to `guest`."""
        message = f"{faults.ROCE} @th,64,8 0x64 @th,352,16 {attribute}"
        with faults.drop(guest, f"{message} numgen inc mod 1000 == 0 counter"):
            client = Client(lab.a, CM, lab.b.address, messages=0, hold_ms=60000, **options)
            result = client.event(event)
            eventually(lambda: "packets 1 " in guest.run("nft list ruleset").stdout)
        return result

    def accepted():
        return int(lab.b.read("/sys/class/infiniband/rxe0/ports/1/cm_rx_msgs/rtu"))

    request, wait, reject, reply, ready = 0x10, 0x11, 0x12, 0x13, 0x14
    Server(lab.b, CM)
    Server(lab.b, CM, accept_ms=2500, port=7001)
    assert connect(lab.a, reply)["seconds"] > 4  # so on its own the peer is too late

    daemon, _ = enforce(lab.a, KERNEL, "defaults: {connect: {timeout: 2s}}")
    connect(lab.b, request)
    connect(lab.a, reply)
    connect(lab.a, wait, port=7001)
    assert connect(lab.a, reject, "failed", port=9)["cause"] == "RDMA_CM_EVENT_REJECTED"

    # Our one try must not take the peer's resends from it.
    daemon.reload("defaults: {connect: {retries: 0, initial_timeout: 2s}}")
    before = accepted()
    connect(lab.b, ready)
    eventually(lambda: accepted() > before)


def test_survive_leaves_the_time_of_a_connect_as_on_stock(lab):
    """Each of the 16 tries waits 4.6 s on stock. The preload hook cannot help making it 12.3 s."""
    lab.b.add_addresses("192.0.2.7", "192.0.2.8")
    server, both = Server(lab.b, CM), preloaded(lab.a)
    enforce(lab.a, KERNEL, "defaults: {survive: 45s}")
    for prefix in "", both:
        assert server.qp_for(Client(lab.a, CM, lab.b.address, prefix).wait()).timeout == 21

    enforce(lab.b, LIBRARY, "{probes: off, defaults: {survive: 45s}}")
    for guest in lab.guests:
        faults.silence(guest)
    watch = ConnectWatch(lab.a)
    Client(lab.b, CM, lab.a.address, preloaded(lab.b))
    eventually(lambda: watch.sent(lab.a.address))
    Client(lab.a, CM, "192.0.2.7")
    Client(lab.a, CM, "192.0.2.8", both)
    for peer in "192.0.2.8", "192.0.2.7":
        first, second, *_ = eventually(lambda: watch.sent(peer)[1:] and watch.sent(peer))
        assert 4 < second - first < 9
    assert not [it for it in watch.sent(lab.a.address)[1:] if it < second]


@pytest.mark.parametrize("hook", [KERNEL, pytest.param(LIBRARY, marks=pytest.mark.long)])
def test_a_granted_zero_is_replaced_only_by_a_rule_for_the_service(lab, hook):
    def transfer(port):
        Server(lab.b, CM, port=port, rnr_retries=0, late_ms=200)
        client = Client(lab.a, CM, lab.b.address, prefix, port=port, messages=2)
        return client.qp.rnr_retry, client.transfer.status

    _, prefix = enforce(lab.a, hook, """
        defaults: {rnr_retry: 7}
        rules: [{name: storage, match: {service: 7001}, rnr_retry: 7}]""")
    assert transfer(7000) == (0, RNR_RETRY_EXCEEDED)
    assert transfer(7001) == (7, SUCCESS)


@both_hooks_and_kernels
def test_an_outage_is_survived_by_one_peer_and_reported_fast_for_another(lab, hook):
    def start_clients(prefix, duration_ms):
        traffic = dict(prefix=prefix, timeout=14, duration_ms=duration_ms, interval_ms=100)
        return (Client(lab.a, VERBS, "192.0.2.7", retries=6, **traffic),
                Client(lab.a, VERBS, "192.0.2.8", retries=7, give_up_ms=2500, **traffic))

    lab.b.add_addresses("192.0.2.7", "192.0.2.8")
    Server(lab.b, VERBS)
    stock = [client.flowing() for client in start_clients("", 120000)]
    _, prefix = enforce(lab.a, hook, """
        rules:
          - {name: patient, match: {peers: 192.0.2.7}, survive: 8s}
          - {name: hasty, match: {peers: 192.0.2.8}, fail_within: 2s}""")
    patient, hasty = [client.flowing() for client in start_clients(prefix, 5000)]
    faults.outage(lab.b, 3)

    assert [client.transfer.status for client in stock] == [RETRY_EXCEEDED, HUNG]
    assert patient.transfer.status == SUCCESS and patient.transfer.stall > 2.5
    assert hasty.transfer.status == RETRY_EXCEEDED and hasty.transfer.stall < 2


def small_hop_both_ways(lab):
    for guest in lab.guests:
        faults.small_hop(guest, 1500)


@pytest.mark.parametrize("kernel, hook", [("6.12", KERNEL), ("6.12", LIBRARY),
                                          pytest.param("6.1", KERNEL, marks=pytest.mark.long),
                                          *other_kernels(KERNEL)])
def test_rping_crosses_a_small_hop_with_its_dscp(lab, hook):
    def rping(port, prefix=""):
        lab.b.start(f"exec rping -s -S 8192 -C 3 -p {port}")
        await_listeners(lab.b, port)
        return lab.a.start(f"exec {prefix} rping -c -V -S 8192 -C 3 -p {port} -a {lab.b.address}")

    tos = "/sys/kernel/config/rdma_cm/rxe0/ports/1/default_roce_tos"
    lab.a.run(f"""mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
                  mkdir /sys/kernel/config/rdma_cm/rxe0; echo 106 >{tos}""")
    lab.a.defer(f"echo 0 >{tos}; rmdir /sys/kernel/config/rdma_cm/rxe0")
    small_hop_both_ways(lab)
    recorders = [QPRecorder(guest) for guest in lab.guests]

    def both_ends():
        return [(qp.mtu, qp.traffic_class) for it in recorders for qp in eventually(it.take)]

    stock = rping(7001)
    assert both_ends() == [(4096, 106)] * 2
    _, prefix = enforce(lab.a, hook, "defaults: {mtu: 1024}")
    rping(7002, prefix).wait(check=True)
    assert both_ends() == [(1024, 106)] * 2
    assert stock.running


def test_nvme_reads_across_a_small_hop(lab):
    expected = nvme.serve(lab.b)
    recorders = [QPRecorder(guest) for guest in lab.guests]
    nvme.connect(lab.a, lab.b.address).wait(check=True)
    lab.a.run("until [ -b /dev/nvme*n1 ]; do sleep 0.1; done")
    with faults.small_hop(lab.a, 1500):
        stock = lab.a.start("dd if=$(echo /dev/nvme*n1) of=/dev/null bs=4k count=1 iflag=direct")
        enforce(lab.a, KERNEL, "defaults: {mtu: 1024}")
        assert not stock.finishes(0.5)
    stock.wait(check=True)
    lab.a.run("nvme disconnect-all")
    assert {qp.mtu for it in recorders for qp in it.take()} == {4096}

    small_hop_both_ways(lab)
    nvme.connect(lab.a, lab.b.address).wait(check=True)
    assert nvme.checksum(lab.a).wait().stdout.strip() == expected
    assert [[qp.mtu for qp in it.take()] for it in recorders] == [[1024, 1024]] * 2


@both_hooks
def test_a_late_receiver_costs_milliseconds(lab, hook):
    Server(lab.b, CM, late_ms=10, port=7001)
    stock = Client(lab.a, CM, lab.b.address, messages=3, port=7001).transfer
    assert stock.status == SUCCESS and stock.stall > 0.6

    # The sender has no hook, and its own three retries would be spent in 3 ms.
    _, prefix = enforce(lab.b, hook, "defaults: {rnr_timer: 1ms, rnr_retry: 7}")
    Server(lab.b, CM, prefix, late_ms=10, rnr_retries=3)

    def is_fast():
        tuned = Client(lab.a, CM, lab.b.address, messages=21).transfer
        assert tuned.status == SUCCESS
        return tuned.seconds / 20 < 0.655 / 20

    assert any(is_fast() for _ in range(5))


@both_hooks_and_kernels
def test_both_ends_of_a_service_get_its_rule(lab, hook):
    policy = """
        rules:
          - name: broad
            match: {peers: [192.0.2.0/24, "2001:db8::/32"]}
            ack_timeout: 20
            retry_count: 5
          - name: storage
            match: {peers: [192.0.2.0/24, "2001:db8::/32"], service: 7001}
            ack_timeout: 16
            retry_count: 3
            rnr_timer: 640us
            rnr_retry: 6
            mtu: 2048"""
    [prefix] = {enforce(guest, hook, policy)[1] for guest in lab.guests}
    broad = dict(timeout=20, retry_cnt=5, rnr_retry=7, min_rnr_timer=0, mtu=4096)
    storage = dict(timeout=16, retry_cnt=3, rnr_retry=6, min_rnr_timer=12, mtu=2048)

    for port, expected in (7000, broad), (7001, storage):
        server = Server(lab.b, CM, prefix, port=port)
        for peer in lab.b.address, lab.b.address6:
            client = Client(lab.a, CM, peer, prefix, port=port, size=20000, tos=96)
            assert client.transfer.status == SUCCESS
            for qp in client.qp, server.qp_for(client):
                assert (values(qp), qp.traffic_class) == (expected, 96)


@both_hooks
def test_the_accepting_end_follows_a_rule_at_the_connecting_end(lab, hook):
    server = Server(lab.b, CM)
    stock = server.qp_for(Client(lab.a, CM, lab.b.address, retries=2))
    _, prefix = enforce(lab.a, hook, "defaults: {survive: 8s}")
    # The preload hook takes a short cut from a program's second connect on.
    client = Client(lab.a, CM, lab.b.address, prefix, retries=2, connects=2).wait()

    assert (stock.timeout, stock.retry_cnt) == (17, 2)
    eventually(lambda: len(server.qps) == 3)
    assert [(qp.timeout, qp.retry_cnt) for qp in client.qps + server.qps[1:]] == [(19, 4)] * 4


@pytest.mark.parametrize("hook", [KERNEL, pytest.param(LIBRARY, marks=pytest.mark.long)])
def test_unmatched_peers_and_observe_mode_are_as_on_stock(lab, hook):
    def ends(prefix, port):
        found = []
        for offset, program in enumerate([VERBS, CM]):
            server = Server(lab.b, program, prefix, port=port + offset)
            client = Client(lab.a, program, lab.b.address, prefix, port=port + offset, tos=96)
            found += [client.qp, server.qp_for(client)]
        return found

    def policy(mode, peers):
        return f"""
            mode: {mode}
            rules:
              - {{name: all-keys, match: {{peers: {peers}}}, ack_timeout: 20, retry_count: 3,
                  rnr_timer: 10ms, rnr_retry: 6, mtu: 1024, connect: {{timeout: 10s}}}}"""

    stock = ends("", 7010)
    daemons, [prefix, _] = zip(*(enforce(guest, hook, policy("enforce", "198.51.100.0/24"))
                                 for guest in lab.guests))
    assert ends(prefix, 7020) == stock
    for daemon in daemons:
        daemon.reload(policy("observe", "192.0.2.0/24"))
    assert ends(prefix, 7030) == stock
    for daemon in daemons:
        daemon.reload(policy("enforce", "192.0.2.0/24"))
    assert all(tuned != plain for tuned, plain in zip(ends(prefix, 7040), stock))


@both_hooks
def test_the_policy_holds_without_the_daemon_until_it_is_withdrawn(lab, hook):
    def connect():
        """More connects than the report socket queues. Returns their timeouts and median time."""
        client = Client(lab.a, CM, lab.b.address, prefix, connects=21, messages=0).wait()
        times = sorted(event["seconds"] for event in client.events("connected"))
        return {qp.timeout for qp in client.qps}, times[10]

    Server(lab.b, CM, quiet=1)
    daemon, _ = enforce(lab.a, hook, "defaults: {ack_timeout: 20}")
    prefix = preloaded(lab.a) if hook == LIBRARY else ""
    timeouts, usual = connect()
    assert timeouts == {20}

    for fate in signal.SIGSTOP, signal.SIGKILL:
        daemon.job.send_signal(fate)
        assert connect()[0] == {20}
        assert any(connect()[1] < 2 * usual for _ in range(5))

    daemon.job.wait()
    daemon.start()
    daemon.stop()
    assert connect()[0] == {17}
    if hook == KERNEL:
        assert module_status(lab.a)["tracked"] == 0


@both_hooks
def test_reports_tell_what_was_asked_and_what_was_applied(lab, hook):
    Server(lab.b, CM)
    Server(lab.b, VERBS, port=7001)
    stock_cm = Client(lab.a, CM, lab.b.address).qp
    stock_verbs = Client(lab.a, VERBS, lab.b.address6, port=7001).qp
    daemon, prefix = enforce(lab.a, hook, """
        defaults: {ack_timeout: 20, retry_count: 3, rnr_timer: 1ms, rnr_retry: 6, mtu: 1024}""")
    server = Server(lab.a, CM, prefix, port=7002)
    reports = Reports(daemon)

    client = Client(lab.a, CM, lab.b.address, prefix)
    assert reports.of(client.qp) == dict(
        flags=REPORT_CM, qpn=client.qp.qpn, pid=client.job.pid, service=7000, lid=0,
        peer="::ffff:192.0.2.2", local="::ffff:192.0.2.1", device="rxe0", comm="lab-cm",
        asked=values(stock_cm), applied=values(client.qp))

    qp = Client(lab.a, VERBS, lab.b.address6, prefix, port=7001).qp
    expected = dict(flags=0, service=0, peer=lab.b.address6, local=lab.a.address6,
                    asked=values(stock_verbs), applied=values(qp))
    assert reports.of(qp).items() >= expected.items()
    assert (qp.timeout, qp.mtu) == (20, 4096)

    qp = server.qp_for(Client(lab.b, CM, lab.a.address, port=7002))
    expected = dict(flags=REPORT_CM | REPORT_PASSIVE, service=7002, applied=values(qp))
    assert reports.of(qp).items() >= expected.items()
    assert (qp.timeout, qp.mtu) == (20, 4096)
    assert len(reports.events("report")) == 3


@pytest.mark.parametrize("kernel, hook", [("6.12", KERNEL), *other_kernels(KERNEL),
                                          pytest.param("6.12", LIBRARY, marks=pytest.mark.long)])
def test_a_qp_that_cannot_go_to_rtr_is_reported_with_its_error(lab, hook):
    def report(count, **options):
        Client(lab.a, VERBS, lab.b.address, prefix, **options).job.wait()
        it = eventually(lambda: reports.events("report")[count:])[0]
        assert it["comm"] == "lab-verbs" and it["pid"]
        return it.get("error"), it.get("gid_index"), it["peer"]

    Server(lab.b, VERBS)
    daemon, prefix = enforce(lab.a, hook, "")
    reports, peer = Reports(daemon), f"::ffff:{lab.b.address}"
    assert report(0) == (None, None, peer)
    assert report(1, gid_index=0) == (errno.EINVAL, 0, peer)
    assert report(2, gid_index=30) == (errno.ENODATA, 30, peer)
    assert report(3, peer_gid="192.0.2.99") == (errno.ETIMEDOUT, 1, "::ffff:192.0.2.99")
