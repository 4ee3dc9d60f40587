"""One worker process, as the server knows it: its name, its protocol, and whether it is let in."""

import logging
import secrets
import time
from collections.abc import Sequence
from typing import Any

from testrack.core.devices import Device
from testrack.core.errors import InputError
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.sync import PROTOCOL, LeaseReport, Sync, SyncReply, Versioned, WorkerRole

_ASK_AGAIN_S = 0.5

log = logging.getLogger(__name__)


class UnwelcomeError(InputError):
    """This worker cannot work for this server until a person changes something."""


class Line:
    def __init__(self, connection: ServerConnection, role: WorkerRole, name: str, slots: int) -> None:
        self.slots = slots
        self._connection, self._role, self._name = connection, role, name
        self._instance = secrets.token_hex(8)

    def sync(
        self,
        reports: Sequence[LeaseReport] = (),
        devices: Sequence[Device] | None = None,
        waited_s: float = 0,
        **options: Any,
    ) -> SyncReply:
        request = Sync(
            role=self._role,
            name=self._name,
            instance=self._instance,
            waited_s=waited_s,
            clock=time.monotonic(),
            slots=self.slots,
            devices=None if devices is None else tuple(devices),
            leases=tuple(reports),
        )
        answer = self._connection.send("POST", "/workers/sync", request, **options)
        if Versioned.model_validate_json(answer).protocol < PROTOCOL:
            raise UnwelcomeError(
                f"the server at {self._connection.url} runs an older Testrack than this {self._role}; "
                "upgrade the server first"
            )
        reply = SyncReply.model_validate_json(answer)
        if reply.refusal:
            raise UnwelcomeError(reply.refusal)
        return reply

    def await_name(self, devices: Sequence[Device]) -> None:
        """Another process has the name. Wait until it is known to be dead, or raise once it is heard from."""
        log.info("another %s had the name %s; waiting to see whether it is alive", self._role, self._name)
        waited_s = 0.0  # Only the pauses count: while a request hangs, the other may not be heard either.
        while self.slots and self.sync((), devices, waited_s).standby:
            time.sleep(_ASK_AGAIN_S)
            waited_s += _ASK_AGAIN_S
