# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""rdmatune.ko itself: when it is attached, whom it obeys, and what it keeps."""

import re
import shutil
import signal

import pytest
from harness import CM, VERBS, Client, Daemon, QPRecorder, Server, eventually, nvme, product
from hook_tools import (KERNEL, MOUNT_DEBUGFS, NOBODY, REPORT_CM, REPORT_KERNEL_CLIENT,
                        REPORT_PASSIVE, Reports, enforce, module_status, other_kernels, values)


def armed_probes(guest):
    listing = guest.run(f"{MOUNT_DEBUGFS}; sed /DISABLED/d /sys/kernel/debug/kprobes/list").stdout
    return set(re.findall(r"(\w+)\+0x\w+ +(?:ib_core|ib_cm|rdma_cm)", listing))


def timeout_of_a_connect(lab):
    return Client(lab.a, CM, lab.b.address).wait().qp.timeout


def test_probes_are_armed_only_while_the_table_needs_them(lab):
    mad_path = {"ib_send_mad"}
    Server(lab.b, CM)
    daemon = Daemon(lab.a, "defaults: {ack_timeout: 20}")
    lab.a.load_hook()
    eventually(lambda: timeout_of_a_connect(lab) == 20)
    usual = armed_probes(lab.a)
    assert "ib_send_cm_req" in usual and not usual & mad_path

    daemon.reload("defaults: {connect: {timeout: 5s}}")
    assert armed_probes(lab.a) == usual | mad_path
    daemon.reload("{mode: observe, defaults: {connect: {timeout: 5s}}}")
    assert armed_probes(lab.a) == usual

    daemon.stop()
    before = module_status(lab.a)
    assert timeout_of_a_connect(lab) == 17
    assert armed_probes(lab.a) == set() and module_status(lab.a) == before


def test_only_a_whole_table_from_the_administrator_is_taken(lab):
    def load(command):
        return lab.a.run(command, check=False).stderr.strip().splitlines()[-1]

    Server(lab.b, CM)
    # Enough rules for several chunks.
    peers = ", ".join(f'"2001:db8:1::{host:x}"' for host in range(1, 600))
    daemon, _ = enforce(lab.a, KERNEL, f"""
        defaults: {{ack_timeout: 22}}
        rules: [{{name: many, match: {{peers: [{peers}]}}, retry_count: 1}}]""")
    lab.a.run("""cd /run/lab; for it in good flipped newer; do cp /run/rdmatune/table.0 $it; done
                 printf '\\377' | dd of=flipped bs=1 seek=40000 conv=notrunc status=none
                 printf '\\177' | dd of=newer bs=1 seek=4 conv=notrunc status=none""")
    daemon.reload("defaults: {ack_timeout: 20}")
    daemon.stop(signal.SIGUSR2)

    assert load("lab-hook load 0 /run/lab/flipped").endswith("Bad message")
    assert load("lab-hook load 0 /run/lab/newer").endswith("Protocol not supported")
    assert load("lab-hook load 1 /run/lab/good").endswith("Bad message")
    assert load("lab-hook load 66 /run/lab/good").endswith("Invalid argument")
    for user in NOBODY, "unshare --map-root-user":
        refusals = lab.a.run(f"{user} lab-hook load 0 /run/lab/good", check=False).stderr
        assert re.search("reports: Operation not permitted\n.*load: Operation not perm", refusals)
    lab.a.run("unshare --net lab-hook load 0 /run/lab/good")  # there is no family there
    assert load("cd /run/lab; lab-hook stage flipped; lab-hook load 0 flipped").endswith("message")
    lab.a.run("lab-hook stage /run/lab/good")
    assert timeout_of_a_connect(lab) == 20

    # Its header is that of the staged rules, so the damaged rest is never sent.
    lab.a.run("lab-hook load 0 /run/lab/flipped")
    assert timeout_of_a_connect(lab) == 22
    lab.a.run("lab-hook stage /run/lab/good; lab-hook load 0 /run/rdmatune/table.0")
    assert timeout_of_a_connect(lab) == 20


