# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""rdmatuned.service under a real systemd, with its bus, polkit, journal and sandbox."""

import re

import pytest
from harness import (CM, HUNG, SUCCESS, VERBS, Client, ConnectLoad, Server, eventually, faults,
                     host)
from harness.guest import ADD_RXE
from harness.infiniband import MELLANOX, STOCK, TAVOR, Subnet
from harness.systemd import BUS_NAME, UNIT, Service

pytestmark = pytest.mark.lab(systemd=True)

POLICY = """
    rules:
      - name: storage
        match: {peers: 192.0.2.2}
        retry_count: %d
"""
METRICS = "/var/lib/prometheus/node-exporter"


@pytest.fixture
def service(lab):
    lab.a.load_hook()
    service = Service(lab.a)
    service.write_policy(POLICY % 3)
    lab.a.defer(f"systemctl stop {UNIT}; systemctl reset-failed; rm -rf /var/lib/rdmatune")
    service.systemctl("start")
    yield service
    print(*(entry["MESSAGE"] for entry in service.journal()), sep="\n")


@pytest.fixture
def server(lab):
    return Server(lab.b, CM)


def retries_now(lab):
    """Of a new connection whose program asks for 6."""
    return Client(lab.a, CM, lab.b.address, retries=6, messages=0).wait().qp.retry_cnt


def await_new_daemon(service, old_pid):
    eventually(lambda: service.show("MainPID") not in (old_pid, "0")
               and service.show("ActiveState") == "active", timeout=60)


def test_the_units_are_sound_and_the_sandbox_is_tight(lab):
    verdict = lab.a.run(f"systemd-analyze verify --man=no {UNIT} rdmatune-metrics.timer "
                        "rdmatune-table.service rdmatune-openibd.service")
    assert verdict.output == ""
    report = lab.a.run(f"systemd-analyze security {UNIT}").stdout
    [exposure] = re.findall(r"Overall exposure level for \S+: ([\d.]+)", report)
    assert float(exposure) <= 2.5


def test_the_policy_holds_from_start_to_stop(lab, server, service):
    assert retries_now(lab) == 3
    service.systemctl("stop")
    assert service.show("Result") == "success"
    assert retries_now(lab) == 6


def test_a_bad_policy_fails_the_reload_and_leaves_the_last_good_one(lab, server, service):
    service.write_policy(POLICY % 4)
    service.systemctl("reload")
    assert retries_now(lab) == 4

    service.write_policy(POLICY % 15)
    assert service.systemctl("reload", check=False).status != 0
    assert service.show("ActiveState") == "active"
    assert any("policy.yaml:5:" in entry["MESSAGE"] for entry in service.journal())
    assert retries_now(lab) == 4

    service.systemctl("stop")
    assert retries_now(lab) == 6
    service.systemctl("start")
    assert retries_now(lab) == 4
    assert "policy.yaml:5:" in lab.a.run("rdmatunectl -j status").json()["refused"]


def test_no_connect_misses_its_policy_over_restart_and_crash(lab, service):
    Server(lab.b, CM, quiet=1)
    load = ConnectLoad(lab.a, lab.b.address)
    service.systemctl("restart")
    pid = service.show("MainPID")
    service.systemctl("kill --signal KILL")
    await_new_daemon(service, pid)
    assert {qp.retry_cnt for qp in load.stop()} == {3}


@pytest.mark.long
def test_a_stop_withdraws_the_table_of_a_daemon_that_cannot(lab, server, service):
    lab.a.defer(f"rm -r /run/systemd/system/{UNIT}.d; systemctl daemon-reload")
    lab.a.write(f"/run/systemd/system/{UNIT}.d/slow.conf", "[Service]\nRestartSec=1h\n")
    lab.a.run("systemctl daemon-reload")
    service.systemctl("kill --signal KILL")
    eventually(lambda: service.show("SubState") == "auto-restart")
    assert retries_now(lab) == 3
    service.systemctl("stop")
    eventually(lambda: "table." not in lab.a.run("ls /run/rdmatune").stdout)
    assert retries_now(lab) == 6


@pytest.mark.long
def test_it_gets_out_of_the_way_of_a_restart_of_nvidias_stack(lab, server, service):
    """The stand-in for openibd fails to stop if anything holds what the real one unloads."""
    unit = "/run/systemd/system/openibd.service"
    lab.a.defer(f"systemctl stop openibd; rm {unit}; systemctl daemon-reload")
    lab.a.write(unit, "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=true\n"
                "ExecStop=sh -c '! pidof rdmatuned && "
                "[ ! -d /sys/module/rdmatune ] && touch /run/unloaded'\n")
    lab.a.run("systemctl daemon-reload; systemctl start openibd rdmatune-openibd")
    assert "rdmatune-openibd" in lab.a.run("systemctl show -p Wants openibd").stdout
    pid = service.show("MainPID")
    lab.a.run("systemctl restart openibd && rm /run/unloaded")
    await_new_daemon(service, pid)
    lab.a.load_hook()
    eventually(lambda: retries_now(lab) == 3)


