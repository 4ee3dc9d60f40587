"""Opening the record, and transactions on it."""

import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from testrack.core.devices import Facts
from testrack.core.errors import InputError, TestrackError
from testrack.core.home import is_disk_full
from testrack.core.storage.blobs import BlobStore, DiskFullError
from testrack.server.store import failures
from testrack.server.store.failures import DatabaseError as DatabaseError
from testrack.server.store.logs import RunLogs
from testrack.server.store.migrations import upgrade
from testrack.server.store.readings import Readings
from testrack.server.store.schema.runs import DeviceKind, Run
from testrack.server.store.timekeeping import Timekeeper

FARM = ""
_LOCK_TIMEOUT_S = 60
_CONNECT_TIMEOUT_S = 5
_ADVISORY_LOCK = 0x7E57_7ACC
_SMALLEST_PAGE_BYTES = 512

T = TypeVar("T")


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

    def reading(self, run: Run, topic: Hashable, read: Callable[[], T]) -> T:
        """What stored files say about a topic of this run. See `Readings`."""
        return self.store.readings.get((run.id, run.created_at, topic), read)

    def facts(self, kind_id: int) -> Facts:
        if kind_id not in self.store.known_facts:
            self.store.known_facts[kind_id] = self.scalars(
                select(DeviceKind.facts).filter_by(id=kind_id)
            ).one()
        return self.store.known_facts[kind_id]


class Store:
    """The database with the blobs and logs that it points to."""

    def __init__(self, home: Path, url: str | None = None, *, scope: str = FARM) -> None:
        self.home, self.scope = home, scope
        self.known_facts: dict[int, Facts] = {}
        self.readings = Readings()
        self.on_failure: Callable[[DatabaseError], None] = lambda _: None
        self.writing = threading.Lock()
        """Held by the thread that writes."""
        self._time = Timekeeper(scope)
        self.engine = _connect(url or URL.create("sqlite", database=str(home / "testrack.db")))
        try:
            with self.translated():
                self.blobs = BlobStore(home / "blobs")
                self._open()
                self.logs = RunLogs(home / "logs")
        except TestrackError:
            self.close()
            raise
        self.bundle = lru_cache(8)(self.blobs.bundle)

    @property
    def address(self) -> str:
        """Safe to show. A URL masks its password, but not one in its query."""
        return str(self.engine.url.set(query={}))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.translated(), Transaction(self.engine, expire_on_commit=False) as db:
            db.store, db.now = self, self._time.now()
            yield db

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Writers take turns, across servers too, so every decision sees all that came before it."""
        with self._locked() as db, self._time.keeping(db.connection()) as db.now:
            yield db
            db.commit()

    def transact(self, step: Callable[[Transaction], T]) -> T:
        """`write`, for a step that may ask for readings. It may start several times, and commits once."""
        return self.readings.serve(self.write, step)

    def require_room(self) -> None:
        if not failures.has_room(self.home):
            self.on_failure(error := failures.StoreFullError(self.home))
            raise error

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, PoolTimeoutError, DiskFullError, OSError) as error:
            if (failure := self._diagnosed(error)) is None:
                raise
            if isinstance(failure, DatabaseError):
                self.on_failure(failure)
            raise failure from error

    def _diagnosed(self, error: Exception) -> TestrackError | None:
        if isinstance(error, PoolTimeoutError):
            return DatabaseError(f"the database at {self.address} has no connection to spare")
        if not isinstance(error, DBAPIError):
            is_full = isinstance(error, DiskFullError) or is_disk_full(error)
            return failures.StoreFullError(self.home) if is_full else None
        if self.engine.name == "sqlite":
            return failures.of_sqlite(error, self.engine.url.database, self.home)
        return failures.of_postgresql(error, self.address)

    @contextmanager
    def _locked(self) -> Iterator[Transaction]:
        with self.writing, self.read() as db:
            if self.engine.name == "sqlite":
                db.execute(text("BEGIN IMMEDIATE"))
            else:
                db.execute(text(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"))
            yield db

    def _open(self) -> None:
        # SQLite does not wait its turn when it switches a new file to write-ahead logging.
        with FileLock(self.home / "testrack.db.lock"):
            if self.engine.name == "sqlite":
                self._refuse_what_is_no_record(Path(self.engine.url.database or ""))
            with self._locked() as db:
                upgrade(db.connection())
                db.commit()

    def _refuse_what_is_no_record(self, file: Path) -> None:
        """SQLite would start afresh in an emptied file, and retention would then remove all the old files."""
        was_opened_before = (self.home / "logs").exists()
        if file.is_file():
            size = file.stat().st_size
            if size % _SMALLEST_PAGE_BYTES or (size == 0 and was_opened_before):
                raise failures.damaged(str(file), "it is cut short, or is no database")
        with self.read() as db:
            tables = inspect(db.connection()).get_table_names()
        if tables and "alembic_version" not in tables:
            raise failures.damaged(str(file), "its tables are not Testrack's")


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
