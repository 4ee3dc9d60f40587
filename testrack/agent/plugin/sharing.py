"""Under xdist: each worker owns a share of the devices, and gets only tests that its share can run."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest
from xdist.remote import Producer
from xdist.scheduler import LoadScheduling
from xdist.workermanage import WorkerController, parse_tx_spec_config

from testrack.agent.plugin.markers import demand_of
from testrack.agent.plugin.messages import DeviceHandle
from testrack.core.files import write_whole
from testrack.core.record import Record

_KEY = "testrack"
# A worker starts a test only once it knows the next one, or that none will come.
_TESTS_IN_HAND = 2


class _Assignment(Record):
    shares: tuple[tuple[DeviceHandle, ...], ...]
    own: int
    routes: Path
    """Where workers write which shares can take each test. xdist itself sends only the tests' names."""


class Controller:
    """A plugin for the process that holds the devices. Without workers it does nothing."""

    def __init__(self, handles: Sequence[DeviceHandle]) -> None:
        self._handles = tuple(handles)
        self._shares: tuple[tuple[DeviceHandle, ...], ...] = ()
        self._owners: dict[WorkerController, int] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix="testrack-routes-")
        self._routes = Path(self._scratch.name, "routes.json")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_auto_num_workers(self) -> int:
        return len(self._handles)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.add_cleanup(self._scratch.cleanup)
        if not config.getoption("tx", None):
            return
        if (mode := config.option.dist) in ("loadscope", "loadfile", "loadgroup"):
            raise pytest.UsageError(
                f"testrack: markers decide where a test runs, so --dist={mode} cannot; give --dist=load"
            )
        config.option.tx = parse_tx_spec_config(config)[: len(self._handles)]
        count = len(config.option.tx)
        self._shares = tuple(self._handles[first::count] for first in range(count))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: WorkerController) -> None:
        free = set(range(len(self._shares))) - set(self._owners.values())
        self._owners[node] = min(free)
        assignment = _Assignment(shares=self._shares, own=min(free), routes=self._routes)
        node.workerinput[_KEY] = assignment.model_dump_json()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: WorkerController) -> None:
        """The worker that replaces a crashed one gets its devices."""
        self._owners.pop(node, None)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Producer) -> LoadScheduling | None:
        if config.option.dist == "each":
            return None
        return DeviceScheduling(config, log, self._owners, self._routes)


class XdistWorker:
    """A plugin for a worker."""

    def __init__(self, workerinput: Mapping[str, Any]) -> None:
        self._assignment = _Assignment.model_validate_json(workerinput[_KEY])
        shares = list(self._assignment.shares)
        self.handles = shares.pop(self._assignment.own)
        self.elsewhere = [handle for share in shares for handle in share]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        shares = dict(enumerate(self._assignment.shares))
        routes = [
            # Any worker can skip a test that no device can run.
            [number for number, share in shares.items() if demand.able(share)] or list(shares)
            for demand in map(demand_of, session.items)
        ]
        write_whole(self._assignment.routes, json.dumps(routes))


class DeviceScheduling(LoadScheduling):  # type: ignore[misc]
    """`pending` has first the tests that the fewest workers can take. One with none left to take ends."""

    def __init__(
        self, config: pytest.Config, log: Producer, owners: Mapping[WorkerController, int], routes: Path
    ) -> None:
        super().__init__(config, log)
        self._owners = owners
        self._routes = routes
        self._takers: list[list[int]] = []
        self.collection: list[str] | None = None

    def schedule(self) -> None:
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                return
            self.collection = next(iter(self.node2collection.values()))
            self._takers = json.loads(self._routes.read_bytes())
            self.pending[:] = sorted(range(len(self._takers)), key=lambda test: len(self._takers[test]))
        for count in range(1, _TESTS_IN_HAND + 1):
            for node in self.nodes:
                self._fill(node, count)

    def check_schedule(self, node: WorkerController, duration: float = 0) -> None:
        self._fill(node, _TESTS_IN_HAND)

    def _fill(self, node: WorkerController, count: int) -> None:
        while not node.shutting_down and len(self.node2pending[node]) < count:
            test = next((test for test in self.pending if self._owners[node] in self._takers[test]), None)
            if test is None:
                node.shutdown()
                return
            self.pending.remove(test)
            self.node2pending[node].append(test)
            node.send_runtest_some([test])