@pytest.mark.long
def test_the_state_is_written_again_when_the_date_is_set(lab, service):
    def written_usec():
        return int(lab.a.run("grep ^clock /var/lib/rdmatune/state").stdout.split()[3])

    lab.a.run("rdmatunectl set storage mtu=512 --for 4h")
    lab.a.run("while [ -e /var/lib/rdmatune/commands ]; do sleep 0.2; done")
    before = written_usec()
    lab.a.defer("date -s '-1 day'")
    lab.a.run("date -s '+1 day'")
    eventually(lambda: written_usec() > before + 86000e6)


@pytest.mark.long
def test_the_watchdog_replaces_a_hung_daemon(lab, service):
    lab.a.defer(f"rm -r /run/systemd/system/{UNIT}.d; systemctl daemon-reload")
    assert service.show("WatchdogUSec") == "30s"
    lab.a.write(f"/run/systemd/system/{UNIT}.d/soon.conf", "[Service]\nWatchdogSec=3s\n")
    lab.a.run("systemctl daemon-reload")
    service.systemctl("restart")
    pid = service.show("MainPID")
    lab.a.run("sleep 4")
    assert service.show("MainPID") == pid

    service.systemctl("kill --signal STOP")
    await_new_daemon(service, pid)
    assert any(entry.get("UNIT_RESULT") == "watchdog" for entry in service.journal())


def test_the_sandbox_lets_it_heal_an_mtu_on_a_device_that_came_later(lab, service):
    lab.a.run("rdma link delete rxe0")
    service.systemctl("restart")
    lab.a.run(ADD_RXE)
    eventually(lambda: "rxe0" in lab.a.run("rdmatunectl ports").stdout)

    Server(lab.b, CM)
    service.write_policy("")
    service.systemctl("reload")
    faults.small_hop(lab.b, 1500)
    first = Client(lab.a, CM, lab.b.address, size=8192, retries=7, give_up_ms=3000)
    assert first.transfer.status == HUNG
    eventually(lambda: lab.a.run(f"rdmatunectl -j explain {lab.b.address}").json()["mtu"])
    service.systemctl("restart")
    second = Client(lab.a, CM, lab.b.address, size=8192)
    assert (second.qp.mtu, second.transfer.status) == (1024, SUCCESS)

    alarms = [entry for entry in service.journal()
              if entry.get("RDMATUNED_PEER") == lab.b.address and "MESSAGE_ID" in entry]
    assert alarms
    lab.a.run("journalctl --update-catalog")
    for alarm in alarms:
        assert "CODE_FILE" in alarm
        assert "Subject:" in lab.a.run(f"journalctl --dump-catalog {alarm['MESSAGE_ID']}").stdout


def test_the_sandbox_lets_it_see_qps_without_a_hook(lab, service):
    lab.a.run("rmmod rdmatune")
    service.systemctl("restart")
    Server(lab.b, VERBS)
    Client(lab.a, VERBS, lab.b.address, duration_ms=60000, interval_ms=100).flowing()
    eventually(lambda: re.search(rf"{lab.b.address}.*lab-verbs|lab-verbs.*{lab.b.address}",
                                 lab.a.run("rdmatunectl connections").stdout))
    assert [entry["MESSAGE"] for entry in service.journal() if "ERRNO" in entry] == []


def test_the_sandbox_lets_it_probe_and_say_why_a_job_died(lab, service):
    def incidents():
        return [entry for entry in service.journal() if "RDMATUNED_CAUSE" in entry]

    lab.a.defer("rm /etc/hosts")
    lab.a.write("/etc/hosts", f"{lab.b.address} array\n")
    lab.a.run("rmmod rdmatune")
    service.write_policy((POLICY % 3).replace(lab.b.address, "array"))
    service.systemctl("restart")
    [report] = lab.a.run(f"rdmatunectl -j probe {lab.b.address}").json()
    assert report["paths_answered"] == 8

    Server(lab.b, VERBS)
    client = Client(lab.a, VERBS, lab.b.address, duration_ms=60000, interval_ms=100, timeout=14,
                    retries=3)
    client.flowing()
    faults.rdma_blocked(lab.b)
    entry = eventually(lambda: [it for it in incidents() if it["RDMATUNED_CAUSE"] != "unknown"])[-1]
    print(entry)
    assert entry.items() >= {
        "RDMATUNED_CAUSE": "rdma-blocked", "RDMATUNED_PEER": lab.b.address, "RDMATUNED_UID": "0",
        "RDMATUNED_PORT": "rxe0/1", "RDMATUNED_PROCESS": "lab-verbs", "RDMATUNED_RULE": "storage",
    }.items()
    assert "lab-agent.service" in entry["RDMATUNED_CGROUP"]
    assert [it["MESSAGE"] for it in service.journal() if "ERRNO" in it] == []
    assert [it for it in lab.a.run("rdmatunectl -j status").json()["sources"]
            if not it["works"]] == []
    assert "Subject:" in lab.a.run(f"journalctl --update-catalog; journalctl --dump-catalog "
                                   f"{entry['MESSAGE_ID']}").stdout
    service.systemctl("stop")
    assert lab.a.run("rdmatunectl -j why").json()[0]["id"] == int(entry["RDMATUNED_INCIDENT"])


