# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The Debian packages, built from a clone of the last commit, in a guest that never had them."""

import os
import re

import pytest
from harness import CM, PRELOAD, SOURCE, Client, ConnectLoad, Server, eventually, get_kernel, host
from harness.systemd import Service

pytestmark = pytest.mark.lab(systemd=True, install=False, guests=1)

POLICY = "rules: [{name: storage, match: {peers: 192.0.2.1}, retry_count: 3}]"
DPKG_PATIENCE = 600
RELEASED = "ed4d59a"  # 0.1.0
REMAINS = "find / /run /usr/lib/modules/* -xdev -iname '*rdmatune*' ! -path '/root/*'"


def build_packages(folder, commit):
    host.run("git", "clone", SOURCE, folder / "rdmatune")
    host.run("git", "checkout", commit, cwd=folder / "rdmatune")
    host.run("env", f"DEB_BUILD_OPTIONS=nocheck noautodbgsym parallel={os.cpu_count()}",
             "dpkg-buildpackage", "-b", "--no-check-builddeps", "--no-sign",
             cwd=folder / "rdmatune")


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    build_packages(folder, "HEAD")
    return folder


@pytest.fixture(scope="session")
def released():
    return host.cached("released", RELEASED, lambda folder: build_packages(folder, RELEASED))


def install(guest, packages, pattern="rdmatune_*.deb"):
    guest.run("rm -f /root/*.deb")
    guest.put("/root", *packages.glob(pattern))
    guest.run("dpkg --force-confold -i /root/*.deb", timeout=3 * DPKG_PATIENCE)


def retries_now(guest, prefix=""):
    """Of a new connection whose program asks for 6."""
    return Client(guest, CM, guest.address, prefix, retries=6, messages=0).wait().qp.retry_cnt


def test_lintian_finds_no_error(packages):
    host.run("lintian", "--fail-on", "error", *packages.glob("*.changes"))


@pytest.fixture
def binaries(packages):
    files = [file for file in (packages / "rdmatune/debian/rdmatune").rglob("*")
             if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    assert {"rdmatuned", "rdmatunectl", "librdmatune-preload.so"} <= {file.name for file in files}
    return files


def test_no_function_is_newer_than_in_rhel_9(binaries):
    """A newer glibc renames strtol() and its kin by itself, so those do not count."""
    newest = {"GLIBC": [2, 34], "LIBSYSTEMD": [252], "JSONC": [0, 14]}
    symbols = re.findall(rf"(\w+)@({'|'.join(newest)})_([\d.]+)",
                         host.run("readelf", "--wide", "--dyn-syms", *binaries))
    assert {library for _, library, _ in symbols} == set(newest)
    assert [name for name, library, version in symbols if not name.startswith("__isoc23_")
            and list(map(int, version.split("."))) > newest[library]] == []


def test_nothing_leads_into_the_toolchain(binaries):
    """The guests below have no compiler, but they do have its libgcc_s, so they would not tell."""
    for file in binaries:
        dynamic = host.run("readelf", "--dynamic", file)
        assert set(re.findall(r"R(?:UN)?PATH.*\[(.*)\]", dynamic)) <= {"$ORIGIN", "$ORIGIN/.."}
        assert not re.search(r"NEEDED.*lib(gcc_s|stdc|atomic|ssp|gomp|[a-z]+san)\b", dynamic)


def test_from_install_to_purge(packages, lab):
    guest, service = lab.a, Service(lab.a)
    assert guest.run("command -v cc gcc clang", check=False).stdout == ""
    install(guest, packages)
    guest.run("rdmatunectl status")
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
def test_an_upgrade_keeps_the_policy_and_the_state(released, packages, lab):
    """The old module stays loaded, and a job that began before it still holds the old preload hook.
    Each of their QPs has the policy's value or the program's own, and never a third."""
    guest, service = lab.a, Service(lab.a)
    guest.defer("dpkg --purge rdmatune; [ ! -d /sys/module/rdmatune ] || rmmod rdmatune")
    install(guest, released)
    service.write_policy(POLICY)
    guest.run("""rdmatunectl reload; rdmatunectl freeze
                 rdmatunectl set storage retry_count=4; rdmatunectl set 192.0.2.9 mtu=512""")
    Server(guest, CM, quiet=1)
    old_job = ConnectLoad(guest, guest.address, PRELOAD)
    assert old_job.qp.retry_cnt == 4
    [source] = released.glob("rdmatune/debian/rdmatune-dkms/usr/src/*")
    guest.insert_module(get_kernel(lab.spec.kernel).build(source) / "rdmatune.ko")
    eventually(lambda: retries_now(guest) == 4)

    install(guest, packages)
    status = guest.run("rdmatunectl -j status").json()
    assert status["version"] != "0.1.0" and status["frozen"]
    assert "512" in guest.run("rdmatunectl explain 192.0.2.9").stdout
    if retries_now(guest) != 4:
        assert retries_now(guest) == 6
        assert "enforce" in guest.run("rdmatunectl status").stdout
    assert retries_now(guest, PRELOAD) == 4
    assert {qp.retry_cnt for qp in old_job.stop()} <= {4, 6}
    guest.run("rdmatunectl revert")
    assert retries_now(guest, PRELOAD) == 3


@pytest.mark.long
@pytest.mark.lab(packages=("rpm",))
def test_the_rpm_installs_runs_and_goes(tmp_path, lab):
    """In a Debian guest, whose libraries stand in for Red Hat's."""
    guest, service = lab.a, Service(lab.a)
    host.run(SOURCE / "rpm/build", tmp_path, "--nodeps")
    guest.put("/root", *tmp_path.glob("RPMS/x86_64/rdmatune-[0-9]*.rpm"))
    guest.run("rpm -i --nodeps /root/*.rpm; systemctl start rdmatuned", timeout=DPKG_PATIENCE)
    Server(guest, CM, quiet=1)
    assert retries_now(guest, PRELOAD) == 6
    service.write_policy(POLICY)
    service.systemctl("reload")
    assert retries_now(guest, PRELOAD) == 3
    guest.run("rpm -e rdmatune", timeout=DPKG_PATIENCE)
    assert guest.run("find /run /usr -xdev -name 'table.*' -path '*rdmatune*'").stdout == ""
    assert service.systemctl("is-active", check=False).status != 0


@pytest.mark.long
@pytest.mark.lab(kernel="6.1", packages=("dkms", "linux-headers-amd64"))
def test_dkms_builds_loads_and_removes_the_hook(packages, lab):
    guest, service = lab.a, Service(lab.a)
    guest.run('ln -s "/usr/src/linux-headers-$(uname -r)" "/lib/modules/$(uname -r)/build"')
    install(guest, packages, "*.deb")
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
