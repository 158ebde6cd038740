# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The `lab` fixture: guests that boot once for all tests with the same needs."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pytest
from harness import Lab, Spec, boot


def spec_of(item: pytest.Item) -> Spec:
    """From the `lab` marks, the nearest winning. A parametrised `kernel` counts as one."""
    needs: dict[str, Any] = {}
    for mark in reversed(list(item.iter_markers("lab"))):
        needs.update(mark.kwargs)
    if hasattr(item, "callspec") and "kernel" in item.callspec.params:
        needs["kernel"] = item.callspec.params["kernel"]
    return Spec(**needs)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: (1, spec_of(item)) if "lab" in getattr(item, "fixturenames", ())
               else (0, Spec()))


class LabKeeper(ExitStack):
    """Keeps the last lab up for the next test."""

    current: Lab | None = None

    def get(self, spec: Spec) -> Lab:
        if not self.current or self.current.spec != spec:
            self.discard()
            self.current = self.enter_context(boot(spec))
        return self.current

    def discard(self) -> None:
        self.current = None
        self.close()


@pytest.fixture(scope="session")
def lab_keeper() -> Iterator[LabKeeper]:
    with LabKeeper() as keeper:
        yield keeper


@pytest.fixture
def kernel() -> str:
    """Stands in where a test does not parametrise it."""
    return Spec().kernel


@pytest.fixture
def lab(request: pytest.FixtureRequest, lab_keeper: LabKeeper, kernel: str) -> Iterator[Lab]:
    lab = lab_keeper.get(spec_of(request.node))
    yield lab
    # pytest shows this only for a test that failed.
    request.node.add_report_section("teardown", "jobs", "\n".join(
        f"Still running in guest {guest.name}: {job}"
        for guest in lab.guests for job in guest.machine.agent.running_jobs()))
    try:
        lab.reset()
    except BaseException:
        lab_keeper.discard()
        raise
