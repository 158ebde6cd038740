# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One guest, or two on a cable."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import product
from .guest import Guest
from .machine import Machine, Spec, make_initramfs


class Lab:
    def __init__(self, spec: Spec, guests: list[Guest]) -> None:
        self.spec, self.guests = spec, guests

    @property
    def a(self) -> Guest:
        return self.guests[0]

    @property
    def b(self) -> Guest:
        return self.guests[1]

    def reset(self) -> None:
        """Ends every job, undoes what helpers did, and raises if a kernel has logged trouble."""
        try:
            killed = [job for guest in self.guests for job in guest.kill_jobs()]
            for job in killed:
                job.wait()
            for job in [guest.undo() for guest in self.guests]:
                job.wait(check=True)
        finally:
            for guest in self.guests:
                guest.check_kernel()


def _set_up(lab: Lab) -> None:
    for guest in lab.guests:
        guest.await_boot()
    configuring = [guest.configure() for guest in lab.guests]
    for guest in lab.guests:
        guest.put("/usr/local/bin", *product.programs())
        if lab.spec.install:
            guest.put("/", *product.staged().iterdir())
    for job in configuring:
        job.wait(check=True)


@contextmanager
def boot(spec: Spec = Spec()) -> Iterator[Lab]:
    product.build()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rdmatune-lab-")))
        initramfs = make_initramfs(spec, folder)
        ends = socket.socketpair(type=socket.SOCK_DGRAM)
        guests = []
        with ends[0], ends[1]:
            for number, end in enumerate(ends[:spec.guests], 1):
                machine = Machine(spec, number, initramfs, end)
                stack.callback(machine.power_off)
                guests.append(Guest(spec, number, machine))
        lab = Lab(spec, guests)
        _set_up(lab)
        yield lab
