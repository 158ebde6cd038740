# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""rdmatuned.service, in a guest with systemd as PID 1."""

import json
import textwrap
from typing import Any

from .agent import Job
from .daemon import POLICY
from .guest import Guest

UNIT = "rdmatuned.service"
BUS_NAME = "io.rdmatune.Daemon1"
BUS_PATH = "/io/rdmatune/Daemon1"


class Service:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self._cursor = guest.run("journalctl -q -n1 -o cat --show-cursor").stdout.split()[-1]

    def write_policy(self, policy: str) -> None:
        self.guest.write(POLICY, textwrap.dedent(policy))

    def systemctl(self, verb: str, check: bool = True) -> Job:
        return self.guest.run(f"systemctl {verb} {UNIT}", check=check)

    def show(self, name: str) -> str:
        return self.systemctl(f"show --value -p {name}").stdout.strip()

    def journal(self) -> list[dict[str, Any]]:
        """What the unit, and systemd about it, have logged since this object was made."""
        job = self.guest.run(f"""journalctl --sync
                                 journalctl -o json -u {UNIT} --after-cursor '{self._cursor}'""")
        return [json.loads(line) for line in job.stdout.splitlines()]

    def busctl_rule(self, verb: str, rule: str, arguments: str, user: str = "root") -> Job:
        """get-property or set-property on a rule's object, over the system bus."""
        return self.guest.run(
            f"setpriv --reuid {user} --regid nogroup --clear-groups busctl {verb} {BUS_NAME} "
            f"{BUS_PATH}/rule/{rule} {BUS_NAME}.Rule {arguments}", check=False)
