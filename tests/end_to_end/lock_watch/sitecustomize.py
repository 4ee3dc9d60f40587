"""Loaded by every command of a test's desk. Records what it does to stored files under the write lock."""

import os
import sys
import threading
import traceback
from contextlib import contextmanager

_EVENTS = {"open", "os.remove", "os.rename", "os.listdir", "os.scandir", "os.utime", "shutil.rmtree"}
_holding = set()


def _record(what):
    with open(os.environ["LOCK_WATCH_FILE"], "a") as file:  # noqa: PTH123
        print(what, *traceback.format_stack(limit=14), sep="\n", file=file)


def _watch_the_lock():
    from testrack.core.storage.bundle import Bundle
    from testrack.server.store.database import Store

    locked, under = Store._locked, Bundle.under

    @contextmanager
    def watched_lock(store):
        with locked(store) as db:
            _holding.add(threading.get_ident())
            try:
                yield db
            finally:
                _holding.discard(threading.get_ident())

    def watched_search(bundle, paths):
        if threading.get_ident() in _holding:  # It would have been read, had it not been in memory.
            _record("a bundle was searched")
        return under(bundle, paths)

    Store._locked, Bundle.under = watched_lock, watched_search


def _hook(event, args):
    if event in _EVENTS and threading.get_ident() in _holding:
        path, home = str(args[0]), os.environ["TESTRACK_HOME"]
        is_adding_to_a_log = event == "open" and path.endswith((".log", ".output")) and args[2] & os.O_APPEND
        if path.startswith(f"{home}/") and not is_adding_to_a_log:
            _record(f"{event} {path}")
    elif event == "sqlite3.connect" and not _holding and "testrack.server.store.database" in sys.modules:
        _holding.add("watching")
        _watch_the_lock()


if any(word.endswith("/testrack") for word in sys.orig_argv[1:2]):
    sys.addaudithook(_hook)
