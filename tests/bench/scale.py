# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The daemon's speed and size, on a fake kernel, as one table. Arguments pick the parts to run."""

import json
import os
import random
import re
import resource
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from jeepney import MessageType, Parser
from jeepney.io.blocking import prep_socket
from jeepney.wrappers import unwrap_msg
from rig import BUILD, NOBODY, PROPERTIES, Client, Rig, until

SMALL, LARGE = 10, 100_000
RULES = {SMALL: 10, LARGE: 10_000}
ROUNDS = 5
IDLE_SECONDS = 10
PEER = "10.0.0.1"
# Peers, each with a connection; rules; and incidents in the last month.
HOSTS = {"small": (10, 10, 30), "usual": (1000, 100, 3000), "ten times": (10_000, 1000, 30_000)}

NOTES = f"""
Times are medians of {ROUNDS}. A large daemon has {LARGE:,} peers and {RULES[LARGE]:,} rules, and a
small one {SMALL} of each. In the second table each peer also has an open connection.
A verb is timed from start to exit, as root on the socket and, once, as an ordinary user on the
bus; a method until its reply arrives. CPU time is the daemon's and rdmatunectl's together, and
depends less on what else runs. "Hold" is the CPU time of the longest turn of the event loop.
The fake kernel hook validates each table as the real one does, and no more.
Resident sizes are the real rdmatuned with all its libraries on a host with no RDMA device, plus
what the peers add on the fake kernel. They and the idle time leave out verbs providers, trace
buffers and the polling of counters, which need a device."""


class Timing(NamedTuple):
    """In milliseconds."""

    elapsed: float
    cpu: float
    hold: float


def row(work: str, figure: float, unit: str, target: float = 0, cpu: float = 0) -> None:
    rate = unit == "M/s"
    met = figure >= target if rate else figure <= target
    goal = f"{'>=' if rate else '<='} {target:<5g} {'met' if met else 'MISSED'}" if target else ""
    used = f"{cpu:.3g} {unit}" if cpu else ""
    print(f"{work:<56}{figure:>9.3g} {unit:<5}{goal:<17}{used}".rstrip(), flush=True)


def timed_row(work: str, timing: Timing, unit: str, target: float) -> None:
    scale = 1000 if unit == "s" else 1
    row(work, timing.elapsed / scale, unit, target, timing.cpu / scale)


def milliseconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def policy(rules: int) -> str:
    """Both YAML styles and address families, in no order, with a mix of keys."""
    draw = random.Random(rules)
    values = ["survive: {}s\n    adapt: {{survive_max: 2min}}", "mtu: 2048\n    ack_timeout: {}ms",
              "fail_within: {}s\n    connect: {{timeout: 2s}}", "survive: 1s\n    fail_within: {}s"]
    text = ["rules:"]
    for i, n in enumerate(draw.sample(range(1 << 20), rules)):
        peers = (f"10.{n >> 12}.{n >> 4 & 255}.{n % 16 * 16}/28" if i % 2
                 else f'["fd00::{n >> 12:x}:{n % 4096:x}0/124", "fd01:{n >> 8:x}:{n % 256}::/48"]')
        text += [f"  - name: rule-{i}", "    match:", f"      peers: {peers}",
                 *["      service: 4420"] * (i % 5 == 0),
                 "    " + draw.choice(values).format(draw.randint(5, 60))]
    return "\n".join(text) + "\n"


@contextmanager
def daemon(rules: int, peers: int, story: str) -> Iterator[Rig]:
    with Rig("/dev/shm") as rig:  # in memory, as /run is
        rig.policy.write_text(policy(rules))
        rig.start_bus()
        rig.start()
        rig.connect(PEER, story)
        rig.kernel("crowd", peers - 1, story)
        yield rig


def verb(rig: Rig, words: str, user: int | None = None) -> float:
    program = (BUILD / "tests/service/rdmatunectl-uninstalled" if words.startswith("run ")
               else rig.rdmatunectl())
    command = [str(program), *words.replace("POLICY", str(rig.policy)).split()]
    start = time.perf_counter()
    done = subprocess.run(command, env=rig.environment, stdout=subprocess.DEVNULL, user=user)
    assert done.returncode == 0 or words == "doctor", done
    return (time.perf_counter() - start) * 1000


def method(connection: socket.socket, message: Any) -> float:
    """Without the time that Python takes to read the reply."""
    request, parser = message.serialise(serial=1), Parser()
    start = time.perf_counter()
    connection.sendall(request)
    while True:
        data = connection.recv(1 << 24)
        elapsed = (time.perf_counter() - start) * 1000
        assert data
        for reply in parser.feed(data):
            if reply.header.message_type != MessageType.signal:
                unwrap_msg(reply)
                return elapsed


