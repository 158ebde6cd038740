# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the hooks cost: nothing on the data path, and little for each connect."""

import re
import signal
import statistics
from collections import defaultdict

import pytest
from harness import CM, Client, Daemon, Server, product
from harness.host import run
from hook_tools import await_listeners, module_status, preloaded

TIMERS = "survive: 8s, rnr_timer: 1ms, rnr_retry: 7"
POLICY = f"""
    defaults: {{{TIMERS}}}
    rules:
      - {{name: small, match: {{service: 7001}}, mtu: 1024}}"""
SCHEDULE = "\n      - {name: hasty, match: {service: 7002}, mtu: 1024, connect: {timeout: 9s}}"
UNRELATED = "env LD_PRELOAD=libyaml-0.so.2"  # its mappings alone move the cost of each mmap
# The daemon's last batch comes after the timed window, so the window must hold many.
CONNECTS, ROUNDS, RULES = 1000, 3, 100_000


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
    def rate(prefix="", port=7000, **options):
        server = Server(guest, CM, prefix, port=port, quiet=1)
        done = Client(guest, CM, guest.address, prefix, port=port, connects=CONNECTS, messages=0,
                      quiet=1, **options).wait().event("done")
        server.job.stop()
        assert done["connected"] == CONNECTS
        return CONNECTS / done["seconds"]

    def settle():
        guest.run("sleep 2.2")  # for the table to age, and old connections to leave time-wait

    def stock():
        settle()
        return rate(timeout=19)  # the rule's, since it decides when time-wait's work is done

    def first_contact():
        """A daemon makes its probe QPs once, for its first peer."""
        server = Server(guest, CM, port=7003)
        Client(guest, CM, guest.address, port=7003, messages=0).wait()
        server.job.stop()

    def run_each(how, cases):
        settle()
        return {(name, how): rate(**case) for name, case in cases.items()}

    def one_round():
        preload = {"No hook": dict(timeout=19),
                   "Some other library, preloaded": dict(timeout=19, prefix=UNRELATED),
                   "Preload hook, timers": dict(prefix=hooked),
                   "Preload hook, timers and MTU": dict(prefix=hooked, port=7001)}
        kernel = {"Kernel hook, timers and MTU": dict(port=7001)}
        scheduled = {"Kernel hook, a schedule too": dict(port=7002)}
        rates: dict[tuple[str, str], float] = {}
        for policy, cases in (POLICY, preload), (POLICY, kernel), (POLICY + SCHEDULE, scheduled):
            if cases is kernel:
                guest.load_hook()
            daemon = Daemon(guest, policy)
            first_contact()
            rates |= run_each("watched", cases)
            daemon.stop(signal.SIGUSR2)
            rates |= run_each("alone", cases)
        guest.run("rmmod rdmatune")
        return rates

    guest, hooked = lab.a, preloaded(lab.a)
    guest.run("head -c1 /dev/random >/dev/null")  # until the pool is seeded, connects cost more
    guest.run("echo 512 >/proc/sys/net/unix/max_dgram_qlen")  # as systemd sets it
    stocks, ratios = [stock()], defaultdict(list)
    for _ in range(ROUNDS):
        rates = one_round()
        stocks.append(stock())
        for case, value in rates.items():
            ratios[case].append(value / statistics.mean(stocks[-2:]))

    def spread(values):
        return f"{statistics.median(values):.1%} ({min(values):.1%} to {max(values):.1%})"

    with capsys.disabled():
        print(f"\nA stock connect, both ends: {1e9 / max(stocks):,.0f} to {1e9 / min(stocks):,.0f} "
              f"instructions\n{'Connect rate against stock':<32}{'alone':<28}daemon watching")
        for name in dict.fromkeys(name for name, _ in ratios):
            print(f"{name:<32}{spread(ratios[name, 'alone']):<28}{spread(ratios[name, 'watched'])}")


@pytest.mark.lab(guests=1, icount=True)
def test_reload(lab, capsys):
    """All that the loop's thread does for a reload, with the real module, in instructions."""
    def policy(seconds):
        return "rules:\n" + "".join(
            f"- {{name: r{i}, match: {{peers: 10.{i >> 12}.{i >> 4 & 255}.{i % 16 * 16}/28}}, "
            f"survive: {seconds}s}}\n" for i in range(RULES))

    def spent():
        return int(lab.a.read(f"/proc/{daemon.job.pid}/schedstat").split()[0])

    lab.a.load_hook()
    daemon = Daemon(lab.a, "defaults: {survive: 1s}")
    for seconds in 8, 9:
        before = spent()
        daemon.reload(policy(seconds))
        instructions = spent() - before
    with capsys.disabled():
        print(f"\nA reload of {RULES:,} rules takes the loop {instructions:,} instructions")
