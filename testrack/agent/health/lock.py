"""Keeps this user's Testrack processes off each other's devices, and off those that the user has drained."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout


class DeviceLock:
    """A file lock, so it ends with its process, however that ends."""

    def __init__(self) -> None:
        self._lock: FileLock | None = None
        self._guard = threading.RLock()

    def take(self, identity: str) -> bool:
        path = _file(identity, "lock")
        with self._guard:
            if self._lock and self._lock.lock_file == str(path):
                return True
            self.release()
            lock = FileLock(path, thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                return False
            self._lock = lock
            return True

    def release(self) -> None:
        with self._guard:
            if self._lock:
                self._lock.release()
                self._lock = None


def drain(serial: str, reason: str) -> None:
    path = _file(serial, "drained")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(reason, "utf-8", "replace")


def undrain(serial: str) -> None:
    _file(serial, "drained").unlink(missing_ok=True)


def why_drained(serial: str) -> str | None:
    with suppress(OSError):
        return _file(serial, "drained").read_text("utf-8")
    return None


def _file(identity: str, suffix: str) -> Path:
    # Not under TESTRACK_HOME, which differs between processes that share a phone.
    folder = platformdirs.user_state_path("testrack")
    return folder / f"device-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.{suffix}"
