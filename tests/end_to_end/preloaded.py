"""What `warm.py` loads once."""

from importlib import import_module

from testrack.cli.startup import lighten

lighten()
for name in ("testrack.cli.app", "testrack.local.farm", "celery.apps.worker"):
    import_module(name)
import_module("sqlalchemy.orm").configure_mappers()
records = [import_module("testrack.core.record").Record]
for record in records:
    records += record.__subclasses__()
    record.model_rebuild(raise_errors=False)
