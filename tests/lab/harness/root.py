# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guests' root disk: a small Debian 12. Guests write to throwaway snapshots of it."""

import shlex
from pathlib import Path

from . import host

PACKAGES = """
    systemd systemd-sysv dbus dbus-broker udev polkitd kmod procps util-linux
    rdma-core rdmacm-utils ibverbs-utils ibverbs-providers perftest nvme-cli
    opensm ibacm infiniband-diags nftables iproute2 iputils-ping tcpdump strace less
    libibumad3 libjson-c5 libmnl0 libsmartcols1 libtracefs1 libyaml-0-2 nano
""".split()

# Tests start what they need; the rest would only slow the boot down.
MASKED_UNITS = """
    opensm.service ibacm.service ibacm.socket iwpmd.service rdma-ndd.service
    nvmf-autoconnect.service nvmefc-boot-connections.service e2scrub_reap.service
    getty.target timers.target
""".split()


def _apt_sources() -> list[str]:
    """The mirrors that this machine takes Debian 12 from."""
    return sorted(set(host.run(
        "apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main",
        "Origin: Debian", "Component: main", "Identifier: Packages").splitlines()))


def _apt_options() -> list[str]:
    """How this machine reaches those mirrors: its proxy, for one."""
    settings = host.run("apt-config", "dump", "Acquire::http", "Acquire::https",
                        "Acquire::Check-Valid-Until", "Acquire::Check-Date")
    return [f"--aptopt={line}" for line in settings.splitlines()]


def _bootstrap(folder: Path, packages: list[str]) -> None:
    archive, tree = folder / "root.tar", folder / "tree"
    host.run("mmdebstrap", "--variant=apt", f"--include={','.join(packages)}",
             *_apt_options(), "--dpkgopt=force-unsafe-io",
             "--dpkgopt=path-exclude=/usr/share/locale/*",
             "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",
             f'--customize-hook=chroot "$1" systemctl mask {" ".join(MASKED_UNITS)}',
             '--customize-hook=chroot "$1" systemctl disable dbus-broker.service',
             "bookworm", archive, *_apt_sources())
    tree.mkdir()
    disk = shlex.join(host.make_disk(tree, folder / "root.ext4", "3G"))
    host.run("fakeroot", "sh", "-ec", f"tar -xf root.tar -C tree; {disk}; rm -r root.tar tree",
             cwd=folder)


def get_root(extra_packages: tuple[str, ...] = ()) -> Path:
    packages = [*PACKAGES, *extra_packages]
    folder = host.cached("root", (packages, MASKED_UNITS), lambda it: _bootstrap(it, packages))
    return folder / "root.ext4"
