"""The agent: a worker whose leases are devices. It deploys, runs what the server asks, and asks for more."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from testrack.agent.batch import execute
from testrack.agent.deploy.transfer import Deployed, DeployError, deploy
from testrack.agent.errors import DisconnectedError
from testrack.agent.execution.echo import Echo
from testrack.agent.execution.runner import Target
from testrack.agent.health.held import HeldDevice
from testrack.agent.health.inventory import Inventory, Source
from testrack.agent.health.settings import DeviceSettings
from testrack.core.devices import Device
from testrack.core.storage.blobs import BlobStore
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.events import Activity, Attempt, Done, Event, Span
from testrack.core.wire.lease import Lease
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import Order, Payload, SuiteWork, Work

_SLOTS = 512
"""More than any host has devices, which are what limits an agent."""

Perform = Callable[[Target, SuiteWork], Iterator[Event]]


class Agent:
    def __init__(
        self,
        name: str,
        connection: ServerConnection,
        blobs: BlobStore,
        settings: DeviceSettings,
        *,
        allow_pytest: bool,
        perform: Perform | None = None,
    ) -> None:
        self._perform = perform or execute
        self.uplink = Uplink(connection, "agent", name, slots=_SLOTS, devices=self._devices)
        self._blobs, self._settings, self._allow_pytest = blobs, settings, allow_pytest
        self._inventories: list[Inventory] = []

    @contextmanager
    def following(
        self, source: Source, home: Path, name_of: Callable[[str], str] = str, *, wait: bool = True
    ) -> Iterator[Inventory]:
        """Offer the source's devices."""
        cache, nudge = home / "profiles", self.uplink.nudge
        inventory = Inventory(source, self._settings, cache, name_of=name_of, on_change=nudge, wait=wait)
        with inventory:
            self._inventories.append(inventory)
            try:
                yield inventory
            finally:
                self._inventories.remove(inventory)

    def serve(self, lease_id: int) -> None:
        with self.uplink.lease(lease_id) as lease:
            work = lease.next_work()
            if not isinstance(work, SuiteWork):
                return
            try:
                with self._inventory_of(lease.device).hold(str(lease.device)) as held:
                    if _LeasedDevice(lease, held, self._blobs, self._settings).work_through(
                        work, self._perform
                    ):
                        return
            except Exception as error:
                lease.blame_farm(error, logging.INFO)
            lease.next_work(Done(release=True))

    def _inventory_of(self, name: str | None) -> Inventory:
        for inventory in self._inventories:
            if any(device.name == name for device in inventory.devices()):
                return inventory
        return self._inventories[0]  # Its `hold` says that there is no such device.

    def _devices(self) -> list[Device]:
        devices = (device for inventory in self._inventories for device in inventory.devices())
        return [device.offered(allows_pytest=self._allow_pytest) for device in devices]


class _LeasedDevice:
    """One lease's use of its device."""

    def __init__(self, lease: Lease, held: HeldDevice, blobs: BlobStore, settings: DeviceSettings) -> None:
        self._lease, self._held, self._blobs, self._settings = lease, held, blobs, settings
        self._deployed: tuple[str, Payload, Target] | None = None
        """With the name of the suite that it is for."""
        self._is_pristine = False
        """No test has run since the last deploy."""
        self._has_run_a_test = False
        self._echo: Callable[[bytes], object] = len
        self._companions: set[Payload] = set()

    def work_through(self, first: SuiteWork, perform: Perform) -> bool:
        """True once the server has no more; false if the device is given up before that."""
        work: Work | None = first
        while isinstance(work, SuiteWork):
            try:
                self._perform(work, perform)
            except (DisconnectedError, DeployError) as error:
                self._held.fault(str(error))
                raise
            if self._lease.order is not Order.CONTINUE or self._held.reason_to_stop() is not None:
                return False
            work = self._lease.next_work(Done())
        return True

    def _perform(self, work: SuiteWork, perform: Perform) -> None:
        for payload in work.companions:
            if payload not in self._companions:
                self._companions.add(payload)
                with suppress(DeployError):  # This suite may fit where the others do not.
                    self._deploy(payload)
        target = self._target(work.name, work.payload)
        started = time.time()
        activity: Activity = "list" if work.tests is None else "test"
        self._lease.begin(activity)
        echo = Echo(target.name, self._lease.emit, verbose=work.verbose)
        self._echo = echo.write if work.tests else len
        try:
            for event in perform(target, work):
                if isinstance(event, Attempt):
                    self._has_run_a_test = True
                    echo.end_test()
                is_hot = isinstance(event, Attempt) and self._held.is_hot()
                self._lease.emit(event.model_copy(update={"hot": True}) if is_hot else event)
        finally:
            echo.end_test()
            self._report_span(activity, started)

    def _target(self, suite: str, payload: Payload) -> Target:
        if self._deployed and self._deployed[0] != suite and self._deployed[1] == payload:
            target = self._deployed[2]  # It has a tracer in place, and its folder need only be tidied.
            self._deploy(payload)
            self._deployed = (suite, payload, target)
        if self._deployed is None or self._deployed[:2] != (suite, payload):
            deployed = self._deploy(payload)
            target = Target(
                name=str(self._lease.device),
                link=self._held.link,
                facts=self._held.facts,
                folder=deployed.folder,
                bundle=deployed.bundle,
                blobs=self._blobs,
                storage_limit_bytes=self._settings.storage_limit,
                order=self._order,
                check=self._held.check,
                echo=lambda data: self._echo(data),
                restore=partial(self._restore, payload),
            )
            self._deployed = (suite, payload, target)
        return self._deployed[2]

    def _order(self) -> Order:
        """A device that heats up rests as soon as its running test ends."""
        is_hot = self._lease.order is Order.CONTINUE and self._has_run_a_test and self._held.is_hot()
        return Order.YIELD if is_hot and self._held.reason_to_stop() else self._lease.order

    def _restore(self, payload: Payload) -> None:
        if not self._is_pristine:
            self._deploy(payload, tidy=False)
        self._is_pristine = False

    def _deploy(self, payload: Payload, *, tidy: bool = True) -> Deployed:
        if tidy:
            self._deployed = None  # A deploy can evict the files of another.
            self._lease.begin("deploy")
        started = time.time()
        deployed = deploy(
            self._held.link, payload, self._blobs, limit_bytes=self._settings.storage_limit, tidy=tidy
        )
        self._is_pristine = True
        if tidy or deployed.bytes_pushed:
            self._report_span("deploy", started, deployed.bytes_pushed)
        return deployed

    def _report_span(self, activity: Activity, started: float, bytes_pushed: int = 0) -> None:
        span = Span(activity=activity, started=started, ended=time.time(), bytes_pushed=bytes_pushed)
        self._lease.emit(span)
