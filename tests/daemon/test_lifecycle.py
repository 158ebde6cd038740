# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Starting, reloading, restarting and dying, and the bus's doing the same."""

import itertools
import signal
import socket
import time
from pathlib import Path

import pytest
from rig import BUILD, PATIENCE, POLICY, SOURCE, isolated, until


def test_the_real_daemon_on_a_host_without_rdma(idle):
    idle.launch_real()
    until(lambda: idle.ctl("status", status=None).lstrip().startswith("rdmatuned:"))
    assert idle.json("status")["rules"] == 1
    assert idle.json("explain", "10.2.0.1")["rule"] == "storage"


def test_a_bad_policy_at_the_first_start_leaves_the_defaults(idle):
    idle.policy.write_text("mode: x")
    idle.start()
    assert f"the defaults are in force: {idle.policy}:1:7" in idle.log()
    assert idle.json("status")["rules"] == 0 and idle.json("status")["published"]
    assert "rdmatuned_policy_refused 1" in idle.ctl("metrics")


def test_the_last_good_policy_outlasts_a_bad_file_and_a_reboot(rig):
    def reboot():
        rig.stop()
        rig.start()
        return rig.kernel("lookup", "10.2.0.1").get("survive")

    rig.policy.write_text(POLICY.replace("8s", "9s"))
    rig.ctl("reload")
    rig.policy.write_text("mode: x")
    rig.ctl("reload", status=1)
    assert reboot() == reboot() == "9s"
    assert f"the last good one is in force: {rig.policy}:1:7" in rig.log()
    assert rig.json("status")["refused"].startswith(f"{rig.policy}:1:7")
    assert "were refused" in rig.ctl("doctor", status=1)

    copy = rig.state / "last-policy"
    copy.write_bytes(copy.read_bytes()[:-10])
    assert reboot() is None and "Cannot load the last good policy" in rig.log()
    rig.policy.write_text(POLICY)
    rig.ctl("reload")
    assert not rig.json("status")["refused"] and reboot() == "8s"


def test_host_names_hold_when_the_resolver_has_lost_them(idle):
    hosts, sources = idle.folder / "hosts", idle.folder / "nsswitch.conf"
    sources.write_text("hosts: files\n")
    hosts.write_text("10.7.0.1 array\n")
    idle.policy.write_text(POLICY.replace("10.2.0.0/16", "array"))
    private = isolated(f"mount --bind {hosts} /etc/hosts && "
                       f"mount --bind {sources} /etc/nsswitch.conf")
    idle.start(*private)
    assert idle.kernel("lookup", "10.7.0.1")["survive"] == "8s"
    hosts.write_text("10.7.0.2 array\n")
    idle.ctl("reload")
    idle.stop()
    hosts.write_text("")
    idle.start(*private)
    assert idle.kernel("lookup", "10.7.0.2")["survive"] == "8s"
    assert idle.kernel("lookup", "10.7.0.1") == {}


def test_a_second_daemon_disturbs_nothing(rig):
    assert "Another rdmatuned" in rig.run(BUILD / "tests/service/fake-rdmatuned", "--policy",
                                          "/dev/null", status=1)
    assert rig.json("status")["rules"] == 1 and rig.kernel("lookup", "10.2.0.1")
    assert "storage" in (rig.state / "last-policy").read_text()


def test_a_refused_policy_leaves_the_old_one(rig):
    rig.policy.write_text(POLICY.replace("8s", "9s") + "    mtu: 1500\n")
    first, second = rig.ctl("reload", status=1).splitlines()
    assert first.startswith(f"{rig.policy}:6:10: mtu 1500")
    assert second == "The old policy stays in force."
    assert rig.kernel("lookup", "10.2.0.1")["survive"] == "8s"
    assert rig.json("status")["refused"] == first

    rig.policy.write_text(POLICY.replace("8s", "9s"))
    rig.daemon.send_signal(signal.SIGHUP)
    until(lambda: rig.kernel("lookup", "10.2.0.1")["survive"] == "9s")
    assert rig.json("status")["refused"] == ""


def test_an_override_that_expires_during_a_reload_is_not_published_again(bus, rig):
    rig.ctl("set", "storage", "mtu=512", "--for", "1s")
    rig.kernel("disk", "hangs")
    rig.policy.write_text(POLICY.replace("8s", "9s"))
    bus.connection.send(bus.message("Reload"))
    until(lambda: "mtu" not in rig.kernel("lookup", "10.2.0.1"))
    rig.kernel("disk", "works")
    until(lambda: rig.kernel("lookup", "10.2.0.1")["survive"] == "9s")
    assert "mtu" not in rig.kernel("lookup", "10.2.0.1")
    until(lambda: not (rig.runtime / "rules.next").exists())


def test_an_override_of_a_rule_that_has_gone_can_be_taken_back(rig):
    rig.ctl("set", "storage", "mtu=512")
    rig.policy.write_text("")
    rig.ctl("reload")
    assert rig.kernel("lookup", "10.2.0.1") == {}
    assert rig.json("revert", "storage") == {"count": 1}


