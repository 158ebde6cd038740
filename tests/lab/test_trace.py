# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the trace tells of jobs that fail and are gone at once, without the module."""

import errno

import pytest
from harness import (CM, RETRY_EXCEEDED, RNR_RETRY_EXCEEDED, SUCCESS, VERBS, Client, Server,
                     eventually, faults, nvme)
from source_tools import Sources

BLOCKED = "192.0.2.21"
AS_NOBODY = "setpriv --reuid 65534"


@pytest.fixture
def trace(lab):
    lab.a.defer("chmod 600 /dev/infiniband/*; echo trace | lab-sources")  # which clears the trace
    lab.a.run("chmod 666 /dev/infiniband/*")
    sources = Sources(lab.a, "trace", "sleep 3600000")
    sources.event("tracing")
    return sources


def seen(trace, kind, **fields):
    return eventually(lambda: [event for event in trace.events(kind)
                               if event.items() >= fields.items()], timeout=10)[-1]


@pytest.mark.parametrize("kernel", ["6.1", "6.12", pytest.param("newest", marks=pytest.mark.long)])
def test_each_way_to_fail_is_seen_with_its_peer_and_its_owner(lab, trace):
    assert trace.event("tracing")["probe_error"] == 0
    lab.b.add_addresses(BLOCKED)
    faults.rdma_blocked(lab.b, to=BLOCKED)
    Server(lab.b, VERBS)
    Server(lab.b, CM, port=7001)
    Server(lab.b, VERBS, port=7002, **faults.LATE_RECEIVER)
    peer = lab.b.address

    well = Client(lab.a, CM, peer, port=7001, qps=2, abort=1).wait()
    assert well.transfer.status == SUCCESS
    seen(trace, "destroyed", qpn=well.qp.qpn)
    assert seen(trace, "connecting", qpn=well.qp.qpn)["pid"] == well.job.pid
    assert Client(lab.a, CM, peer, port=7001).wait().transfer.status == SUCCESS

    job = Client(lab.a, VERBS, f"{peer} {BLOCKED}", AS_NOBODY, timeout=15, retries=3, tos=104)
    assert job.wait().transfer.status == RETRY_EXCEEDED
    good, bad = job.qps
    seen(trace, "ready", qpn=bad.qpn, peer=BLOCKED, pid=job.job.pid, traffic_class=104, timeout=15)
    seen(trace, "process", pid=job.job.pid, uid=65534, name="lab-verbs")
    seen(trace, "destroyed", qpn=good.qpn)
    assert [(it["qpn"], it["error"]) for it in trace.events("error")] == [
        (bad.qpn, errno.ETIMEDOUT)]

    failing = {
        "late": Client(lab.a, VERBS, peer, port=7002, **faults.IMPATIENT),
        "wrong": Client(lab.a, VERBS, peer, **faults.WRONG_GID),
        "empty": Client(lab.a, VERBS, peer, **faults.EMPTY_GID),
        "far": Client(lab.a, VERBS, peer, peer_gid=faults.FAR),
        "far cm": Client(lab.a, CM, faults.FAR),
    }
    late = failing.pop("late")
    assert late.transfer.status == RNR_RETRY_EXCEEDED
    seen(trace, "error", qpn=late.qp.qpn, error=errno.ENOBUFS)
    for name, event, fields in [
        ("wrong", "refused", {"peer": peer, "gid_index": 0}),
        ("empty", "refused", {"peer": peer, "gid_index": 250}),
        ("far", "refused", {"peer": faults.FAR}),
        ("far cm", "unresolved", {"peer": faults.FAR, "port": 0}),
    ]:
        error = abs(failing[name].event("failed")["status"])
        seen(trace, event, pid=failing[name].job.pid, error=error, **fields)
    assert len(trace.events("refused")) == 3


@pytest.mark.long
def test_context_switches_are_spared_unless_another_tracer_wants_the_names(lab):
    def names_are_noted(name):
        sources = Sources(lab.a, "trace", "sleep 3600000")
        sources.event("tracing")
        noted = lab.a.run(f"""cp /usr/bin/ibv_devinfo /run/lab/{name}; /run/lab/{name} >/dev/null
                              cat {tracing}/saved_cmdlines""").stdout
        sources.job.stop()
        lab.a.run("echo trace | lab-sources")
        return name in noted

    tracing = "/sys/kernel/tracing"
    lab.a.run(f"mkdir -p /run/lab {tracing}/instances/other")
    lab.a.defer(f"rmdir {tracing}/instances/other")
    assert not names_are_noted("alone")
    lab.a.run(f"echo 1 >{tracing}/instances/other/events/module/module_load/enable")
    assert names_are_noted("beside")


@pytest.mark.long
@pytest.mark.lab(kernel="5.10")
def test_without_btf_for_modules_the_kernels_own_serves(lab, trace):
    Server(lab.b, VERBS, port=7001)
    job = Client(lab.a, VERBS, lab.b.address, port=7001, timeout=15, tos=104).wait()
    seen(trace, "ready", peer=lab.b.address, pid=job.job.pid, timeout=15, traffic_class=104)
    seen(trace, "destroyed", qpn=job.qp.qpn)
    refused = Client(lab.a, CM, lab.b.address, AS_NOBODY, abort=1).wait()
    seen(trace, "connecting", peer=lab.b.address, pid=refused.job.pid)
    seen(trace, "process", pid=refused.job.pid, uid=65534)
    seen(trace, "rejected")
    far = Client(lab.a, CM, faults.FAR).wait()
    seen(trace, "unresolved", peer=faults.FAR, pid=far.job.pid, error=errno.ENETUNREACH)


@pytest.mark.long
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_a_kernel_client_goes_by_its_module(lab, trace):
    assert nvme.connect(lab.a, lab.b.address).wait().status != 0
    seen(trace, "connecting", pid=0, name="nvme_rdma")
    seen(trace, "rejected")
    assert nvme.connect(lab.a, faults.NOBODY).wait().status != 0
    seen(trace, "unresolved", peer=faults.NOBODY, pid=0, name="nvme_rdma")
    nvme.serve(lab.b)
    nvme.connect(lab.a, lab.b.address).wait(check=True)
    seen(trace, "ready", peer=lab.b.address, pid=0, name="nvme_rdma")
