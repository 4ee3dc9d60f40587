"""What a run is doing now, with the last lines that its tests have printed."""

from typing import NamedTuple

from testrack.core.wire.events import DEVICE_MARK
from testrack.server.store import spans
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Lease
from testrack.server.store.views import browsing

_MOST_SHOWN = 8
_MOST_LINES = 200
_MOST_BYTES = 32 << 10


class Doing(NamedTuple):
    lease: Lease
    seconds: float | None
    """None between two spans."""
    output: str


class Now(NamedTuple):
    shown: list[Doing]
    more: int


def now(db: Transaction, run: Run) -> Now:
    """Of many devices, those that have been at their batch longest are shown."""
    leases = [] if run.status.is_final else spans.at_work(db, browsing.family(run))
    shown = sorted(leases[:_MOST_SHOWN], key=lambda lease: lease.lane)
    lines = {each: db.store.logs.last_output(each).split(b"\n") for each in {one.run_id for one in shown}}
    doings = [
        Doing(
            lease, lease.since and max(0, db.now - lease.since), _of_device(lease.lane, lines[lease.run_id])
        )
        for lease in shown
    ]
    return Now(doings, len(leases) - len(shown))


def _of_device(name: str, lines: list[bytes]) -> str:
    prefix = name.encode() + DEVICE_MARK
    own = [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]
    return b"\n".join(own[-_MOST_LINES:])[-_MOST_BYTES:].decode(errors="replace")
