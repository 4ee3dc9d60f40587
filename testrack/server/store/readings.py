"""What is read from stored files for a transaction, and never while it holds the write lock.

A writer that asks for something unread is rolled back. The files are read with the lock free, and the writer
starts again and finds the answer. Blobs never change, so an answer cannot have gone stale meanwhile.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

_REMEMBERED = 256

T = TypeVar("T")
D = TypeVar("D")


class _Unread(BaseException):
    """It is no failure, so it passes the handlers of those."""

    def __init__(self, reads: Mapping[Hashable, Callable[[], object]]) -> None:
        self.reads = reads


class _Writer(threading.local):
    is_locked = False
    answers: dict[Hashable, Any] | None = None
    """All that was read for it, errors too. However much that is, each new start gets further."""
    put_off: dict[Hashable, Callable[[], object]]


class Readings:
    def __init__(self) -> None:
        self._recent: OrderedDict[Hashable, object] = OrderedDict()
        self._guard = threading.Lock()
        self._writer = _Writer()

    def get(self, key: Hashable, read: Callable[[], T]) -> T:
        """`key` stands for all that `read` depends on. It may use blobs, and rows that no longer change."""
        return self.get_all({key: read})[0]

    def get_all(self, reads: Mapping[Hashable, Callable[[], T]]) -> list[T]:
        """For the price of one new start."""
        answers = {} if self._writer.answers is None else self._writer.answers
        with self._guard:
            for key in filter(self._recent.__contains__, reads):
                self._recent.move_to_end(key)
                answers[key] = self._recent[key]
        if unread := {key: read for key, read in reads.items() if key not in answers}:
            if self._writer.is_locked:
                raise _Unread(unread)
            self._read(unread, answers)
        found: list[Any] = [answers[key] for key in reads]
        if error := next((each for each in found if isinstance(each, Exception)), None):
            raise error
        return found

    @contextmanager
    def putting_off(self) -> Iterator[None]:
        """For a step in a loop. If it lacks a reading it is left, and one new start serves all such steps."""
        try:
            yield
        except _Unread as unread:
            self._writer.put_off |= unread.reads

    def serve(self, lock: Callable[[], AbstractContextManager[D]], step: Callable[[D], T]) -> T:
        writer = self._writer
        writer.answers = {}
        try:
            while True:
                try:
                    with lock() as db:
                        writer.is_locked, writer.put_off = True, {}
                        result = step(db)
                        if writer.put_off:
                            raise _Unread({})
                        return result
                except _Unread as unread:
                    writer.is_locked = False
                    self._read({**writer.put_off, **unread.reads}, writer.answers)
        finally:
            writer.is_locked, writer.answers = False, None

    def _read(self, reads: Mapping[Hashable, Callable[[], object]], answers: dict[Hashable, Any]) -> None:
        for key, read in reads.items():
            try:
                answers[key] = read()
            except Exception as error:  # It is raised where it was asked for, and may pass.
                answers[key] = error
                continue
            with self._guard:
                self._recent[key] = answers[key]
                if len(self._recent) > _REMEMBERED:
                    self._recent.popitem(last=False)
