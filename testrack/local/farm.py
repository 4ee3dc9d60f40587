"""The same server and workers as a farm's, as threads of this process."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from testrack.agent.local_devices import DeviceChoice, local_devices, still_wanted
from testrack.agent.worker import Agent, Perform
from testrack.builder.executor import BuildExecutor
from testrack.builder.worker import Builder
from testrack.client import Client
from testrack.core.devices import State
from testrack.core.home import plainly_named
from testrack.core.wire.broker import Broker
from testrack.core.wire.client import ServerConnection, UnreachableError
from testrack.core.wire.uplink import Uplink
from testrack.core.wire.work import Order
from testrack.local.guards import LocalClient, pausing_between_writes
from testrack.local.private_redis import private_redis
from testrack.server.api.app import create_app
from testrack.server.api.backend import Backend
from testrack.server.api.serving import serving
from testrack.server.reconciler import Reconciler
from testrack.server.runs.scopes import scoped_store
from testrack.server.store import tokens

_NAME = "local"
_LEASE_S = 60
_BUILDS_AT_ONCE = 2
_STOP_S = 5


@contextmanager
def local_farm(
    choice: DeviceChoice, home: Path, say: Callable[[str], None], perform: Perform | None = None
) -> Iterator[Client]:
    with ExitStack() as stack:
        enter = stack.enter_context
        source = enter(local_devices(choice, home, say))
        broker = enter(closing(Broker(enter(private_redis(say)))))
        store = enter(scoped_store(home))
        enter(pausing_between_writes(store))
        token = tokens.draw()
        reconciler = Reconciler(store, broker, _LEASE_S)
        backend = Backend(store=store, reconciler=reconciler, own_token=token)
        port = enter(serving(create_app(backend), "127.0.0.1", 0))
        connection = enter(
            closing(ServerConnection(f"http://127.0.0.1:{port}", token, patience_s=_STOP_S, is_own=True))
        )
        client = LocalClient(connection, home)
        store.on_failure = client.note_failure
        executor = BuildExecutor(plainly_named(home), client.blobs)
        builder = Builder(_NAME, connection, executor, slots=_BUILDS_AT_ONCE)
        agent = Agent(_NAME, connection, client.blobs, choice.settings, allow_pytest=True, perform=perform)
        inventory = enter(agent.following(source, home, wait=False))  # Probed while Celery loads.
        enter(broker.consuming({("builder", _NAME): builder.serve, ("agent", _NAME): agent.serve}))
        devices = inventory.examined()
        if further := still_wanted(choice, devices):
            devices += enter(agent.following(enter(local_devices(further, home, say)), home)).devices()
        for device in devices:
            if device.health.state is not State.READY:
                say(f"{device.name} is {device.health.state}: {device.health.reason}")
            elif device.facts and not device.facts.profile:
                remedy = f"`testrack doctor --device {device.name}` shows why"
                say(f"{device.name} gives no Vulkan report; {remedy}.")
        enter(reconciler.running())
        for uplink in (builder.uplink, agent.uplink):
            enter(uplink.connected())
            stack.callback(_stop, uplink, client)
        try:
            yield client
        except UnreachableError as error:
            raise client.failure or error from None


def _stop(uplink: Uplink, client: LocalClient) -> None:
    uplink.drain(Order.STOP, 0 if client.failure else _STOP_S)
