# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The Debian packages, built from a clone of the last commit, in a guest that never had them."""

import os

import pytest
from harness import CM, PRELOAD, SOURCE, Client, ConnectLoad, Server, host
from harness.systemd import Service

pytestmark = pytest.mark.lab(systemd=True, install=False, guests=1)

POLICY = "rules: [{name: storage, match: {peers: 192.0.2.1}, retry_count: 3}]"
DPKG_PATIENCE = 600
REMAINS = "find / /run /usr/lib/modules/* -xdev -iname '*rdmatune*' ! -path '/root/*'"


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    host.run("git", "clone", SOURCE, folder / "rdmatune")
    host.run("env", f"DEB_BUILD_OPTIONS=nocheck noautodbgsym parallel={os.cpu_count()}",
             "dpkg-buildpackage", "-b", "--no-sign", cwd=folder / "rdmatune")
    return folder


def retries_now(guest, prefix=""):
    """Of a new connection whose program asks for 6."""
    return Client(guest, CM, guest.address, prefix, retries=6, messages=0).wait().qp.retry_cnt


def test_lintian_finds_no_error(packages):
    host.run("lintian", "--fail-on", "error", *packages.glob("*.changes"))


def test_from_install_to_purge(packages, lab):
    guest, service = lab.a, Service(lab.a)
    guest.put("/root", *packages.glob("rdmatune_*.deb"))
    guest.run("dpkg -i /root/rdmatune_*.deb; rdmatunectl status", timeout=DPKG_PATIENCE)
    Server(guest, CM, quiet=1)
    assert retries_now(guest, PRELOAD) == 6

    service.write_policy(POLICY)
    service.systemctl("reload")
    assert retries_now(guest, PRELOAD) == 3
    assert service.busctl_rule("set-property", "storage", "RetryCount y 4").status == 0
    assert retries_now(guest, PRELOAD) == 4

    # dpkg treats the same version as an upgrade.
    pid = service.show("MainPID")
    load = ConnectLoad(guest, guest.address, PRELOAD)
    guest.run("dpkg -i /root/rdmatune_*.deb", timeout=DPKG_PATIENCE)
    assert {qp.retry_cnt for qp in load.stop()} == {4}
    assert service.show("MainPID") not in (pid, "0")

    guest.reboot()
    Server(guest, CM, quiet=1)
    assert retries_now(guest, PRELOAD) == 4
    guest.run("rdmatunectl revert")
    assert retries_now(guest, PRELOAD) == 3

    guest.run("systemctl enable --now rdmatune-metrics.timer")
    guest.run("dpkg --purge rdmatune", timeout=DPKG_PATIENCE)
    assert guest.run(REMAINS).stdout == ""
    assert guest.run("systemctl list-units --state active --no-legend 'rdmatune*'").stdout == ""


@pytest.mark.long
@pytest.mark.lab(kernel="6.1", packages=("dkms", "linux-headers-amd64"))
def test_dkms_builds_loads_and_removes_the_hook(packages, lab):
    guest, service = lab.a, Service(lab.a)
    guest.run('ln -s "/usr/src/linux-headers-$(uname -r)" "/lib/modules/$(uname -r)/build"')
    guest.put("/root", *packages.glob("*.deb"))
    guest.run("dpkg -i /root/*.deb", timeout=3 * DPKG_PATIENCE)
    service.write_policy(POLICY)
    service.systemctl("reload")
    Server(guest, CM, quiet=1)
    assert retries_now(guest) == 3

    guest.reboot()
    Server(guest, CM, quiet=1)
    assert retries_now(guest) == 3

    guest.run("dpkg --purge rdmatune rdmatune-dkms", timeout=DPKG_PATIENCE)
    assert retries_now(guest) == 6
    assert guest.run(f"{REMAINS}; lsmod | sed -n /rdmatune/p").stdout == ""
