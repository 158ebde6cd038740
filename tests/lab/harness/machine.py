# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One QEMU process. Its only network is the cable that it is given."""

import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import host, product
from .agent import Agent
from .kernel import get_kernel
from .root import get_root

BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "virtio_net", "crc32c_generic",
                "ext4"]
# QEMU finds translated code by its address, so with random ones it would translate libc anew for
# each process. "norandmaps" starts a program three times as fast.
KERNEL_ARGUMENTS = ("console=ttyS0 loglevel=5 panic=-1 net.ifnames=0 mitigations=off tsc=reliable "
                    "no_timer_check cryptomgr.notests audit=0 apparmor=0 systemd.show_status=0 "
                    "norandmaps")


@dataclass(frozen=True, order=True)
class Spec:
    """What a test needs of its lab. Tests with equal needs share one boot."""

    systemd: bool = False  # as PID 1
    kernel: str = "6.12"
    guests: int = 2
    cpus: int = 1
    kernel_arguments: str = ""
    rxe: bool = True  # a soft-RoCE device, rxe0, on eth0
    install: bool = True  # the working tree's `meson install`
    packages: tuple[str, ...] = ()  # more Debian packages, at the price of another root disk
    memory_mb: int = 1536
    icount: bool = False  # a nanosecond for each instruction, for benchmarks on one guest and CPU


def make_initramfs(spec: Spec, folder: Path) -> Path:
    tree = folder / "initramfs"
    (tree / "modules").mkdir(parents=True)
    for order, file in enumerate(get_kernel(spec.kernel).module_files(*BOOT_MODULES)):
        shutil.copy(file, tree / "modules" / f"{order:02}-{file.name}")
    for file in [Path("/bin/busybox"), host.GUEST_FILES / "init",
                 host.GUEST_FILES / "lab-agent.service", product.PROGRAMS / "lab-agent"]:
        shutil.copy(file, tree)
    host.run("sh", "-c", "find . | cpio -o -H newc -R 0:0 >../initramfs.cpio", cwd=tree)
    return folder / "initramfs.cpio"


def acceleration(spec: Spec) -> list[str]:
    if spec.icount:
        return ["-accel", "tcg", "-icount", "shift=0"]
    # Inside a virtual machine KVM can open and then hang, so it is the user's choice. With a thread
    # for each CPU, a guest has panicked in code that its kernel had just patched for a tracepoint.
    return ["-accel", os.environ.get("RDMATUNE_LAB_ACCEL", "tcg,thread=single")]


class Machine:
    def __init__(self, spec: Spec, number: int, initramfs: Path, cable: socket.socket) -> None:
        self.console = initramfs.with_name(f"console-{number}")
        kernel = get_kernel(spec.kernel)
        ours, theirs = socket.socketpair()
        self.terminal, their_terminal = socket.socketpair()  # the guest's /dev/hvc0
        self._monitor, their_monitor = socket.socketpair()
        init = "/lib/systemd/systemd" if spec.systemd else "/usr/local/sbin/lab-agent"
        command = [
            # The signal comes when the starting thread ends, so boot from the main thread.
            "setpriv", "--pdeathsig", "KILL",
            "qemu-system-x86_64", "-nodefaults", "-display", "none",
            *acceleration(spec),
            "-smp", str(spec.cpus), "-m", str(spec.memory_mb),
            "-action", "reboot=reset" if spec.systemd else "reboot=shutdown",
            "-kernel", str(kernel.image), "-initrd", str(initramfs),
            "-append", f"{KERNEL_ARGUMENTS} {spec.kernel_arguments} lab_init={init}",
            "-serial", "stdio",
            "-drive", f"file={get_root(spec.packages)},format=raw,if=virtio,snapshot=on",
            "-drive", f"file={kernel.modules_disk},format=raw,if=virtio,snapshot=on",
            "-chardev", f"socket,id=agent,fd={theirs.fileno()}",
            "-device", "virtio-serial-pci,max_ports=4",
            "-device", "virtserialport,chardev=agent,nr=1",
            "-chardev", f"socket,id=terminal,fd={their_terminal.fileno()}",
            "-device", "virtconsole,chardev=terminal,nr=0",
            "-chardev", f"socket,id=monitor,fd={their_monitor.fileno()}",
            "-mon", "monitor",
            "-netdev", f"socket,id=cable,fd={cable.fileno()}",
            "-device", ("virtio-net-pci,netdev=cable,host_mtu=9000,romfile=,"
                        f"mac=52:54:00:00:00:{number:02x}"),
        ]
        with theirs, their_terminal, their_monitor, self.console.open("w") as console:
            self._qemu = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                pass_fds=[end.fileno() for end in (theirs, their_terminal, their_monitor, cable)],
                process_group=0)  # out of reach of Ctrl-C in the lab's shell
        self.agent = Agent(ours)

    def set_carrier(self, present: bool) -> None:
        """Pulls the cable or plugs it in. The guest notices a moment later."""
        self._monitor.sendall(b"set_link cable on\n" if present else b"set_link cable off\n")

    def power_off(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self.terminal.close()
        self._monitor.close()
