# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""NVMe over RDMA: the kernel's own client and target."""

from .agent import Job
from .guest import Guest

NQN = "nqn.2014-08.org.example:lab"
PORT = 4420
DISK_MB = 8
CONFIG = "/sys/kernel/config/nvmet"


def serve(guest: Guest, address: str | None = None) -> str:
    """Exports a RAM disk of random bytes until the test ends. Returns the disk's MD5 sum."""
    address = address or guest.address
    subsystem, port = f"{CONFIG}/subsystems/{NQN}", f"{CONFIG}/ports/1"
    job = guest.run(f"""
        modprobe brd rd_nr=1 rd_size={DISK_MB * 1024}
        modprobe nvmet_rdma
        mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
        dd if=/dev/urandom of=/dev/ram0 bs=1M count={DISK_MB} conv=fsync status=none
        mkdir {subsystem} {subsystem}/namespaces/1 {port}
        echo 1 >{subsystem}/attr_allow_any_host
        printf /dev/ram0 >{subsystem}/namespaces/1/device_path
        echo 1 >{subsystem}/namespaces/1/enable
        echo rdma >{port}/addr_trtype
        echo {"ipv6" if ":" in address else "ipv4"} >{port}/addr_adrfam
        echo {address} >{port}/addr_traddr
        echo {PORT} >{port}/addr_trsvcid
        ln -s {subsystem} {port}/subsystems/
        md5sum /dev/ram0""")
    guest.defer(f"rm {port}/subsystems/{NQN}; rmdir {port} {subsystem}/namespaces/1 {subsystem}")
    return job.stdout.split()[0]


def connect(guest: Guest, address: str, options: str = "") -> Job:
    """Starts `nvme connect`. The controller is removed when the test ends."""
    guest.run("modprobe nvme_rdma")
    guest.defer("nvme disconnect-all")
    return guest.start(f"exec nvme connect -t rdma -a {address} -s {PORT} -n {NQN} "
                       f"--nr-io-queues=1 --queue-size=16 {options}")


def checksum(guest: Guest) -> Job:
    """Starts reading the whole disk past the page cache. The job prints the MD5 sum."""
    return guest.start("""until [ -b /dev/nvme*n1 ]; do sleep 0.1; done
                          dd if="$(echo /dev/nvme*n1)" bs=128k iflag=direct status=none |
                              md5sum | cut -c-32""")
