"""Storing a tree of very many files. A part none of whose files has changed costs one `lstat` for each."""

import hashlib
import json
import os
import stat
import time
from array import array
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from testrack.builder.storing import is_settled, name_for, recall, status_of, store
from testrack.core.files import opened, stamp, write_whole
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.storage.parts import MOST_UNPARTED, encoded_index, stretches

_SURELY_SETTLED_NS = 3 * 10**9
_UNSETTLED = -1
"""In place of the stamp of a file that a further edit might leave with the same one. No hash is -1."""


class Stored(NamedTuple):
    bundle: str
    """The digest that `put_bundle` would give."""
    newest: str | None = None
    """Of a tree in parts, the file that changed last."""


def store_tree(
    root: Path, names: Collection[str], real: Mapping[str, Path], blobs: BlobStore, memory: Path
) -> Stored:
    """A file is at its name in `root`, unless `real` says where."""

    def stored(some: Collection[str], memory: Path) -> Bundle:
        return store({name: real.get(name) or root / name for name in some}, blobs, memory)

    regular, stamps, others, newest = _look_at(
        root, sorted(names) if len(names) > MOST_UNPARTED else [], real
    )
    if len(regular) <= MOST_UNPARTED:
        return Stored(blobs.put_bundle(stored(names, memory)))
    folder = memory.with_suffix(".parts")
    links = stored(others, folder / "others").links
    known = {
        key: File(sha256=digest, size=int(size)) for key, (digest, size) in recall(folder / "all").items()
    }
    lacking = set(blobs.lacking_parts([part.sha256 for part in known.values()]))
    parts, learned = {}, {}
    for stretch in stretches(regular):
        some, their_stamps = regular[stretch], stamps[stretch]
        key = hashlib.sha256("\0".join(some).encode() + their_stamps.tobytes()).hexdigest()
        if (part := known.get(key)) is None or part.sha256 in lacking:
            found = stored(some, folder / name_for(some[0]))
            links |= found.links
            part = blobs.add_part(found.files)
        parts[some[0]] = part
        if _UNSETTLED not in their_stamps:
            learned[key] = part
    blobs.commit(part.sha256 for part in parts.values())
    if learned != known:
        write_whole(
            folder / "all", json.dumps({key: (part.sha256, part.size) for key, part in learned.items()})
        )
    return Stored(blobs.put([encoded_index(parts, Bundle(links=links))]), newest)


def _look_at(
    root: Path, names: list[str], real: Mapping[str, Path]
) -> tuple[list[str], "array[int]", list[str], str | None]:
    """The regular files, their stamps, the other names, and the file that changed last."""
    regular, stamps, others, newest, newest_ns = [], array("q"), [], None, 0
    now_ns = time.time_ns()
    old_ns = now_ns - _SURELY_SETTLED_NS
    with opened(root) as folder:
        for name in names:
            try:
                status: os.stat_result | None = os.lstat(real.get(name) or name.encode(), dir_fd=folder)
            except (OSError, UnicodeEncodeError):
                status = status_of(name, real.get(name) or root / name)
            if not (status and stat.S_ISREG(status.st_mode)):
                others.append(name)
                continue
            regular.append(name)
            changed_ns = status.st_ctime_ns
            stamps.append(stamp(status) if changed_ns < old_ns or is_settled(status, now_ns) else _UNSETTLED)
            if changed_ns > newest_ns:
                newest, newest_ns = name, changed_ns
    return regular, stamps, others, newest
