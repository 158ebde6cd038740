# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guests' root disk: a small copy of this machine's Debian. Guests write to snapshots."""

import shlex
from pathlib import Path

from . import host
from .debian import THIS_MACHINE

PACKAGES = """
    systemd systemd-sysv dbus dbus-broker udev polkitd kmod procps util-linux
    rdma-core rdmacm-utils ibverbs-utils ibverbs-providers perftest nvme-cli
    opensm ibacm infiniband-diags nftables iproute2 iputils-ping tcpdump strace less
    libibumad3 libjson-c5 libmnl0 libtracefs1 libyaml-0-2 nano
""".split()

# For Spec(packages=...): a real scheduler and a real MPI over UCX.
CLUSTER_PACKAGES = tuple("""
    munge slurmctld slurmd slurm-client openmpi-bin netpipe-openmpi ucx-utils
""".split())

# Tests start what they need; the rest would only slow the boot down.
MASKED_UNITS = """
    opensm.service ibacm.service ibacm.socket iwpmd.service rdma-ndd.service
    nvmf-autoconnect.service nvmefc-boot-connections.service e2scrub_reap.service
    getty.target timers.target
""".split()


def _bootstrap(folder: Path, packages: list[str]) -> None:
    archive, tree = folder / "root.tar", folder / "tree"
    THIS_MACHINE.bootstrap(
        archive, packages, "--variant=apt", "--dpkgopt=path-exclude=/usr/share/locale/*",
        f'--customize-hook=chroot "$1" systemctl mask {" ".join(MASKED_UNITS)}',
        '--customize-hook=chroot "$1" systemctl disable dbus-broker.service')
    tree.mkdir()
    disk = shlex.join(host.make_disk(tree, folder / "root.ext4", "3G"))
    host.run("fakeroot", "sh", "-ec", f"tar -xf root.tar -C tree; {disk}; rm -r root.tar tree",
             cwd=folder)


def get_root(extra_packages: tuple[str, ...] = ()) -> Path:
    packages = [*PACKAGES, *extra_packages]
    folder = host.cached("root", (packages, MASKED_UNITS), lambda it: _bootstrap(it, packages))
    return folder / "root.ext4"
