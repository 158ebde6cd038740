# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian's kernels, unpacked into the cache and never installed, and modules built for them."""

import functools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import host

FLAVOURS = {"6.1": "amd64", "6.12": "6.12-amd64"}

# depmod and the disk image take a tenth of the time without the drivers of real hardware.
MODULES = """
    block crypto lib
    drivers/block/brd* drivers/block/virtio_blk* drivers/char/virtio_console* drivers/virtio
    drivers/infiniband/core drivers/infiniband/sw drivers/infiniband/ulp drivers/nvme
    drivers/net/dummy* drivers/net/net_failover* drivers/net/veth* drivers/net/virtio_net*
    drivers/scsi/scsi_common* drivers/scsi/scsi_mod* drivers/scsi/scsi_transport_srp*
    fs/autofs fs/configfs fs/ext4 fs/jbd2 fs/mbcache*
    net/802 net/8021q net/core net/ipv4 net/ipv6 net/llc net/netfilter net/sched
""".split()


@dataclass(frozen=True)
class Kernel:
    release: str
    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / f"boot/vmlinuz-{self.release}"

    @property
    def headers(self) -> Path:
        return self.folder / f"usr/src/linux-headers-{self.release}"

    @property
    def modules(self) -> Path:
        return self.folder / "lib/modules" / self.release

    @property
    def modules_disk(self) -> Path:
        return self.folder / "modules.ext4"

    def module_files(self, *names: str) -> list[Path]:
        """The files of these modules and of all that they need, in loading order."""
        plan = host.run("modprobe", "-C", "/dev/null", "-d", self.folder, "-S", self.release,
                        "--show-depends", "-a", *names)
        return [Path(file) for file in dict.fromkeys(re.findall(r"^insmod (.*\.ko)", plan, re.M))]

    def build(self, source: Path, *make_arguments: str) -> Path:
        """Builds an out-of-tree module in a copy of `source`, and returns that copy."""
        def fill(folder: Path) -> None:
            shutil.copytree(source, folder, dirs_exist_ok=True)
            host.run("make", "-j2", "-C", self.headers, f"M={folder}", *make_arguments, "modules")

        files = [(file.name, file.read_bytes()) for file in sorted(source.rglob("*"))
                 if file.is_file()]
        return host.cached(source.name, (files, make_arguments), fill, self.folder / "built")


def _dependencies(package: str, pattern: str) -> list[str]:
    return re.findall(rf"Depends: ({pattern})$", host.run("apt-cache", "depends", package), re.M)


def _keep_lab_modules(kernel: Kernel) -> None:
    everything = (kernel.modules / "kernel").rename(kernel.folder / "all-modules")
    for pattern in MODULES:
        for found in everything.glob(pattern):
            kept = kernel.modules / "kernel" / found.relative_to(everything)
            kept.parent.mkdir(parents=True, exist_ok=True)
            found.rename(kept)
    shutil.rmtree(everything)
    host.run("find", kernel.modules, "-name", "*.ko.xz", "-exec", "unxz", "{}", "+")
    host.run("depmod", "-b", kernel.folder, kernel.release)
    host.run(*host.make_disk(kernel.modules, kernel.modules_disk, "512M"))


def _unpack(kernel: Kernel) -> None:
    headers = f"linux-headers-{kernel.release}"
    host.unpack(kernel.folder, f"linux-image-{kernel.release}", headers,
                *_dependencies(headers, r"linux-headers-\S+|linux-kbuild-\S+"))
    _keep_lab_modules(kernel)
    makefile = kernel.headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{kernel.folder}/usr/src/"))
    # With this file present, kbuild wants pahole for type information that no test reads.
    (kernel.headers / "vmlinux").unlink(missing_ok=True)


@functools.cache
def get_kernel(series: str) -> Kernel:
    """Debian's current kernel of series "6.1" or "6.12"."""
    images = _dependencies(f"linux-image-{FLAVOURS[series]}", r"linux-image-\S+")
    release = images[0].removeprefix("linux-image-")
    folder = host.cached(f"linux-{series}", (release, MODULES),
                         lambda folder: _unpack(Kernel(release, folder)))
    return Kernel(release, folder)
