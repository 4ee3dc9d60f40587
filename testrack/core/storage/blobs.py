"""A folder of files named by their SHA-256. One that is not what its name says is removed before any use."""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from testrack.core.errors import InputError, TestrackError
from testrack.core.files import draft_in, make_durable, opened
from testrack.core.stopping import check_stop
from testrack.core.storage.bundle import Bundle, File
from testrack.core.storage.notes import Notes
from testrack.core.storage.parts import INDEX_START, MOST_UNPARTED, Tree, encoded, encoded_index, stretches
from testrack.core.storage.seals import is_sealed, seal

CHUNK_BYTES = 1 << 18
LARGE_BYTES = 16 << 20
"""From here on, a blob can travel as a change to another."""
_MODEL_FROM_BYTES = 32 << 20
_WHOLE = "whole"
_DIGEST = re.compile(r"[0-9a-f]{64}")
_BUNDLE_START = b'{"files":{'
_LISTED = re.compile(rb'"sha256":"([0-9a-f]{64})"')


class LostBlobError(TestrackError):
    """There is no good copy of a blob."""

    def __init__(self, digest: str, name: str | None = None) -> None:
        what = name or f"file {digest[:12]}"
        super().__init__(f"the stored copy of {what} is damaged or gone; submit the job again to replace it")
        self.digest = digest


class MismatchError(InputError):
    """What arrived is not the blob that it was sent as."""


class DiskFullError(TestrackError, OSError):
    """There is no room for a blob on this machine."""

    errno = errno.ENOSPC


class BlobStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes = Notes(root.with_name(f"{root.name}-notes"))
        root.mkdir(parents=True, exist_ok=True)

    def path(self, digest: str) -> Path:
        return Path(self._place(digest))

    def size(self, digest: str) -> int:
        """0 if there is no such blob."""
        try:
            return os.stat(self._place(digest)).st_size  # noqa: PTH116
        except (FileNotFoundError, InputError):
            return 0

    def absent(self, digests: Iterable[str]) -> list[str]:
        """Those that are not here, or were damaged. Only a blob without a seal is read to find out.

        The others count as just used, so that they are still there when the caller comes to need them.
        """
        unsealed = [digest for digest in digests if not is_sealed(self._place(digest))]
        sound = {digest for digest in set(unsealed) if self._is_sound(digest)}
        self.commit(sound)
        return [digest for digest in unsealed if digest not in sound]

    def recheck(self, digests: Iterable[str]) -> None:
        """Remove the damaged ones, whatever their seals say."""
        for digest in digests:
            self._is_sound(digest)

    def missing(self, digests: Iterable[str]) -> list[str]:
        """Those that cannot be used: the absent ones, and bundles of which a file is absent."""
        digests = list(digests)
        absent = set(self.absent(digests))
        bundles = {digest: listed for digest in digests if (listed := self.listed_in(digest))}
        for digest, listed in bundles.items():
            if (self.lacking_parts if self.is_index(digest) else self.absent)(listed):
                absent.add(digest)
        return [digest for digest in digests if digest in absent]

    def lacking_parts(self, parts: Sequence[str]) -> list[str]:
        """As `missing`. A part that was once whole is taken to be so, until this store has lost any blob."""
        lacking, marks = set(self.absent(parts)), self.notes.root / _WHOLE
        self.notes.open(_WHOLE)
        for part in set(parts) - lacking:
            if (marks / part).exists():
                continue
            if self.absent(self.listed_in(part)):
                lacking.add(part)
            else:
                with suppress(OSError):
                    (marks / part).touch()
        return [part for part in parts if part in lacking]

    def note_damage(self) -> None:
        """A blob is gone that a bundle may list."""
        self.notes.forget(_WHOLE)

    def is_index(self, name: str) -> bool:
        return self._starts_with(name, INDEX_START)

    def listed_in(self, name: str) -> list[str]:
        """The digests of a bundle's files, or of an index's parts; none for any other blob."""
        with suppress(FileNotFoundError):
            if self._starts_with(name, _BUNDLE_START):
                return [digest.decode() for digest in _LISTED.findall((self.root / name).read_bytes())]
        return []

    def discard(self, name: str, *, spare_s: float) -> bool:
        """Remove a blob or an abandoned transfer, unless it was used in the last `spare_s`."""
        path = self.root / name
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > spare_s:
                path.unlink()
                self.notes.forget(name)
                self.note_damage()
                return True
        return False

    def put(self, chunks: Iterable[bytes]) -> str:
        digest = self.add(chunks)
        self.commit([digest])
        return digest

    def put_file(self, path: Path) -> str:
        return self.put(chunks_of(path))

    def put_bundle(self, bundle: Bundle) -> str:
        if len(bundle.files) <= MOST_UNPARTED:
            return self.put([encoded(bundle)])
        names = sorted(bundle.files)
        parts = {
            names[some.start]: self.add_part({name: bundle.files[name] for name in names[some]})
            for some in stretches(names)
        }
        self.commit(part.sha256 for part in parts.values())
        return self.put([encoded_index(parts, bundle)])

    def add_part(self, files: Mapping[str, File]) -> File:
        content = encoded(Bundle.model_construct(files=files))
        return File(sha256=self.add([content]), size=len(content))

    def add(self, chunks: Iterable[bytes]) -> str:
        """Like `put`, for one of many blobs. `commit` them together."""
        hasher = hashlib.sha256()
        with self._needing_room(), draft_in(self.root) as draft:
            with draft.open("r+b") as file:
                for chunk in chunks:
                    check_stop()
                    hasher.update(chunk)
                    file.write(chunk)
            if not is_sealed(path := self.path(hasher.hexdigest())):
                draft.replace(path)
        return path.name

    def add_piece(self, digest: str, start: int, data: bytes, size: int) -> None:
        """Write a piece of a blob of `size` bytes; the last piece adds the blob. Pieces outlast this process.

        Several senders may be at one blob. They write the same bytes, and the first to finish adds it.
        """
        path, pieces = self.path(digest), self._pieces(digest)
        with self._needing_room(), open(pieces, "r+b", opener=_creating) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if path.exists():
                pieces.unlink(missing_ok=True)
                return
            try:
                if file.seek(0, os.SEEK_END) < start:
                    raise MismatchError(f"the first {start:,} bytes of {digest} are not here")
                file.seek(start)
                file.write(data)
                file.flush()
                if start + len(data) == size:
                    file.truncate()
                    file.seek(0)
                    if (found := hashlib.file_digest(file, "sha256").hexdigest()) != digest:
                        raise MismatchError(f"the content sent as {digest} has the SHA-256 {found}")
                    pieces.replace(path)
            except (MismatchError, OSError):
                pieces.unlink(missing_ok=True)
                raise

    def received_bytes(self, digest: str) -> int:
        """Where a transfer of the blob can go on."""
        try:
            return self._pieces(digest).stat().st_size
        except FileNotFoundError:
            return 0

    def commit(self, digests: Iterable[str]) -> None:
        """Make blobs that were just added outlast a power cut."""
        if paths := [path for path in map(self.path, set(digests)) if not is_sealed(path)]:
            with self._needing_room():
                make_durable(self.root, paths)
            for path in paths:
                seal(path)
                if self.size(path.name) >= LARGE_BYTES:
                    self.notes.open(path.name)  # So the large ones can be found without a look at each blob.

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        """A fetched blob's content. It ends in `LostBlobError` if the disk has spoiled it under its seal."""
        place, hasher, inode = self._place(digest), hashlib.sha256(), None
        try:
            inode = os.lstat(place).st_ino
            for chunk in chunks_of(place, start):
                check_stop()
                hasher.update(chunk)
                yield chunk
            if self._is_sound(digest) if start else hasher.hexdigest() == digest:
                return
        except FileNotFoundError:
            raise LostBlobError(digest) from None
        except OSError as error:
            if error.errno != errno.EIO:
                raise
        with suppress(FileNotFoundError):
            if inode in (None, os.lstat(place).st_ino):  # Or someone has put a good copy there meanwhile.
                self.path(digest).unlink()
        self.note_damage()
        raise LostBlobError(digest)

    def read(self, digest: str) -> bytes:
        self.fetch([digest])
        with suppress(LostBlobError):
            return b"".join(self.chunks(digest))
        self.fetch([digest])
        return b"".join(self.chunks(digest))

    def bundle(self, digest: str) -> Bundle:
        return self.tree(digest).whole()

    def tree(self, digest: str) -> Tree:
        """For a bundle that may be a large source, of which little is needed."""
        tree = Tree(digest, self.read)
        self.fetch(tree.parts)
        return tree

    def copy_to(self, path: Path, file: File) -> None:
        """The blob must have been fetched. A model is taken on its seal, since each run may copy it."""
        if file.size < _MODEL_FROM_BYTES:
            path.write_bytes(self.read(file.sha256))
        else:
            shutil.copyfile(self.path(file.sha256), path)
        path.chmod(0o755 if file.executable else 0o644)

    def fetch(self, digests: Iterable[str]) -> None:
        """Call before reading blobs. A worker's cache downloads them here; the store has no other copy."""
        if absent := self.absent(digests):
            self.note_damage()
            raise LostBlobError(absent[0])

    def publish(self, digests: Iterable[str]) -> None:
        """Call before naming new blobs to the server. A worker's cache uploads them here."""

    def publish_bundle(self, digest: str) -> None:
        """The same for a bundle with its files."""

    def _starts_with(self, name: str, start: bytes) -> bool:
        with suppress(FileNotFoundError), opened(f"{self.root}/{name}") as descriptor:
            return os.read(descriptor, len(start)) == start
        return False

    def _place(self, digest: str) -> str:
        """The path as text. Over thousands of blobs, making a `Path` costs more than the system calls do."""
        if not _DIGEST.fullmatch(digest):
            raise InputError(f"{digest[:80]!r} is not a SHA-256")
        return f"{self.root}/{digest}"

    def _pieces(self, digest: str) -> Path:
        return self.root / f"partial-{self.path(digest).name}"

    def _is_sound(self, digest: str) -> bool:
        try:
            for _ in self.chunks(digest):
                pass
        except LostBlobError:
            return False
        return True

    @contextmanager
    def _needing_room(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            reason = f"cannot store a file in {self.root}: {error.strerror}"
            raise DiskFullError(
                f"{reason}; make room there, or point TESTRACK_HOME at another disk"
            ) from None


def chunks_of(path: Path | str, start: int = 0) -> Iterator[bytes]:
    with opened(path) as descriptor:
        while chunk := os.pread(descriptor, CHUNK_BYTES, start):
            start += len(chunk)
            yield chunk


def _creating(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)