def cpu_seconds(rig: Rig) -> float:
    clients = resource.getrusage(resource.RUSAGE_CHILDREN)
    return rig.cpu_seconds() + clients.ru_utime + clients.ru_stime


def settle(rig: Rig) -> None:
    """Lets the signals and the state write of the last change finish."""
    time.sleep(0.03)
    until(lambda: not (rig.state / "state.new").exists())


def measure(rig: Rig, work: Callable[[], float], before: str = "", pause: float = 0) -> Timing:
    """`before` is a verb that gives the work something to do."""
    timings = []
    for _ in range(ROUNDS):
        if before:
            verb(rig, before)
        settle(rig)
        time.sleep(pause)
        rig.kernel("turn")
        start, elapsed = cpu_seconds(rig), work()
        hold = rig.kernel("turn")["usec"] / 1000
        timings.append((elapsed, (cpu_seconds(rig) - start) * 1000, hold))
    return Timing(*(median(column) for column in zip(*timings)))


def engine() -> None:
    text = subprocess.check_output(BUILD / "tests/bench/bench-lookup", text=True)
    row("Table look-up, 100,000 peers and 10,000 prefixes",
        int(re.findall(r"(\d+) ns", text)[0]) / 1000, "us", 1)
    for peers in 1000, LARGE:
        rates = subprocess.check_output([BUILD / "tests/bench/bench-engine", str(peers)]).split()
        row(f"Events through the engine, {peers:,} peers", median(map(int, rates)) / 1e6, "M/s", 2)


def loading() -> None:
    timings = []
    for rules in LARGE // 10, LARGE:
        with daemon(rules, 1, "cqe") as rig:
            timings.append(measure(rig, lambda: verb(rig, "reload")))
            rig.kernel("kernel", "no-module")
            without_module = measure(rig, lambda: verb(rig, "reload"))
    tenth, whole = timings
    timed_row("Reload 100,000 rules, until published", whole, "s", 1)
    row("  against 10,000 rules", whole.elapsed / tenth.elapsed, "x", 15, whole.cpu / tenth.cpu)
    row("  its longest hold of the loop", whole.hold, "ms", 5)
    row("  the same without the kernel hook", without_module.hold, "ms", 5)


def large() -> None:
    """Every peer has a learned MTU, which makes the table and the state as large as they get."""
    with daemon(RULES[LARGE], LARGE, "cr") as rig:
        peers = (f"192.0.2.{i}" for i in range(2, 255))
        timed_row("A learned change among 100,000, until published",
                  measure(rig, lambda: milliseconds(lambda: rig.connect(next(peers), "cr"))),
                  "ms", 10)
        for words in "status", f"explain {PEER}":
            timed_row(f"{words.split()[0]}, 100,000 peers", measure(rig, lambda: verb(rig, words)),
                      "ms", 20)
        client = rig.client()
        for name, path in write_targets():
            message = client.message(*property_write(path), path=path)
            timed_row(f"A property write on {name}, 100,000 peers",
                      measure(rig, lambda: method(client.connection.sock, message), "revert"),
                      "ms", 20)
        timing = measure(rig, lambda: verb(rig, "peers -j"))
        timed_row("peers -j, 100,000 peers", timing, "s", 1)
        row("  its longest hold of the loop", timing.hold, "ms", 10)


