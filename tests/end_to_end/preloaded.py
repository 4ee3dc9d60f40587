"""What `warm.py` loads once."""

import gc
import pkgutil
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import testrack
from testrack.cli.startup import lighten

_LOADED_LATE = """
    anyio._backends._asyncio celery.app.amqp celery.app.control celery.apps.worker celery.backends.base
    celery.concurrency.thread celery.worker.components celery.worker.consumer celery.worker.strategy httpcore
    kombu.transport.redis rich._emoji_codes uvicorn.protocols.http.auto
"""
_FOR_OTHER_PROCESSES = ("testrack.agent.plugin", "testrack.server.store.migrations.")


def _load():
    ours = (each.name for each in pkgutil.walk_packages(testrack.__path__, "testrack."))
    for name in [*ours, *_LOADED_LATE.split()]:
        if not name.startswith(_FOR_OTHER_PROCESSES):
            import_module(name)
    records = [import_module("testrack.core.record").Record]
    for record in records:
        records += record.__subclasses__()
        record.model_rebuild(raise_errors=False)


def _play_a_run():
    """Only to compile its statements."""
    from testrack.core.wire.events import Attempt
    from testrack.server.store.database import Store
    from tests.server.runs.lab import Lab
    from tests.server.runs.steps import JOB
    from tests.statements import share_compiled_statements

    share_compiled_statements()
    with TemporaryDirectory() as home, closing(Store(Path(home))) as store:
        lab = Lab(store)
        lab.run(
            JOB, lab.tree({"t": b""}), [Attempt(test=name, outcome=name) for name in ("passed", "failed")]
        )


lighten()
_load()
_play_a_run()
gc.freeze()
