"""From files on disk to a bundle, without reading again what has not changed."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Mapping
from pathlib import Path

from testrack.core.errors import InputError, TestrackError
from testrack.core.files import signature, write_whole
from testrack.core.storage.blobs import BlobStore, chunks_of
from testrack.core.storage.bundle import Bundle, File

_SECOND_NS = 10**9
_PAUSES_S = (0, 0.05, 0.25, 1)
"""Before each try to read a file that is being written."""
CLOCK_TICK_S = 0.02
"""How far the clock that stamps files may lag."""


def name_for(*identity: str) -> str:
    """A file name that stands for any text."""
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:20]


def store(paths: Mapping[str, Path], blobs: BlobStore, memory: Path) -> Bundle:
    """Store the files and links among `paths`, under their keys. The file `memory` remembers their hashes."""
    known = recall(memory)
    statuses = {name: status for name, path in paths.items() if (status := status_of(name, path))}
    links = {
        name: str(paths[name].readlink()) for name, each in statuses.items() if stat.S_ISLNK(each.st_mode)
    }
    regular = {name: status for name, status in statuses.items() if stat.S_ISREG(status.st_mode)}
    files = {}
    for name, status in regular.items():
        before, digest = known.get(str(paths[name]), ("", ""))
        if before == signature(status):
            files[name] = _file(digest, status)
    absent = set(blobs.absent(file.sha256 for file in files.values()))
    files = {name: file for name, file in files.items() if file.sha256 not in absent}

    added: dict[str, File] = {}
    learned: dict[str, list[str]] = {}
    for name in [name for name in regular if name not in files]:
        now_ns = time.time_ns()
        if found := _add(name, paths[name], blobs):
            digest, status = found
            added[name] = _file(digest, status)
            if is_settled(status, now_ns):
                learned[str(paths[name])] = [signature(status), digest]
    blobs.commit(file.sha256 for file in added.values())
    if not learned.items() <= known.items():
        kept = {path: entry for path, entry in known.items() if os.path.lexists(path)}
        write_whole(memory, json.dumps(kept | learned))
    return Bundle(files=files | added, links=links)


def status_of(name: str, path: Path) -> os.stat_result | None:
    try:
        name.encode()
        return path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None  # Deleted, but still in git's index.
    except PermissionError as error:
        raise InputError(f"cannot store {name}: {error}") from error
    except UnicodeEncodeError as error:
        raise InputError(f"the file name {name!a} is not UTF-8; rename the file") from error


def _add(name: str, path: Path, blobs: BlobStore) -> tuple[str, os.stat_result] | None:
    """The digest of a content that the file really had, and its status then. None if it is gone."""
    for pause_s in _PAUSES_S:
        if pause_s:
            time.sleep(pause_s)
        if (before := status_of(name, path)) is None:
            return None
        try:
            digest = blobs.add(chunks_of(path))
        except FileNotFoundError:
            if path.exists():
                raise
            continue
        except PermissionError as error:
            raise InputError(f"cannot store {name}: {error}") from error
        if (after := status_of(name, path)) and signature(after) == signature(before):
            return digest, after
    raise TestrackError(
        f"{name} keeps changing while it is stored; wait for what writes it, or have git ignore it"
    )


def _file(digest: str, status: os.stat_result) -> File:
    return File(sha256=digest, size=status.st_size, executable=bool(status.st_mode & stat.S_IXUSR))


def is_settled(status: os.stat_result, now_ns: int) -> bool:
    """Whether a further edit would get another time stamp. Some file systems count in steps of 2 s."""
    step_s = CLOCK_TICK_S if status.st_ctime_ns % _SECOND_NS else 2 + CLOCK_TICK_S
    return now_ns - status.st_ctime_ns > step_s * _SECOND_NS


def recall(memory: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads(memory.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
