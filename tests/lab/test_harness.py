# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The lab's own instruments, checked against each other on a stock kernel."""

import pytest
from harness import (CM, HUNG, RETRY_EXCEEDED, SUCCESS, VERBS, Client, LabError, QPRecorder, Server,
                     faults, nvme)


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
@pytest.mark.parametrize("program, peer", [(VERBS, "2001:db8::7"), (CM, "192.0.2.7")])
def test_the_recorder_agrees_with_the_programs(lab, program, peer):
    lab.b.add_addresses(peer)
    recorders = [QPRecorder(guest) for guest in lab.guests]
    server = Server(lab.b, program)
    client = Client(lab.a, program, peer, timeout=17, retries=5, tos=96, size=20000, messages=3)

    assert client.transfer.status == SUCCESS
    [near], [far] = (recorder.take() for recorder in recorders)
    assert (near, far) == (client.qp, server.qp_for(client))
    assert (near.peer, near.mtu, near.timeout, near.retry_cnt) == (peer, 4096, 17, 5)
    assert near.traffic_class == 96


def test_an_outage_hits_only_the_chosen_address(lab):
    lab.b.add_addresses("192.0.2.7")
    Server(lab.b, VERBS)
    hit, spared = (Client(lab.a, VERBS, peer, timeout=15, duration_ms=3000, interval_ms=20)
                   for peer in ("192.0.2.7", lab.b.address))
    hit.flowing()
    faults.outage(lab.b, 3, to="192.0.2.7")
    assert (hit.transfer.status, spared.transfer.status) == (RETRY_EXCEEDED, SUCCESS)


def test_a_small_hop_stops_only_large_messages(lab):
    Server(lab.b, CM)
    with faults.small_hop(lab.b, 1500):
        assert Client(lab.a, CM, lab.b.address, size=1024).transfer.status == SUCCESS
        large = Client(lab.a, CM, lab.b.address, size=8192, retries=7, give_up_ms=1000)
        assert large.transfer.status == HUNG


def test_nvme_reads_what_the_target_holds(lab):
    expected = nvme.serve(lab.b)
    nvme.connect(lab.a, lab.b.address).wait(check=True)
    assert nvme.checksum(lab.a).wait().stdout.strip() == expected


def test_a_kernel_backtrace_fails_the_test(lab):
    lab.a.run("echo '<4>WARNING: CPU: 0 PID: 1 at a test of the harness' >/dev/kmsg")
    with pytest.raises(LabError, match="a test of the harness"):
        lab.reset()