def pages(connection: socket.socket, client: Client, name: str, types: str, first: Any) -> float:
    """A whole list. The cursor ends each reply, so Python need not read the rest."""
    start, cursor = time.perf_counter(), 0
    while True:
        connection.sendall(client.message(name, types, first, cursor).serialise(serial=1))
        kind = 0
        while kind != MessageType.method_return.value:
            head = connection.recv(16, socket.MSG_WAITALL)
            kind, body, fields = struct.unpack("xBxxI4xI", head)
            rest = connection.recv(body + -(-fields // 8) * 8, socket.MSG_WAITALL)
            assert kind != MessageType.error.value, rest
        cursor = int.from_bytes(rest[-8:], sys.byteorder)
        if not cursor:
            return (time.perf_counter() - start) * 1000


def lists() -> None:
    with daemon(RULES[SMALL], 10_000, "cqe") as rig:
        for words in "peers", "peers -j", "connections", "connections -j":
            timed_row(f"{words}, 10,000", measure(rig, lambda: verb(rig, words)), "s", 0.3)
        client = rig.client()
        client.connection.sock.settimeout(None)
        methods: list[tuple[str, str, Any]] = [("ListPeers", "a{ss}t", {}),
                                               ("ListConnections", "bt", False)]
        for call in methods:
            # Each round begins with the user's whole share of the daemon's time.
            timing = measure(rig, lambda: pages(client.connection.sock, client, *call), pause=1)
            timed_row(f"{call[0]} on the bus, 10,000", timing, "s", 0.3)


def fill_store(rig: Rig, count: int) -> None:
    """Copies of a real record, over 30 days and many peers and jobs. It stops the daemon."""
    rig.connect("10.9.9.9", "ct")
    until(lambda: rig.json("why"))
    record, draw = rig.json("why")[0], random.Random(count)
    rig.stop(signal.SIGUSR2)
    with open(rig.state / "incidents.jsonl", "w") as store:
        for i in range(count):
            usec = record["time_usec"] - (count - i) * 30 * 86_400_000_000 // count
            print(json.dumps(record | {
                "id": i + 1, "time_usec": usec, "last_usec": usec,
                "job": str(draw.randrange(count)),
                "peer": f"10.0.{draw.randrange(40)}.{draw.randrange(250)}",
                "cause": draw.choice(["peer-down", "outage", "loss", "peer-process-gone"]),
            }, separators=(",", ":")), file=store)


def thinning() -> None:
    """The first incident after the file has filled."""
    with daemon(RULES[SMALL], 1, "cqe") as rig:
        store = rig.state / "incidents.jsonl"
        fill_store(rig, 60_000)
        rig.start()
        rig.kernel("turn")
        start, full = rig.cpu_seconds(), store.stat().st_size
        rig.connect("10.9.9.8", "ct")
        until(lambda: store.stat().st_size < full)
        row(f"Thinning {full >> 20} MiB of incidents, CPU time", rig.cpu_seconds() - start, "s")
        row("  its longest hold of the loop", rig.kernel("turn")["usec"] / 1000, "ms", 5)
        row("  the daemon's peak", rig.resident_bytes("VmHWM") / 1e6, "MB")


def peak_mb(rig: Rig, words: str) -> float:
    """Through time(1), since a child of this process starts out with our own peak."""
    command = words.replace("POLICY", str(rig.policy)).split()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", rig.rdmatunectl(), *command],
                          env=rig.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def verbs_on_a_host(peers: int, rules: int, incidents: int) -> dict[str, tuple[float, float]]:
    """For each: milliseconds, and the most megabytes that it had."""
    def start() -> float:
        rig.stop(signal.SIGUSR2)
        return milliseconds(rig.start)

    results = {}
    with daemon(rules, 1, "cqe") as rig:
        fill_store(rig, incidents)
        rig.start()
        results["start-up"] = median(start() for _ in range(ROUNDS)), resident_mb(rig)
        rig.connect(PEER)
        rig.kernel("crowd", peers - 1, "cqe")
        hosts = rig.folder / "hosts"
        hosts.write_text("".join(f"10.1.{i // 250}.{i % 250 + 1}\n" for i in range(peers)))
        for words in ("why", "why -j", f"why {PEER}", "why --job 7", "why --since 1h", "suggest",
                      "health", "doctor", f"explain {PEER}", "check POLICY", "rules", "metrics",
                      f"set {PEER} mtu=512", f"probe --hostfile {hosts}"):
            results[words.replace(str(hosts), "PEERS")] = (
                measure(rig, lambda: verb(rig, words)).elapsed, peak_mb(rig, words))
        results["the daemon afterwards"] = 0, resident_mb(rig)
    return results


def verbs() -> None:
    results = [verbs_on_a_host(*sizes) for sizes in HOSTS.values()]
    print(f"\n{'Milliseconds; megabytes':<28}" + "".join(f"{name:>18}" for name in HOSTS))
    for heading, sizes in zip(("peers", "rules", "incidents"), zip(*HOSTS.values())):
        print(f"  {heading:<26}" + "".join(f"{size:>18,}" for size in sizes))
    for name in results[0]:
        print(f"{name:<28}" + "".join(f"{host[name][0]:>11.1f};{host[name][1]:>6.1f}"
                                      for host in results))


def resident_mb(rig: Rig) -> float:
    rollup = Path(f"/proc/{rig.daemon.pid}/smaps_rollup").read_text()
    return int(re.findall(r"Rss: *(\d+)", rollup)[0]) * 1024 / 1e6


def size() -> None:
    with Rig() as rig:
        rig.start_bus()
        rig.launch_real()
        rig.client()
        rig.ctl("status")
        bare = resident_mb(rig)
    for peers, story, what, target in ((1000, "cqe", "connected", 8), (LARGE, "cqex", "idle", 48),
                                       (LARGE, "cqe", "connected", 0)):
        with daemon(RULES[SMALL], 1, story) as rig:
            rig.ctl("status")
            before = resident_mb(rig)
            rig.kernel("crowd", peers - 1, story)
            row(f"Resident, {peers:,} {what} peers", bare + resident_mb(rig) - before, "MB", target)
            if peers == 1000:
                start = rig.cpu_seconds()
                time.sleep(IDLE_SECONDS)
                row("  of a core, while nothing happens",
                    (rig.cpu_seconds() - start) * 100 / IDLE_SECONDS, "%", 0.05)


def write_targets() -> list[tuple[str, str]]:
    return [("a peer", "peer/_310_2e0_2e0_2e1"), ("a rule", "rule/rule_2d1"), ("the defaults", "")]


def property_write(path: str) -> tuple[Any, ...]:
    return f"{PROPERTIES}.Set", "ssv", Client.interface(path), "RNRRetry", ("y", 3)


def every_call(rig: Rig) -> dict[str, list[float | None]]:
    """For each: the timing on the socket, and the time on the bus."""
    client = rig.client()
    control = prep_socket(f"{rig.runtime}/control")
    override = f"set {PEER} mtu=512"
    results: dict[str, list[float | None]] = {}

    def add_method(name: str, *call: Any, path: str = "", before: str = "") -> None:
        message = client.message(*call, path=path)
        results[name] = [*measure(rig, lambda: method(control, message), before),
                         measure(rig, lambda: method(rig.client().connection.sock, message),
                                 before)[0]]

    for words in ("status", "ports", "peers", "peers -j", "peers --verdict down", "connections -j",
                  f"explain {PEER}", "doctor", "metrics"):
        results[words] = [*measure(rig, lambda: verb(rig, words)),
                          verb(rig, words, NOBODY) if os.geteuid() == 0 else None]
    for words in ("check POLICY", "reload", override, "revert", "forget", "freeze", "thaw",
                  "run true", "run --rule rule-1 true"):
        results[words] = [*measure(rig, lambda: verb(rig, words), override), None]
    for name in ("GetStatus", "GetMetrics", "Diagnose", "ListPorts", "Reload", "Freeze", "Thaw",
                 "org.freedesktop.DBus.ObjectManager.GetManagedObjects",
                 "org.freedesktop.DBus.Introspectable.Introspect"):
        add_method(name.split(".")[-1], name)
    for name in "GetObject", "Revert", "Forget":
        add_method(name, name, "s", PEER, before=override)
    add_method("Explain", "Explain", "sqs", PEER, 0, "")
    add_method("ListPeers, a page", "ListPeers", "a{ss}t", {}, 0)
    add_method("ListConnections, a page", "ListConnections", "bt", False, 0)
    add_method("Set", "Set", "sa{sv}t", PEER, {"MTU": ("u", 512)}, 0, before="revert")
    for name, path in write_targets():
        add_method(f"Read all of {name}", f"{PROPERTIES}.GetAll", "s", client.interface(path),
                   path=path)
        add_method(f"Write on {name}", *property_write(path), path=path, before="revert")
    add_method("Subscribe", "Subscribe")
    control.close()
    return results


def calls() -> None:
    results = []
    for peers in SMALL, LARGE:
        with daemon(RULES[peers], peers, "cqe") as rig:
            results.append(every_call(rig))
    print(f"\n{'Milliseconds':<28}" + "".join(f"{heading:>14}" for heading in (
        "small, socket", "small, bus", "large, socket", "large, bus", "large, CPU", "hold")))
    for name, (on_socket, _, _, on_bus) in results[0].items():
        large_on_socket, cpu, hold, large_on_bus = results[1][name]
        print(f"{name:<28}" + "".join(f"{'-' if ms is None else f'{ms:.1f}':>14}" for ms in (
            on_socket, on_bus, large_on_socket, large_on_bus, cpu, hold)))


def main() -> None:
    print(f"{'Work':<56}{'Figure':>9}{'':<6}{'Target':<17}CPU time")
    for part in engine, loading, large, lists, thinning, size, verbs, calls:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
    print(NOTES)


if __name__ == "__main__":
    main()