def test_systemd_is_told(idle):
    listener = idle.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(str(idle.folder / "notify"))
    listener.settimeout(PATIENCE)
    idle.environment["NOTIFY_SOCKET"] = listener.getsockname()
    idle.start()
    del idle.environment["NOTIFY_SOCKET"]
    assert listener.recv(99) == b"READY=1"
    idle.policy.write_text("[")
    idle.ctl("reload", status=1)
    idle.stop()
    assert [listener.recv(99).split()[0] for _ in range(3)] == [
        b"RELOADING=1", b"READY=1", b"STOPPING=1"]


@pytest.mark.parametrize("how, stays", [(signal.SIGTERM, False), (signal.SIGUSR2, True),
                                        (signal.SIGKILL, True)])
def test_only_sigterm_withdraws_the_table(rig, how, stays):
    rig.stop(how)
    assert any(rig.runtime.glob("table.*")) == stays
    rig.ctl("status", status=7)


def test_a_table_that_was_left_behind_can_be_withdrawn(rig):
    withdraw = [*isolated("true", "--net"), BUILD / "rdmatuned", "--withdraw"]
    assert "Another rdmatuned" in rig.run(*withdraw, status=1)
    rig.stop(signal.SIGKILL)
    assert any(rig.runtime.glob("table.*"))
    rig.run(*withdraw)
    assert not any(rig.runtime.glob("table.*"))


def test_the_bus_may_come_late_and_restart(rig):
    for mtu in 512, 1024:
        rig.start_bus()
        client = rig.client()
        client.listen()
        client.set("", "MTU", "u", mtu)
        assert client.heard()
        rig.bus.terminate()
        rig.bus.wait()
        assert rig.json("explain", "10.0.0.1")["mtu"] == mtu


def test_state_survives_a_restart(rig):
    rig.connect("10.2.0.1", "cr")
    rig.ctl("set", "storage", "rnr_retry=3", "--for", "1h")
    rig.ctl("freeze")
    before = rig.kernel("lookup", "10.2.0.1")
    rig.stop()
    rig.start()
    assert rig.kernel("lookup", "10.2.0.1") == before and before["mtu"] == "2048"
    status = rig.json("status")
    assert status["frozen"] and 3400e6 < status["overrides"][0]["expires_in_usec"] < 3600e6


def test_a_damaged_state_file_is_set_aside(rig):
    rig.ctl("set", "defaults", "mtu=512")
    rig.stop()
    damaged = (rig.state / "state").read_bytes().replace(b" 512 ", b" 256 ")
    (rig.state / "state").write_bytes(damaged)
    rig.start()
    assert rig.kernel("lookup", "10.0.0.1") == {} and "is damaged" in rig.log()
    assert (rig.state / "state.damaged").read_bytes() == damaged


def test_a_kill_at_each_step_of_a_write_leaves_the_old_state_or_the_new(rig):
    rig.ctl("set", "defaults", "mtu=256")
    rig.stop()
    old = (rig.state / "state").read_bytes()
    rig.start()
    outcomes = []
    for step in itertools.count():
        rig.kernel("crash", step)
        rig.ctl("set", "defaults", "mtu=512", status=None)
        assert rig.daemon.wait(PATIENCE) == -signal.SIGKILL
        finished = "after the write" in rig.log()
        if finished and not step:
            pytest.skip("needs ptrace")
        rig.start()
        outcomes.append(rig.kernel("lookup", "10.0.0.1").get("mtu"))
        if finished:
            break
        (rig.state / "state").write_bytes(old)
    assert outcomes == sorted(outcomes) and set(outcomes) == {"256", "512"} and step > 4


def test_the_daemon_answers_while_the_disk_hangs(rig):
    rig.kernel("disk", "hangs")
    rig.connect("10.2.0.1", "cr")
    until(lambda: "state\n" in [task.read_text()
                                for task in Path(f"/proc/{rig.daemon.pid}/task").glob("*/comm")])
    assert rig.json("explain", "10.2.0.1")["mtu"] == 2048
    assert not (rig.state / "state").exists()
    rig.kernel("disk", "works")
    until((rig.state / "state").exists)


def test_a_full_state_disk(idle):
    def saved():
        return "rdmatuned_state_saved 1" in idle.ctl("metrics")

    disk = idle.start_on_a_small_disk("256k")
    idle.connect("10.2.0.1", "cr")
    idle.ctl("set", "defaults", "mtu=256")
    until(lambda: not (disk / "commands").exists())
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))

    before = idle.json("status"), (disk / "state").read_text()
    for change in "set defaults mode=observe mtu=512", "revert", "forget", "freeze":
        refusal = idle.ctl(*change.split(), status=1)
        assert "nothing was changed" in refusal and "No space left" in refusal
    assert (idle.json("status"), (disk / "state").read_text()) == before
    assert idle.kernel("lookup", "10.0.0.1") == {"mtu": "256"} and not saved()
    assert " mtu 256 " in before[1] and "rejected-mtu" in before[1]
    assert "No space left" in idle.log() and "cannot be saved" in idle.ctl("doctor", status=1)

    (disk / "filler").unlink()
    idle.ctl("set", "defaults", "mtu=512")
    until(saved)
    assert " mtu 512 " in (disk / "state").read_text()


