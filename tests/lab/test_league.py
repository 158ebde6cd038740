# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A few trials of the fault league. tests/bench/bench_league.py plays them all."""

import signal
import time

import league
import pytest
from harness import CM, RNR_RETRY_EXCEEDED, VERBS, Client, Daemon, Server, eventually, faults
from league import Variation

REMOTE_OPERATION_ERROR = 11


def records(daemon):
    eventually(lambda: daemon.json("why"))
    time.sleep(2)  # for a second record, which must not come
    return [(it["cause"], it["failure"], it["peer"]) for it in daemon.json("why")]


@pytest.mark.parametrize("kernel, fault, variation", [
    ("6.12", "rdma-blocked", Variation(VERBS)),
    ("6.12", "class-blocked", Variation(CM, module=True)),
    ("6.12", "peer-process-gone", Variation(VERBS, module=True)),
    ("6.12", "wrong-gid", Variation(VERBS, module=True, seed=514807)),  # an empty index
    ("6.12", "no-fault", Variation(CM)),
    ("6.1", "peer-down", Variation(VERBS)),
    ("6.1", "wrong-gid", Variation(VERBS)),
], ids=lambda value: str(value).replace(", ", "-").replace(" ", "-"))
def test_why_names_the_cause(lab, fault, variation):
    result = league.play(lab, fault, variation)
    assert result.outcome == "right", result.log


def test_a_qp_with_no_retries_has_one_record_with_its_cause(lab):
    """Soft-RoCE then shows no more of why it failed than an adapter does."""
    daemon = Daemon(lab.a)
    Server(lab.b, VERBS, **faults.LATE_RECEIVER)
    client = Client(lab.a, VERBS, lab.b.address, messages=3, rnr_retries=0, timeout=18)
    assert client.transfer.status == RNR_RETRY_EXCEEDED
    assert records(daemon) == [("receiver-not-ready", "rnr-retries-exhausted", lab.b.address)]


def test_a_refused_request_is_recorded_and_blames_nobody(lab):
    """A killed peer refuses one too, in the moment when its memory has gone and its QP has not."""
    daemon = Daemon(lab.a)
    Server(lab.b, VERBS, unregister=1)
    client = Client(lab.a, VERBS, lab.b.address, timeout=18)
    assert client.transfer.status == REMOTE_OPERATION_ERROR
    assert records(daemon) == [("unknown", "qp-error", lab.b.address)]


def test_a_job_that_outlives_a_restart_gets_its_cause(lab):
    """The control is a crash, which hands nothing on. It must name no cause."""
    def start(peer):
        return Client(lab.a, VERBS, peer, timeout=15, tos=104, abort=1, interval_ms=50,
                      duration_ms=600_000).flowing()

    def restart(how):
        daemon.stop(how)
        daemon.start()

    def addresses():
        return sorted(row["address"] for row in daemon.json("connections"))

    def cause(job):
        return eventually(lambda: [(it["cause"], it["peer"], it["traffic_class"])
                                   for it in daemon.json(f"why --pid {job.job.pid}")])

    lab.b.add_addresses("192.0.2.7")
    Server(lab.b, VERBS)
    daemon = Daemon(lab.a)
    forgotten = start("192.0.2.7")
    restart(signal.SIGKILL)
    known = start(lab.b.address)
    time.sleep(2.5)  # for a dump, which tells the remote QP
    restart(signal.SIGUSR2)
    eventually(lambda: addresses() == ["", lab.b.address])

    faults.class_blocked(lab.b, 26)
    assert known.job.wait().status != 0 and forgotten.job.wait().status != 0
    eventually(lambda: cause(known) == [("class-blocked", lab.b.address, 104)])
    assert cause(forgotten) == [("unknown", None, None)]
