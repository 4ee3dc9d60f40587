"""Bring a workdir on a device up to date."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from testrack.agent.deploy.cache import Cache, shared_path
from testrack.agent.deploy.contents import Contents, evictions, manifest_of
from testrack.agent.deploy.patching import patch
from testrack.agent.errors import TransferError
from testrack.agent.transport import Transport, Upload
from testrack.core.elf import is_elf
from testrack.core.errors import TestrackError
from testrack.core.storage.blobs import BlobStore, LostBlobError
from testrack.core.storage.bundle import Bundle, File, total_bytes
from testrack.core.wire.work import Payload

SHARED_FROM_BYTES = 4 << 20
_DISK_FULL = re.compile("No space left|quota exceeded", re.IGNORECASE)


class DeployError(TestrackError):
    """The device answers, but cannot take the files."""


@dataclass(frozen=True, slots=True)
class Deployed:
    folder: str
    """The suite's working directory on the device."""
    bundle: Bundle
    """The suite's files in it."""
    bytes_pushed: int


def deploy(
    link: Transport, payload: Payload, blobs: BlobStore, *, limit_bytes: int, tidy: bool = True
) -> Deployed:
    """Put the payload's files in place, keeping all that Testrack leaves on the device within the limit.

    With `tidy`, whatever else tests have left in the working directory is removed.
    """
    whole = blobs.bundle(payload.bundle)
    needed = whole.under(payload.paths)
    if total_bytes(needed.files) > limit_bytes:
        raise DeployError(
            f"the suite's files take {total_bytes(needed.files)} bytes, and {limit_bytes} may stay on "
            f"{link.serial}; raise storage_limit in the device settings"
        )
    cache = Cache(link, payload.workdir)
    allowed = whole if total_bytes(whole.files) <= limit_bytes else needed
    update = partial(_update, link, cache, blobs, needed, limit_bytes=limit_bytes, tidy=tidy)
    try:
        try:
            pushed = update(allowed)
        except LostBlobError:
            # A disk that spoiled one file may have spoiled more. A worker can fetch them again.
            blobs.recheck(whole.digests())
            pushed = update(allowed)
        except TransferError as error:
            if not _DISK_FULL.search(str(error)):
                raise
            _evict(cache, needed.files, limit_bytes=0)
            pushed = update(needed)
    except TransferError as error:
        raise DeployError(f"cannot deploy to {link.serial}: {error}") from error
    except LostBlobError as error:
        names = (name for name, file in needed.files.items() if file.sha256 == error.digest)
        raise LostBlobError(error.digest, next(names, None)) from error
    return Deployed(cache.absolute_folder, needed, pushed)


def _update(
    link: Transport,
    cache: Cache,
    blobs: BlobStore,
    needed: Bundle,
    allowed: Bundle,
    limit_bytes: int,
    *,
    tidy: bool,
) -> int:
    """Put all of `needed` in place; `tidy` leaves only intact files of `allowed`. Gives the bytes pushed."""
    contents = cache.survey({file.sha256 for file in needed.files.values() if _may_share(file)})
    intact = contents.intact(cache.folder, allowed)
    stale = contents.stale(cache.folder, intact, allowed.files) if tidy else []
    missing = {f"{cache.folder}/{path}": file for path, file in needed.files.items() if path not in intact}
    if not missing:
        cache.rearrange(stale, {})
        return 0

    links, files = _sources(missing, contents, blobs)
    manifest = Bundle.model_construct(files=intact | needed.files)
    has_others = any(not path.startswith(cache.workdir) for path in contents.entries)
    evicted = _evict(cache, manifest.files, limit_bytes) if has_others else []
    arriving = {*missing, *files}
    remove = list(dict.fromkeys(stale + contents.in_the_way(arriving)))
    cache.rearrange(remove, links, contents.lacked_folders(arriving))
    whole, pushed = dict(files), 0
    for path, file in files.items():
        if path == shared_path(file.sha256):
            is_patched, patch_bytes = patch(link, cache, blobs, file, contents, evicted)
            pushed += patch_bytes
            if is_patched:
                del whole[path]
    uploads = [
        Upload(
            f"{cache.root}/{path}", partial(blobs.chunks, file.sha256), file.executable, contents.stamp(file)
        )
        for path, file in whole.items()
    ]
    link.push(uploads)
    manifests = {manifest_of(path): b"" for path in files if not path.startswith(cache.folder)}
    manifests[cache.manifest] = manifest.model_dump_json().encode()
    link.push([Upload(f"{cache.root}/{path}", text) for path, text in manifests.items()])
    return pushed + total_bytes(whole)


def _sources(
    missing: Mapping[str, File], contents: Contents, blobs: BlobStore
) -> tuple[dict[str, str], dict[str, File]]:
    """The paths to link to shared files, and the files to push, which are fetched."""
    links = {
        path: file.sha256
        for path, file in missing.items()
        if _may_share(file) and contents.holds(shared_path(file.sha256), file)
    }
    absent = {path: file for path, file in missing.items() if path not in links}
    blobs.fetch({file.sha256 for file in absent.values()})
    files = {}
    for path, file in absent.items():
        # A library finds its neighbours through $ORIGIN, which a link would move.
        if _may_share(file) and not is_elf(blobs.path(file.sha256)):
            links[path] = file.sha256
            files[shared_path(file.sha256)] = file
        else:
            files[path] = file
    return links, files


def _evict(cache: Cache, workdir_files: Mapping[str, File], limit_bytes: int) -> list[str]:
    in_use = {cache.workdir, *(file.sha256 for file in workdir_files.values())}
    others = {name: size for name, size in cache.sizes().items() if name not in in_use}
    cache.rearrange(evicted := evictions(others, limit_bytes - total_bytes(workdir_files)), {})
    return evicted


def _may_share(file: File) -> bool:
    return file.size >= SHARED_FROM_BYTES and not file.executable