def test_a_change_outlasts_a_kill_right_after_its_reply(rig):
    def after(*change):
        rig.ctl(*change)
        rig.stop(signal.SIGKILL)
        rig.start()
        return rig.kernel("lookup", "10.2.0.1").get("mtu"), rig.json("status")["frozen"]

    rig.connect("10.2.0.1", "cr")
    assert after("freeze") == ("2048", True)
    assert after("forget", "10.2.0.1") == (None, True)
    assert after("set", "storage", "mtu=512") == ("512", True)
    assert after("set", "10.2.0.1", "mtu=256") == ("256", True)
    assert after("revert", "10.2.0.1") == ("512", True)
    assert after("thaw") == ("512", False)


def test_a_command_is_stored_without_the_learned_values(rig):
    rig.connect("10.2.0.1", "cr")
    rig.ctl("set", "storage", "rnr_retry=3")
    rig.ctl("freeze")
    until(lambda: not (rig.state / "commands").exists())
    state = (rig.state / "state").read_text()
    rig.ctl("revert", "storage")
    rig.ctl("thaw")
    rig.ctl("set", "10.2.0.9", "mtu=256")
    rig.stop(signal.SIGKILL)
    assert (rig.state / "state").read_text() == state and "rnr_retry" in state and "frozen" in state
    assert "learned" not in (rig.state / "commands").read_text()

    rig.start()
    status = rig.json("status")
    assert [it["target"] for it in status["overrides"]] == ["10.2.0.9"] and not status["frozen"]
    assert rig.kernel("lookup", "10.2.0.1")["mtu"] == "2048"
    rig.stop()
    assert not (rig.state / "commands").exists()
    assert "10.2.0.9" in (rig.state / "state").read_text()


def test_a_change_waits_for_the_disk_and_nothing_else_does(bus, rig):
    rig.kernel("disk", "hangs")
    for mtu in 256, 512:
        bus.connection.send(bus.message("Set", "sa{sv}t", "storage", {"MTU": ("u", mtu)}, 0))
    assert bus.get("rule/storage")["MTU"] == 2**32 - 1
    assert "mtu" not in rig.kernel("lookup", "10.2.0.1")
    rig.kernel("disk", "works")
    until(lambda: rig.kernel("lookup", "10.2.0.1").get("mtu") == "512")


def edit_state(rig, old, new):
    """With the checksum made right."""
    text = (rig.state / "state").read_bytes().rpartition(b"end 0x")[0]
    assert old.encode() in text
    text, checksum = text.replace(old.encode(), new.encode()), 0xcbf29ce484222325
    for byte in text:
        checksum = (checksum ^ byte) * 0x100000001b3 % 2**64
    (rig.state / "state").write_bytes(text + b"end 0x%016x\n" % checksum)


def test_an_expiry_outlasts_a_mended_date_and_a_reboot(rig):
    rig.kernel("date", -86400)
    rig.ctl("set", "storage", "mtu=512", "--for", "4h")
    rig.kernel("date", 0)
    rig.stop()
    edit_state(rig, (rig.state / "state").read_text().split()[3], "f" * 32)  # the boot's id
    rig.start()
    assert 3.9 * 3600e6 < rig.json("status")["overrides"][0]["expires_in_usec"] < 4 * 3600e6


def test_lines_of_another_release_are_skipped(rig):
    rig.ctl("set", "defaults", "mode=observe", "mtu=512")
    rig.stop()
    edit_state(rig, "override rule defaults mode", "override rule defaults colour 1 5\n"
               "weather fine\noverride rule defaults mode")
    rig.start()
    assert [it["value"] for it in rig.json("status")["overrides"]] == ["512", "observe"]
    assert "Skipped 2 lines" in rig.log() and "state:4:1" in rig.log() and "colour" in rig.log()


def test_the_state_file_of_the_first_release_loads_whole(idle):
    text = (SOURCE / "tests/daemon/state-0.1.0").read_text()
    idle.state.mkdir()
    (idle.state / "state").write_text(text)
    idle.environment["FAKE_DATE_OFFSET"] = str(int(int(text.split()[5]) / 1e6 - time.time()))
    idle.start()
    status = idle.json("status")
    assert status["frozen"] and status["mode"] == "observe" and "state" not in idle.log()
    assert {(it["target"], it["key"], it["value"]) for it in status["overrides"]} == {
        ("defaults", "mode", "observe"), ("defaults", "probes", "off"),
        ("defaults", "queries.window", "8"), ("defaults", "paths.notices", "true"),
        ("storage", "rnr_retry", "3"), ("fd00::7", "survive", "30s"), ("fd00::7", "mtu", "1024"),
        ("fd00::7", "connect.timeout", "2s"), ("fd00::7", "connect.backoff", "fixed")}
    idle.ctl("revert", "defaults")
    assert idle.kernel("lookup", "10.2.0.1").items() >= {"mtu": "2048", "survive": "11.75s"}.items()
