"""What a power cut, a stray program or a failing disk does to a stored file."""

import os
import time

from testrack.core.storage.seals import seal


def emptied(path):
    path.write_bytes(b"")


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def overwritten(path):
    path.write_bytes(bytes(path.stat().st_size))


def overwritten_and_backdated(path):
    before = path.stat()
    time.sleep(0.1)
    overwritten(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rotted(path):
    """The file system knows nothing of it."""
    overwritten(path)
    seal(path)


VISIBLE = [emptied, cut, overwritten, overwritten_and_backdated]
