# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""./run lab: a shell in a guest that runs the daemon, with a second guest to connect to."""

import os
import select
import shutil
import sys
import termios
import tty
from pathlib import Path

from harness import CM, VERBS, Daemon, Guest, LabError, Server, boot, faults, nvme
from harness.daemon import POLICY

NARROW, DEAD = "192.0.2.3", "192.0.2.4"
DEFAULT_POLICY = f"""\
rules:
  - name: impatient
    match: {{peers: {DEAD}}}
    connect: {{timeout: 2s}}
"""
WELCOME = f"""
This is guest a, 192.0.2.1, with rdmatuned and the kernel hook. Guest b is three peers: 192.0.2.2
is well, {NARROW} is behind a 1500-byte hop, and {DEAD} is dead. Nothing here reaches your
machine or outlasts this shell.

  rping -c -a 192.0.2.2 -C 3 -v                    # connect and send
  lab-cm 192.0.2.2                                 # the same, with the QP's values
  lab-cm {NARROW} --size 8192 --give-up-ms 3000   # fails once, then works
  rping -c -a {DEAD}                            # fails in 2 s, under a rule
  nvme connect -t rdma -a 192.0.2.2 -n {nvme.NQN}
  rdmatunectl peers
  rdmatunectl explain {NARROW}
  nano {POLICY}; rdmatunectl reload
  exit
"""


def relay(guest: Guest) -> None:
    """Joins this terminal to a shell in the guest, until that shell exits."""
    columns, rows = shutil.get_terminal_size()
    shell = guest.start(f"""cd; exec <>/dev/hvc0 >&0 2>&0; stty columns {columns} rows {rows}
                            TERM=xterm setsid --ctty --wait bash -l""")
    terminal = guest.machine.terminal
    while not shell.finishes(within=0):
        readable, _, _ = select.select([sys.stdin, terminal], [], [], 0.2)
        if sys.stdin in readable:
            if not (typed := os.read(sys.stdin.fileno(), 4096)):
                return
            terminal.sendall(typed)
        if terminal in readable:
            os.write(sys.stdout.fileno(), terminal.recv(65536))


def main() -> None:
    if not sys.stdin.isatty():
        sys.exit("./run lab needs a terminal.")
    policy = Path(sys.argv[1]).read_text() if sys.argv[1:] else DEFAULT_POLICY
    print("Booting two guests")
    with boot() as lab:
        lab.b.add_addresses(NARROW, DEAD)
        faults.silence(lab.b, to=DEAD)
        faults.small_hop(lab.b, 1500, to=NARROW)
        lab.b.start("rping -s -P")
        Server(lab.b, CM)
        Server(lab.b, VERBS)
        nvme.serve(lab.b)
        lab.a.run("modprobe nvme_rdma")
        lab.a.load_hook()
        Daemon(lab.a, policy)
        print(WELCOME)
        settings = termios.tcgetattr(sys.stdin)
        try:
            tty.setraw(sys.stdin)
            relay(lab.a)
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)


if __name__ == "__main__":
    try:
        main()
    except (LabError, OSError) as error:
        sys.exit(str(error))
