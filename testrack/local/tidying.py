"""Keeps a home that no server looks after from growing for ever."""

import time
from contextlib import closing
from pathlib import Path

_EVERY_S = 24 * 3600


def tidy(home: Path) -> None:
    """Does nothing, and imports nothing, unless a day has passed. A farm's runs are left to its server."""
    stamp = home / "tidied"
    if not stamp.exists():
        stamp.touch()
    if abs(time.time() - stamp.stat().st_mtime) < _EVERY_S:
        return
    stamp.touch()

    from testrack.server.store.database import FARM, Store
    from testrack.server.store.retention import Retention, enforce
    from testrack.server.store.schema.runs import Run

    with closing(Store(home)) as store:
        enforce(store, Retention(), Run.scope != FARM)
