"""Making a large data file on a device from a like one that is there. Only the pieces that differ travel."""

import stat
from collections.abc import Collection, Sequence
from functools import partial
from itertools import groupby

from testrack.agent.deploy.cache import Cache, shared_path
from testrack.agent.deploy.contents import Contents
from testrack.agent.transport import Transport, Upload
from testrack.core.storage.blobs import LARGE_BYTES, BlobStore
from testrack.core.storage.bundle import File
from testrack.core.storage.pieces import PIECE_BYTES, changes, outline_of, read_pieces

_SLOWEST_BYTES_PER_S = 5 << 20

# The old file is only read: other folders link to it. It need not be intact, since the result is hashed.
# Android 8's toybox has no `dd`, so `od` moves the file's position by reading the byte before it.
# Nor can its `touch` be told a time in seconds, so the stamp comes on a file. It is set last.
_PATCH = """
cd {digest} || exit
write() {{ {{ [ $2 = none ] || od -j $2 -N 1 >/dev/null; }} && cat piece-$1 >&0; }}
if cp ../{old} data && chmod 644 data && truncate -s {size} data && {writes}
  sum=$(sha256sum data) && [ "${{sum%% *}}" = {digest} ] && touch -r piece-stamp data
then echo patched
else rm -f data
fi
rm -f piece-*
"""


def patch(
    link: Transport, cache: Cache, blobs: BlobStore, file: File, contents: Contents, gone: Collection[str]
) -> tuple[bool, int]:
    """Whether the shared file is now in place, and the bytes pushed. `gone` was evicted since `contents`."""
    others = {
        digest
        for path, entry in contents.entries.items()
        if stat.S_ISREG(entry.mode) and path == shared_path(digest := path[:64]) and digest not in gone
    } - {file.sha256}
    if file.size < LARGE_BYTES or not others:
        return False, 0
    if not (found := changes(blobs, outline_of(blobs, file.sha256), others)):
        return False, 0
    base, differing = found
    folder, stretches = f"{cache.root}/{file.sha256}", _stretches(differing)
    uploads = [
        Upload(f"{folder}/piece-{each[0]}", partial(read_pieces, blobs, file.sha256, each))
        for each in stretches
    ]
    link.push([*uploads, Upload(f"{folder}/piece-stamp", b"", mtime=contents.stamp(file))])
    writes = "".join(
        f"write {first} {first * PIECE_BYTES - 1 if first else 'none'} <>data &&\n" for first, *_ in stretches
    )
    script = _PATCH.format(old=shared_path(base), writes=writes, size=file.size, digest=file.sha256)
    is_patched = cache.run(script, further_s=file.size / _SLOWEST_BYTES_PER_S) == b"patched\n"
    return is_patched, sum(min(PIECE_BYTES, file.size - index * PIECE_BYTES) for index in differing)


def _stretches(indexes: Sequence[int]) -> list[list[int]]:
    """Neighbours together."""
    rows = groupby(enumerate(indexes), lambda pair: pair[1] - pair[0])
    return [[index for _, index in row] for _, row in rows]
