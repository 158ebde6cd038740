# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""InfiniBand paths and probes, beside unmodified ibacm. Contenders take turns; figures are medians.

On ibsim, rdmatuned runs whole and with its default settings, and ibacm with the best of a sweep.
Each gets 64 requests at a time through a unix socket, which stands for the kernel's netlink group.
"""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import NamedTuple

import pytest
from harness import Daemon, eventually
from harness.host import LabError
from harness.ibsim import CLIENT, PROGRAMS, Fabric, Resolver
from harness.infiniband import SUBNET_LAB, Subnet

FIRST, PATHS, WARM = 2, 1000, 50
SILENT = range(FIRST, FIRST + PATHS, 20)


@dataclass(frozen=True)
class Ibacm:
    depth: int
    timeout_ms: int
    socket = "/run/ibacm-unix.sock"
    puts_off_seconds = 0

    def start(self, fabric):
        """It has retries enough for 2 s, so that no timeout is ruled out by failures."""
        (fabric.folder / "addresses").write_text("client ibsim0 1 default\n")
        [providers] = fabric.packages.glob("usr/lib/*/ibacm")
        (fabric.folder / "options").write_text(
            f"log_file /dev/null\nlock_file /run/ibacm.pid\nprovider_lib_path {providers}\n"
            f"sa_depth {self.depth}\ntimeout {self.timeout_ms}\n"
            f"retries {max(2, 2000 // self.timeout_ms)}\n")
        return fabric.start(
            "ibacm", [fabric.packages / "usr/sbin/ibacm", "-P", "-A", "addresses", "-O", "options"],
            CLIENT, LD_PRELOAD=str(PROGRAMS / "libibacm-stand-in.so"))

    def __str__(self):
        return f"ibacm, depth {self.depth}, timeout {self.timeout_ms} ms"


class Rdmatuned:
    socket = "resolver"
    puts_off_seconds = 0.13  # it gathers new LIDs for 0.1 s before it writes them to the table

    def start(self, fabric):
        (fabric.folder / "policy.yaml").write_text("defaults: {mtu: 1024, ack_timeout: 16}\n")
        return fabric.start("rdmatuned", [PROGRAMS / "sim-rdmatuned", "--policy", "policy.yaml"],
                            CLIENT, RDMATUNE_RUNTIME_DIR="/run/rdmatune", STATE_DIRECTORY="state")

    def __str__(self):
        return "rdmatuned"


class Direct:
    """The limit: a program that asks the SA itself, with no resolver between, and loses nothing."""

    def __str__(self):
        return "no resolver, and no loss"


class Run(NamedTuple):
    seconds: float
    queries: int  # that reached the SA
    cpu_seconds: float  # of the contender, with the work that it puts off


@pytest.fixture
def fabric():
    with Fabric(FIRST + PATHS + WARM, isolated=True) as fabric:
        yield fabric


def cpu_seconds(process):
    clock = ~process.pid << 3 | 2  # clock_getcpuclockid(3)
    return time.clock_gettime(clock)


def time_direct(fabric, delay_ms):
    fabric.delay_sa(delay_ms)
    before = fabric.sa_replies()
    process = fabric.start("direct", [PROGRAMS / "sim-direct", *map(str, [CLIENT, FIRST, PATHS])],
                           CLIENT)
    time.sleep(0.1)  # so that our looking takes no core from it
    fabric.wait_for("direct", " seconds")
    run = Run(float(fabric.log("direct").split()[-2]), fabric.sa_replies() - before,
              cpu_seconds(process))
    fabric.settle()
    fabric.stop(process)
    return run


def time_cold_paths(fabric, contender, loss_percent=0, delay_ms=0):
    """The contender first meets an SA that is fast and loses nothing."""
    if isinstance(contender, Direct):
        return time_direct(fabric, delay_ms)
    process = contender.start(fabric)
    eventually(lambda: fabric.answers(contender.socket), 10, 0.01)
    fabric.ask(contender.socket, FIRST + PATHS, WARM)
    fabric.lose(CLIENT, loss_percent)
    fabric.delay_sa(delay_ms)
    before, cpu_before = fabric.sa_replies(), cpu_seconds(process)
    try:
        answers, seconds = fabric.ask(contender.socket, FIRST, PATHS)
    except LabError:
        if not isinstance(contender, Ibacm):
            raise
        answers, seconds = None, math.inf  # its resends have swamped the SA
    time.sleep(contender.puts_off_seconds)
    run = Run(seconds, fabric.sa_replies() - before, cpu_seconds(process) - cpu_before)
    fabric.settle()
    fabric.lose(CLIENT, 0)
    fabric.stop(process)
    lids = fabric.lids()
    if answers is not None:
        assert [it.lid for it in answers] == [lids[FIRST + it] for it in range(PATHS)]
    return run


def race(fabric, contenders, rounds, **fault):
    runs = [[time_cold_paths(fabric, it, **fault) for it in contenders] for _ in range(rounds)]
    medians = {}
    for contender, column in zip(contenders, zip(*runs)):
        times = sorted(run.seconds * 1e3 for run in column)
        medians[contender] = median(times)
        print(f"  {contender!s:32} {median(times):7.1f} ms ({times[0]:.1f} to {times[-1]:.1f}), "
              f"{median(run.queries for run in column):.0f} queries, "
              f"{median(run.cpu_seconds for run in column) * 1e3:.1f} ms of CPU")
    return medians


@pytest.mark.parametrize("fault, depths, timeouts, rounds, target", [
    pytest.param({}, (16, 32, 64), (2, 100), 15, 1, id="no-loss"),
    pytest.param({"loss_percent": 1}, (16, 32, 64), (1, 2, 4, 10), 15, 2, id="loss"),
    pytest.param({"delay_ms": 50}, (64,), (60, 2000), 3, 0.83, id="slow-sa")])
def test_cold_paths(fabric, fault, depths, timeouts, rounds, target):
    """The best of a sweep is raced afresh, so that it is not picked for its luck. Beside it run
    the settings that suit loss and those that suit a slow SA, since a site must choose one."""
    print(f"\n{PATHS} cold paths, {fault or 'no fault'}: the sweep")
    sweep = race(fabric, [Ibacm(*it) for it in product(depths, timeouts)], min(rounds // 3, 3),
                 **fault)
    best, ours, limit = min(sweep, key=sweep.__getitem__), Rdmatuned(), Direct()
    print(f"the race, {rounds} rounds")
    times = race(fabric, list(dict.fromkeys([ours, best, Ibacm(64, 2), Ibacm(64, 60), limit])),
                 rounds, **fault)
    print(f"  {times[best] / times[ours]:.2f} times as fast as the best ibacm (target {target}); "
          f"with no resolver it would be {times[best] / times[limit]:.2f}")


def time_sweep(fabric, window, window_max):
    """A new resolver each time: one that has met the silent nodes before puts them last."""
    resolver = Resolver(fabric, cache_ms=3600 * 1000)
    resolver.command(f"probe {FIRST} {PATHS}")  # fetches the paths
    resolver.command(f"queries {window} {window_max} 2 200 3")
    for node in SILENT:
        fabric.lose(node, 100)
    result = resolver.command(f"probe {FIRST} {PATHS}")
    for node in SILENT:
        fabric.lose(node, 0)
    fabric.stop(resolver.process)
    assert result["silent"] == len(SILENT) and result["peak"] <= window_max
    print(f"  window {window} to {window_max:3}: {result['live_seconds']:7.3f} s, "
          f"at most {result['peak']} in flight")
    return result["live_seconds"]


def test_probes_with_silent_nodes(fabric):
    """One place of a window of 4 is kept for the SA, so a window of 5 is shown too."""
    print(f"\nProbes of {PATHS} nodes, 5% silent: until the last live one has answered")
    equal = min(time_sweep(fabric, 4, 4), time_sweep(fabric, 5, 5))
    print(f"  {equal / time_sweep(fabric, 4, 128):.0f} times sooner (target 10)")


# On one CPU, the scheduler decides by chance whether what a listener does after its reply is timed.
# So the kernel's workers and the client have priority 2, and the listener has 1 or 3.
PRIORITIES = {"until the answer": 1, "with all that follows": 3}


@pytest.mark.parametrize("unit, scale, rounds", [
    pytest.param("us", 1e6, 15, marks=pytest.mark.lab(**SUBNET_LAB)),
    pytest.param("instructions", 1e9, 3, marks=pytest.mark.lab(**SUBNET_LAB, icount=True))])
def test_cached_route(lab, unit, scale, rounds):
    """The daemon also watches every connect, which ibacm does not."""
    guest, subnet, routes = lab.a, Subnet(lab.a, nodes=2), 200
    workers = "for it in $(pgrep ^kworker); do chrt %s $it || true; done"

    def null_listener():
        job = guest.start("exec lab-null-paths")
        job.wait_for("listening")
        return job

    def time_routes(listener, priority):
        return float(guest.run(f"""chrt -a -f -p {priority} {listener.pid}; {workers % '-f -p 2'}
                                   chrt -f 2 lab-routes {subnet[1].address} {routes}""").stdout)

    contenders = {
        "null listener": null_listener,
        "ibacm": subnet.start_ibacm,
        "rdmatuned": lambda: Daemon(guest, "defaults: {mtu: 1024, ack_timeout: 16}").job,
    }
    guest.defer(workers % "-o -p 0")
    guest.run(f"lab-routes {subnet[1].address} 1")  # first, so that IPoIB gets a real path
    times = defaultdict(list)
    for _, (name, start) in product(range(rounds), contenders.items()):
        listener = start()
        guest.run(f"sleep 0.3; lab-routes {subnet[1].address} 100")
        queries = subnet[0].number("path_queries")
        for what, priority in PRIORITIES.items():
            times[what, name].append(time_routes(listener, priority))
        assert subnet[0].number("path_queries") - queries < routes
        listener.stop()
    for what in PRIORITIES:
        print(f"\nA cached route through the kernel, {what}; {rounds} rounds of {routes}")
        for name in contenders:
            found = times[what, name]
            print(f"  {name:13}: {median(found) * scale:6.0f} {unit} "
                  f"({min(found) * scale:.0f} to {max(found) * scale:.0f})")
        floor, theirs, ours = (median(times[what, it]) for it in contenders)
        print(f"  {ours / theirs:.2f} of ibacm's time (target: under 1), and {ours / floor:.2f} of "
              "the null listener's (target 1.1)")
