"""Every table, whichever modules the test has happened to import."""

import pkgutil
from importlib import import_module

from testrack.server.store import schema
from testrack.server.store.schema.base import Table

for module in pkgutil.iter_modules(schema.__path__):
    import_module(f"{schema.__name__}.{module.name}")

METADATA = Table.metadata
