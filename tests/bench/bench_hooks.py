# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the hooks cost: nothing on the data path, and little for each connect."""

import re
import signal
import statistics

import pytest
from harness import CM, Client, Daemon, Server, product
from harness.host import run
from hook_tools import await_listeners, module_status, preloaded

TIMERS = "survive: 8s, rnr_timer: 1ms, rnr_retry: 7"
CONNECTS, ROUNDS = 150, 3


def test_data_path(lab, capsys):
    """Whatever ran for each message would count a hundred times more in the longer run."""
    def counts(messages):
        command = f"ib_send_bw -R -F -e -s 1024 -n {messages}"
        lab.b.start(f"exec {command}")
        await_listeners(lab.b, 18515)
        before = module_status(lab.a)["calls"]
        lab.a.run(f"echo >{tracing}/trace; {prefix} {command} {lab.b.address}")
        return (module_status(lab.a)["calls"] - before,
                int(lab.a.run(f"grep -c ' wrapper' {tracing}/trace").stdout))

    lab.a.load_hook()
    Daemon(lab.a, f"defaults: {{{TIMERS}, mtu: 2048, connect: {{timeout: 60s}}}}")
    prefix, tracing = preloaded(lab.a), "/sys/kernel/tracing"
    [library] = product.staged().rglob("librdmatune-preload.so")
    entries = re.findall(r"^(\w+) T ", run("nm", "-D", library), re.M)
    lab.a.run(f"cat >>{tracing}/uprobe_events; echo 1 >{tracing}/events/preload/enable",
              "".join(f"p:preload/wrapper{number} /{library.relative_to(product.staged())}:0x{it}\n"
                      for number, it in enumerate(entries)))
    lab.a.defer(f"echo 0 >{tracing}/events/preload/enable; echo >{tracing}/uprobe_events")

    few, many = counts(200), counts(20000)
    with capsys.disabled():
        print(f"\nib_send_bw, 200 and 20,000 messages: {few[0]} and {many[0]} calls of the kernel "
              f"hook, {few[1]} and {many[1]} of the preload hook")
    assert min(few) > 0 and few[1] == many[1] and abs(many[0] - few[0]) < few[0]


@pytest.mark.lab(guests=1, icount=True)
def test_connect_rate(lab, capsys):
    """Client and server are in one guest, so each connection pays for the hook twice. The guest's
    clock counts instructions."""
    def rate(prefix="", **options):
        server = Server(guest, CM, prefix, quiet=1)
        guest.run("sleep 2.2")  # for the table to settle, and old connections to leave time-wait
        runs = [Client(guest, CM, guest.address, prefix, connects=CONNECTS, messages=0, quiet=1,
                       **options).wait().event("done") for _ in range(ROUNDS)]
        server.job.stop()
        assert all(it["connected"] == CONNECTS for it in runs)
        return CONNECTS / statistics.median(it["seconds"] for it in runs)

    def stock():
        # The timeout that the rule gives, since it decides when time-wait's work is done.
        return rate(timeout=19)

    def against_stock(policy, prefix="", module=False, **options):
        """Stock runs before and after, since the guest's own cost for a connect drifts."""
        before = stock()
        if module:
            guest.load_hook()
        daemon = Daemon(guest, f"defaults: {{{policy}}}")
        watched = rate(prefix, **options)
        daemon.stop(signal.SIGUSR2)
        alone = rate(prefix, **options)
        if module:
            guest.run("rmmod rdmatune")
        baseline = statistics.mean([before, stock()])
        return alone / baseline, watched / baseline

    guest, with_mtu = lab.a, f"{TIMERS}, mtu: 1024"
    guest.run("head -c1 /dev/random >/dev/null")  # until the pool is seeded, connects cost more
    print(f"\nA stock connect, both ends: {1e9 / stock():,.0f} instructions")
    ratios = {
        "No hook": against_stock(TIMERS, timeout=19),
        "Preload hook, timers": against_stock(TIMERS, preloaded(guest)),
        "Preload hook, timers and MTU": against_stock(with_mtu, preloaded(guest)),
        "Kernel hook, timers and MTU": against_stock(with_mtu, module=True),
        "Kernel hook, a schedule too": against_stock(with_mtu + ", connect: {timeout: 9s}",
                                                     module=True)}

    with capsys.disabled():
        print(f"\n{'Connect rate against stock':<32}{'alone':>8}{'daemon watching':>18}\n"
              f"{'Target':<32}{'97%':>8}{'90%':>18}")
        for name, (alone, watched) in ratios.items():
            print(f"{name:<32}{alone:>8.1%}{watched:>18.1%}")
