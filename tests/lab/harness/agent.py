# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Processes inside a guest, by way of programs/agent.c. All times are the guest's."""

import itertools
import json
import os
import re
import signal
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .host import LabError

FRAME = struct.Struct("<IIIIQ")
RUN, SIGNAL, HELLO, STARTED, STDOUT, STDERR, EXITED = range(7)
PATIENCE = 120.0


class Job:
    """A shell command, running or finished, in a process group of its own."""

    def __init__(self, agent: "Agent", number: int, command: str) -> None:
        self.agent, self.number, self.command = agent, number, command
        self.pid = 0
        self.status: int | None = None  # negative for a signal
        self.started = self.ended = 0.0
        self.stdout_bytes, self.stderr_bytes = bytearray(), bytearray()

    def __repr__(self) -> str:
        return f"`{self.command}`, status {self.status}:\n{self.output[-4000:]}"

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def seconds(self) -> float:
        return self.ended - self.started

    @property
    def running(self) -> bool:
        return self.status is None

    def json(self) -> Any:
        return json.loads(self.stdout)

    def finishes(self, within: float) -> bool:
        return self.agent.wait_until(lambda: not self.running, within)

    def wait(self, timeout: float = PATIENCE, check: bool = False) -> "Job":
        if not self.finishes(timeout):
            raise LabError(f"still running after {timeout} s: {self}")
        if check and self.status:
            raise LabError(f"failed: {self}")
        return self

    def wait_for(self, pattern: str, timeout: float = PATIENCE) -> re.Match[str]:
        """Waits until either output stream matches a regular expression."""
        def search() -> re.Match[str] | None:
            return re.search(pattern, self.output, re.M)

        self.agent.wait_until(lambda: bool(search()) or not self.running, timeout)
        if not (match := search()):
            raise LabError(f"no {pattern!r} from {self}")
        return match

    def send_signal(self, number: int) -> None:
        self.agent.send(SIGNAL, self.number, number)

    def stop(self, number: int = signal.SIGTERM) -> "Job":
        self.send_signal(number)
        return self.wait()

    def receive(self, kind: int, value: int, seconds: float, payload: bytes) -> None:
        if kind == STARTED:
            self.pid, self.started = value, seconds
        elif kind == EXITED:
            self.status, self.ended = os.waitstatus_to_exitcode(value), seconds
        else:
            (self.stdout_bytes if kind == STDOUT else self.stderr_bytes).extend(payload)


class Agent:
    def __init__(self, port: socket.socket) -> None:
        self.boots = 0
        self._port = port
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count(1)
        self._closed = False
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        threading.Thread(target=self._read_frames, daemon=True).start()

    def start(self, command: str, stdin: bytes) -> Job:
        job = Job(self, next(self._numbers), command)
        with self._changed:
            self._jobs[job.number] = job
        self.send(RUN, job.number, 0, command.encode() + b"\0" + stdin)
        return job

    def running_jobs(self) -> list[Job]:
        with self._changed:
            return [job for job in self._jobs.values() if job.running]

    def send(self, kind: int, job: int, value: int, payload: bytes = b"") -> None:
        with self._sending:
            self._port.sendall(FRAME.pack(kind, job, value, len(payload), 0) + payload)

    def wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or condition(), timeout)
            if self._closed and not condition():
                raise LabError("the guest has died")
            return condition()

    def _read_frames(self) -> None:
        with self._port, self._port.makefile("rb") as stream, suppress(ConnectionError):
            while len(header := stream.read(FRAME.size)) == FRAME.size:
                kind, number, value, size, nanoseconds = FRAME.unpack(header)
                payload = stream.read(size)
                with self._changed:
                    if kind == HELLO:
                        self.boots += 1
                        self._jobs.clear()
                    else:
                        self._jobs[number].receive(kind, value, nanoseconds / 1e9, payload)
                    self._changed.notify_all()
        with self._changed:
            self._closed = True
            self._changed.notify_all()
