# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""rdmatuned, run by hand in a guest without systemd."""

import signal
import textwrap
from typing import Any

from .agent import Job
from .guest import Guest, eventually
from .host import LabError

POLICY = "/etc/rdmatune/policy.yaml"


class Daemon:
    """Returns once the table is published. Its files are removed when the test ends."""

    job: Job  # job.output is the log

    def __init__(self, guest: Guest, policy: str = "", prefix: str = "") -> None:
        self.guest, self._prefix = guest, prefix
        guest.defer(f"rm -rf {POLICY} /run/rdmatune /var/lib/rdmatune")
        guest.write(POLICY, textwrap.dedent(policy))
        self.start()

    def start(self) -> None:
        """Starts it again after `stop()`, with the state that it left."""
        self.job = self.guest.start(f"exec {self._prefix} rdmatuned")
        eventually(self._ready, timeout=60)

    def _ready(self) -> bool:
        if not self.job.running:
            raise LabError(f"the daemon has exited: {self.job}")
        return self.ctl("status", check=False).status == 0

    def stop(self, number: int = signal.SIGTERM) -> Job:
        return self.job.stop(number)

    def reload(self, policy: str, check: bool = True) -> Job:
        self.guest.write(POLICY, textwrap.dedent(policy))
        return self.ctl("reload", check)

    def ctl(self, arguments: str, check: bool = True) -> Job:
        return self.guest.run(f"rdmatunectl {arguments}", check=check)

    def json(self, arguments: str) -> Any:
        return self.ctl(f"-j {arguments}").json()
