"""Routes for devices."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Depends, HTTPException

from testrack.messages.devices import Drain, FarmDevice
from testrack.messages.submission import Label
from testrack.server.api.access import READERS, allow
from testrack.server.api.backend import Backend, TheBackend
from testrack.server.api.refusals import strict_json
from testrack.server.store import roster
from testrack.server.store.database import Transaction
from testrack.server.store.schema.work import Device

router = APIRouter(prefix="/devices", tags=["devices"])


@router.get("", dependencies=[Depends(allow(*READERS))])
def list_devices(backend: TheBackend) -> list[FarmDevice]:
    with backend.store.read() as db:
        return roster.describe(db)


@router.post("/{name:path}/drain", status_code=204, dependencies=[Depends(allow()), Depends(strict_json)])
def drain(backend: TheBackend, name: Label, request: Drain) -> None:
    """Keep the device from runs, from the end of its running test. A second reason is added to the first."""
    with _changing(backend, name) as (db, device):
        roster.drain(db, device, request.reason)


@router.post("/{name:path}/release", status_code=204, dependencies=[Depends(allow())])
def release(backend: TheBackend, name: Label) -> None:
    """Give a drained device back."""
    with _changing(backend, name) as (_, device):
        device.drained = None


@router.post("/{name:path}/remove", status_code=204, dependencies=[Depends(allow())])
def remove(backend: TheBackend, name: Label) -> None:
    """Take a device that is gone off the list. Its results stay."""
    with _changing(backend, name) as (db, device):
        roster.remove(db, device)


@contextmanager
def _changing(backend: Backend, name: str) -> Iterator[tuple[Transaction, Device]]:
    with backend.store.write() as db:
        if (device := roster.named(db, name)) is None:
            raise HTTPException(404, f'there is no device "{name}"')
        yield db, device
    backend.reconciler.wake()