def test_the_sandbox_lets_it_answer_infiniband_path_requests(lab, service):
    lab.a.run("rmmod rdmatune")
    subnet = Subnet(lab.a, nodes=2, tavors=(1,))
    subnet[1].serve()
    assert subnet.connect(subnet[1]) == STOCK
    service.write_policy(f"""
        defaults: {{ack_timeout: 14}}
        mtu_by_adapter: [{{vendor: {MELLANOX}, device: {TAVOR}, mtu: 1024}}]""")
    service.systemctl("reload")
    assert subnet.connect(subnet[1]) == (1024, 14)


@pytest.mark.long
def test_the_log_level_can_be_changed(lab, service):
    lab.a.run(f"systemctl service-log-level {UNIT} debug")
    assert lab.a.run(f"systemctl service-log-level {UNIT}").stdout == "debug\n"
    service.systemctl("reload")


def test_anyone_reads_and_polkit_decides_who_writes(lab, server, service):
    assert service.busctl_rule("get-property", "storage", "RetryCount", "nobody").stdout == "y 3\n"
    assert service.busctl_rule("set-property", "storage", "RetryCount y 5", "nobody").status != 0
    assert retries_now(lab) == 3

    rule = "/etc/polkit-1/rules.d/10-lab.rules"
    lab.a.defer(f"rm {rule}")
    lab.a.write(rule, """polkit.addRule(function(action, subject) {
        if (action.id == "io.rdmatune.manage" && subject.user == "operator")
            return polkit.Result.YES;
    });""")
    lab.a.run("useradd --uid 1234 --gid nogroup operator; systemctl restart polkit")
    assert service.busctl_rule("set-property", "storage", "RetryCount y 5", "nobody").status != 0
    assert service.busctl_rule("set-property", "storage", "RetryCount y 4", "operator").status == 0
    assert retries_now(lab) == 4
    assert any("1234" in entry["MESSAGE"] for entry in service.journal())

    lab.a.defer("systemctl unmask --runtime polkit")
    lab.a.run("systemctl mask --runtime --now polkit")
    assert service.busctl_rule("set-property", "storage", "RetryCount y 5", "operator").status != 0
    assert service.busctl_rule("set-property", "storage", "RetryCount y 2").status == 0
    assert retries_now(lab) == 2


@pytest.mark.parametrize("bus", ["dbus-daemon",
                                 pytest.param("dbus-broker", marks=pytest.mark.long)])
def test_it_outlives_a_restart_of_the_bus(lab, service, bus):
    stop_bus = "systemctl stop dbus.socket dbus.service"
    pid = service.show("MainPID")
    lab.a.run(stop_bus)
    if bus == "dbus-broker":
        lab.a.defer(f"""{stop_bus}; systemctl disable dbus-broker
                        systemctl start dbus.socket dbus.service""")
        lab.a.run("systemctl enable dbus-broker")
    lab.a.run("rdmatunectl status")

    for verb in ("start", "restart"):
        lab.a.run(f"systemctl {verb} dbus.service; pgrep -x {bus}")
        eventually(lambda: lab.a.run(f"busctl status {BUS_NAME}", check=False).status == 0)
        assert service.busctl_rule("set-property", "storage", "RetryCount y 4").status == 0
        assert service.busctl_rule("get-property", "storage", "RetryCount",
                                   "nobody").stdout == "y 4\n"
    assert service.show("MainPID") == pid


def test_the_timer_writes_metrics_and_removes_stale_ones(lab, server, service):
    retries_now(lab)
    lab.a.defer("systemctl stop rdmatune-metrics.timer")
    lab.a.run(f"install -d -o nobody {METRICS}; systemctl start rdmatune-metrics.timer")
    eventually(lambda: lab.a.run(f"ls {METRICS}").stdout == "rdmatune.prom\n")
    metrics = lab.a.run(f"setpriv --reuid nobody cat {METRICS}/rdmatune.prom").stdout
    assert "\nrdmatuned_" in metrics
    host.run(host.unpacked("prometheus") / "usr/bin/promtool", "check", "metrics", stdin=metrics)

    service.systemctl("stop")
    assert lab.a.run("systemctl start rdmatune-metrics", check=False).status != 0
    assert lab.a.run(f"ls {METRICS}").stdout == ""
