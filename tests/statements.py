"""SQLAlchemy compiles each statement once for an engine, and each test has its own. Here they share."""

from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache


class _ByDialectName(LRUCache):
    def get(self, key, default=None):
        return super().get((key[0].name, *key[1:]), default)

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


def share_compiled_statements():
    cache = _ByDialectName(5000)
    event.listen(
        Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=cache)
    )
