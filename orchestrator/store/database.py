"""Opening the record, and transactions on it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event, make_url, select, text
from sqlalchemy.exc import ArgumentError, DataError, OperationalError
from sqlalchemy.orm import Session

from jobs.blobs import BlobStore
from jobs.devices import Facts
from jobs.errors import InputError, TestrackError
from orchestrator.store.logs import RunLogs
from orchestrator.store.migrations import upgrade
from orchestrator.store.schema.runs import Kind

FARM = ""
_LOCK_TIMEOUT_S = 60
_CONNECT_TIMEOUT_S = 5
_ADVISORY_LOCK = 0x7E57_7ACC


class DatabaseError(TestrackError):
    """The database is down, locked or full."""


class Transaction(Session):
    store: "Store"
    now: float

    @cached_property
    def today(self) -> date:
        return date.fromtimestamp(self.now)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block fails, only what it did is undone."""
        with self.store.translated(), self.begin_nested():
            yield

    def facts(self, kind_id: int) -> Facts:
        if kind_id not in self.store.known_facts:
            self.store.known_facts[kind_id] = self.scalars(select(Kind.facts).filter_by(id=kind_id)).one()
        return self.store.known_facts[kind_id]


class Store:
    """The database with the blobs and logs that it points to."""

    def __init__(self, home: Path, url: str | None = None, *, scope: str = FARM) -> None:
        self.home, self.scope = home, scope
        self.blobs = BlobStore(home / "blobs")
        self.bundle = lru_cache(8)(self.blobs.bundle)
        self.logs = RunLogs(home / "logs")
        self.known_facts: dict[int, Facts] = {}
        self.engine = _connect(url or URL.create("sqlite", database=str(home / "testrack.db")))
        self._writing = threading.Lock()
        # SQLite does not wait its turn when it switches a new file to write-ahead logging.
        try:
            with FileLock(home / "testrack.db.lock"), self.write() as db:
                upgrade(db.connection())
        except TestrackError:
            self.close()
            raise

    @property
    def address(self) -> str:
        """Safe to show. A URL masks its password, but not one in its query."""
        return str(self.engine.url.set(query={}))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.translated(), Transaction(self.engine, expire_on_commit=False) as db:
            db.store, db.now = self, time.time()
            yield db

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except OperationalError as error:
            raise DatabaseError(f"the database at {self.address} failed: {error.orig}") from error
        except DataError as error:
            raise InputError(f"the database cannot hold this value: {error.orig}") from error

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Writers take turns, across servers too, so every decision sees all that came before it."""
        with self._writing, self.read() as db:
            if self.engine.name == "sqlite":
                db.execute(text("BEGIN IMMEDIATE"))
            else:
                db.execute(text(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"))
            db.now = time.time()
            yield db
            db.commit()


def _connect(address: str | URL) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise InputError("the database must be a URL, such as postgresql://user@host/testrack") from None
    if url.get_backend_name() == "postgresql":
        limit_ms = _LOCK_TIMEOUT_S * 1000
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=10,
            max_overflow=40,
            connect_args={
                "connect_timeout": _CONNECT_TIMEOUT_S,
                "tcp_user_timeout": limit_ms,
                # A frozen server must not keep the writers' lock.
                "options": f"-c lock_timeout={limit_ms} -c idle_in_transaction_session_timeout={limit_ms}",
            },
        )
    if url.get_backend_name() != "sqlite":
        raise InputError(f"the database must be SQLite or PostgreSQL, not {url.get_backend_name()}")
    engine = create_engine(url, max_overflow=-1, connect_args={"timeout": _LOCK_TIMEOUT_S})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON")

    return engine
