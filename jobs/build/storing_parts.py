"""Storing a tree of very many files. A part none of whose files has changed costs one `lstat` for each."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from jobs.blobs import BlobStore
from jobs.build.storing import is_settled, name_for, recall, status_of, store
from jobs.bundle import Bundle, File
from jobs.files import opened, stamp, write_whole
from jobs.parts import MOST_UNPARTED, encoded_index, stretches

_SURELY_SETTLED_NS = 3 * 10**9


def store_tree(
    root: Path, names: Collection[str], real: Mapping[str, Path], blobs: BlobStore, memory: Path
) -> str:
    """The digest that `put_bundle` would give. A file is at its name in `root`, unless `real` says where."""

    def stored(some: Collection[str], memory: Path) -> Bundle:
        return store({name: real.get(name) or root / name for name in some}, blobs, memory)

    regular, stamps, others = _look_at(root, sorted(names), real)
    if len(regular) <= MOST_UNPARTED:
        return blobs.put_bundle(stored(names, memory))
    folder = memory.with_suffix(".parts")
    links = stored(others, folder / "others").links
    known = {
        key: File(sha256=digest, size=int(size)) for key, (digest, size) in recall(folder / "all").items()
    }
    lacking = set(blobs.lacking_parts([part.sha256 for part in known.values()]))
    parts, learned = {}, {}
    for stretch in stretches(regular):
        some, their_stamps = regular[stretch], stamps[stretch]
        key = hashlib.sha256(json.dumps([some, their_stamps]).encode()).hexdigest()
        if (part := known.get(key)) is None or part.sha256 in lacking:
            found = stored(some, folder / name_for(some[0]))
            links |= found.links
            part = blobs.add_part(found.files)
        parts[some[0]] = part
        if None not in their_stamps:
            learned[key] = part
    blobs.commit(part.sha256 for part in parts.values())
    if learned != known:
        write_whole(
            folder / "all", json.dumps({key: (part.sha256, part.size) for key, part in learned.items()})
        )
    return blobs.put([encoded_index(parts, Bundle(links=links))])


def _look_at(
    root: Path, names: list[str], real: Mapping[str, Path]
) -> tuple[list[str], list[int | None], list[str]]:
    """The regular files; their stamps, or None where a further edit might keep that; and the other names."""
    regular, others = [], []
    stamps: list[int | None] = []
    now_ns = time.time_ns()
    with opened(root) as folder:
        for name in names:
            try:
                status: os.stat_result | None = os.lstat(real.get(name) or name.encode(), dir_fd=folder)
            except (OSError, UnicodeEncodeError):
                status = status_of(name, real.get(name) or root / name)
            if status and stat.S_ISREG(status.st_mode):
                regular.append(name)
                is_old = now_ns - status.st_ctime_ns > _SURELY_SETTLED_NS or is_settled(status, now_ns)
                stamps.append(stamp(status) if is_old else None)
            else:
                others.append(name)
    return regular, stamps, others