@pytest.mark.parametrize("kernel", [pytest.param("6.1", marks=pytest.mark.long), "6.12",
                                    *other_kernels()])
def test_kernel_clients_are_tuned_and_named_at_both_ends(lab):
    policy = "rules: [{name: nvme, match: {service: 4420}, ack_timeout: 20, retry_count: 4}]"
    nvme.serve(lab.b)
    recorders = [QPRecorder(guest) for guest in lab.guests]
    reports = [Reports(enforce(guest, KERNEL, policy)[0]) for guest in lab.guests]
    nvme.connect(lab.a, lab.b.address).wait(check=True)

    for recorder, heard, side, module in zip(recorders, reports, [0, REPORT_PASSIVE],
                                             ["nvme_rdma", "nvmet_rdma"]):
        admin_queue, io_queue = recorder.take()
        assert (io_queue.timeout, io_queue.retry_cnt) == (20, 4)
        report = heard.of(admin_queue)
        assert report["flags"] == REPORT_CM | REPORT_KERNEL_CLIENT | side
        assert (report["service"], report["pid"]) == (4420, 0)
        assert report["comm"] == module and report["applied"] == values(admin_queue)


def test_memory_goes_with_the_connections(lab):
    def many(guest, peer, **more):
        return Client(guest, CM, peer.address, connects=40, parallel=8, messages=0, quiet=1, **more)

    Server(lab.a, CM, quiet=1)
    Server(lab.b, CM, quiet=1)
    Server(lab.b, VERBS, port=7001)
    reports = Reports(enforce(lab.a, KERNEL, "defaults: {survive: 8s}")[0])

    held = many(lab.a, lab.b, hold_ms=120000)
    assert held.event("done")["connected"] == 40
    assert module_status(lab.a)["tracked"] == 80  # a CM id and a QP each
    held.job.stop(signal.SIGKILL)

    assert many(lab.b, lab.a).event("done")["connected"] == 40
    assert many(lab.a, lab.b, port=9).event("done")["failed"] == 40
    Client(lab.a, VERBS, lab.b.address, port=7001).wait()
    eventually(lambda: module_status(lab.a)["tracked"] == 0)
    eventually(lambda: len(reports.events("report")) == 81)
    assert module_status(lab.a)["missed"] == 0 and not reports.events("lost")


def module_of_another_release(kernel, folder):
    """Ours, but for the version of its table."""
    [source] = product.staged().glob("usr/src/rdmatune-*")
    header = shutil.copytree(source, folder / "other") / "table/table.h"
    header.write_text(re.sub(r"(#define TABLE_VERSION) \d+", r"\1 99", header.read_text()))
    return kernel.build(folder / "other") / "rdmatune.ko"


@pytest.mark.long
def test_a_module_of_another_release_enforces_nothing_until_it_is_reloaded(lab, tmp_path):
    def reload_module():
        """Returns whether it succeeded, and whether the module is the one that was loaded."""
        inode = "stat -c %i /sys/module/rdmatune"
        before = lab.a.run(inode).stdout
        status = lab.a.run("/usr/lib/*/rdmatune/reload-module", check=False).status
        return status == 0, lab.a.run(inode).stdout == before

    Server(lab.b, CM)
    lab.a.insert_module(module_of_another_release(lab.a.kernel, tmp_path))
    lab.a.defer("rmmod rdmatune")
    daemon = Daemon(lab.a, "defaults: {ack_timeout: 20}")
    assert timeout_of_a_connect(lab) == 17
    assert "enforces nothing, since it is of another release" in daemon.ctl("status").stdout
    assert reload_module() == (False, True)  # no other is installed

    updates = f"/lib/modules/{lab.a.kernel.release}/updates"
    lab.a.put(updates, product.kernel_hook(lab.a.kernel))
    lab.a.defer(f"rm -r {updates}; depmod")
    lab.a.run("depmod")
    assert reload_module() == (True, False)
    eventually(lambda: timeout_of_a_connect(lab) == 20)
    assert reload_module() == (True, True)
