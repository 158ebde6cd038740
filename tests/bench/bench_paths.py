# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""InfiniBand paths and probes, beside unmodified ibacm. Contenders take turns; figures are medians.

On ibsim each resolver is a process of its own behind a unix socket, with 64 requests in flight.
"""

from statistics import median

import pytest
from harness import Daemon, eventually
from harness.ibsim import CLIENT, PROGRAMS, Fabric, Resolver
from harness.infiniband import SUBNET_LAB, Subnet

FIRST, PATHS = 2, 1000
SILENT = range(FIRST, FIRST + PATHS, 20)


@pytest.fixture
def fabric():
    with Fabric(FIRST + PATHS, isolated=True) as fabric:
        yield fabric


def start_ibacm(fabric, depth):
    (fabric.folder / "addresses").write_text("client ibsim0 1 default\n")
    [providers] = fabric.packages.glob("usr/lib/*/ibacm")
    (fabric.folder / "options").write_text(
        f"log_file stderr\nlock_file /run/ibacm.pid\nprovider_lib_path {providers}\n"
        f"sa_depth {depth}\n")
    return fabric.start("ibacm", [fabric.packages / "usr/sbin/ibacm", "-P", "-A", "addresses",
                                  "-O", "options"],
                        CLIENT, LD_PRELOAD=str(PROGRAMS / "libibacm-stand-in.so"))


def start_rdmatune(fabric, depth):
    resolver = Resolver(fabric)
    resolver.command(f"queries {depth} {depth} 600 200 3")
    return resolver.process


def time_cold_paths(fabric, name, depth, loss_percent):
    start, socket = {"ibacm": (start_ibacm, "/run/ibacm-unix.sock"),
                     "rdmatune": (start_rdmatune, "resolver")}[name]
    process = start(fabric, depth)
    eventually(lambda: fabric.answers(socket))
    fabric.lose(CLIENT, loss_percent)
    answers, seconds = fabric.ask(socket, FIRST, PATHS)
    fabric.lose(CLIENT, 0)
    fabric.stop(process)
    lids = fabric.lids()
    assert [it.lid for it in answers] == [lids[FIRST + it] for it in range(PATHS)]
    return seconds


def race(fabric, contenders, rounds, loss_percent):
    times: dict[tuple[str, int], list[float]] = {it: [] for it in contenders}
    for _ in range(rounds):
        for name, depth in contenders:
            times[name, depth].append(time_cold_paths(fabric, name, depth, loss_percent))
    print(f"\n{PATHS} cold paths, {loss_percent}% of replies lost, {rounds} rounds")
    for (name, depth), found in times.items():
        print(f"  {name:8} depth {depth:2}: {median(found) * 1e3:8.1f} ms "
              f"({min(found) * 1e3:.1f} to {max(found) * 1e3:.1f})")
    return {contender: median(found) for contender, found in times.items()}


def test_cold_paths(fabric):
    times = race(fabric, [("ibacm", 1), ("rdmatune", 1), ("ibacm", 64), ("rdmatune", 64)], 21, 0)
    ours = times["rdmatune", 64]
    print(f"  default against default: {times['ibacm', 1] / ours:.1f} times faster (target 3)")
    print(f"  at depth 64: {times['ibacm', 64] / ours:.2f} times as fast (target 1)")


def test_cold_paths_with_loss(fabric):
    times = race(fabric, [("ibacm", 1), ("ibacm", 64), ("rdmatune", 64)], 3, 1)
    print(f"  {times['ibacm', 64] / times['rdmatune', 64]:.0f} times faster than tuned (target 10)")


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


@pytest.mark.parametrize("unit, scale, rounds", [
    pytest.param("us", 1e6, 11, marks=pytest.mark.lab(**SUBNET_LAB)),
    pytest.param("instructions", 1e9, 3, marks=pytest.mark.lab(**SUBNET_LAB, icount=True))])
def test_cached_route(lab, unit, scale, rounds):
    """The daemon also watches every connect, which ibacm does not: "null, watched" is that part."""
    guest, subnet, routes = lab.a, Subnet(lab.a, nodes=2), 300

    def null_listener():
        job = guest.start("exec lab-null-paths")
        job.wait_for("listening")
        return job

    contenders = {
        "SA direct": lambda: [],  # first, so that IPoIB gets a real path
        "null listener": lambda: [null_listener()],
        "null, watched": lambda: [Daemon(guest).job, null_listener()],
        "ibacm": lambda: [subnet.start_ibacm()],
        "rdmatune": lambda: [Daemon(guest, "defaults: {mtu: 1024, ack_timeout: 16}").job],
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, start in contenders.items():
            jobs = start()
            guest.run(f"sleep 0.3; lab-routes {subnet[1].address} 100")
            queries = subnet[0].number("path_queries")
            times[name].append(float(guest.run(f"lab-routes {subnet[1].address} {routes}").stdout))
            assert (subnet[0].number("path_queries") - queries >= routes) == (name == "SA direct")
            for job in jobs:
                job.stop()
    print(f"\nA cached route through the kernel, {rounds} rounds of {routes}")
    for name, found in times.items():
        print(f"  {name:13}: {median(found) * scale:6.0f} {unit} "
              f"({min(found) * scale:.0f} to {max(found) * scale:.0f})")
    floor, theirs, ours = (median(times[it]) for it in ("null listener", "ibacm", "rdmatune"))
    print(f"  our cost over the null listener: {(ours - floor) / (theirs - floor):.2f} of ibacm's "
          "(target 0.5)")
