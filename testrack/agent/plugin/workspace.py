"""The working directory on one device, for the length of a pytest session."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from testrack.agent.deploy.cache import Cache
from testrack.agent.deploy.contents import CachedFile
from testrack.agent.deploy.transfer import DeployError, deploy
from testrack.agent.errors import DisconnectedError, TransferError
from testrack.agent.execution.runner import Target
from testrack.agent.plugin.messages import DeviceHandle
from testrack.core.files import signature
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.work import Order, Payload


class _Links(BlobStore):
    """A blob is a link to its source, which spares a copy of each model."""

    def fetch(self, digests: Iterable[str]) -> None:
        """A seal would change the time of the user's file. The push checks the hash."""


class Workspace:
    """Files reach it by way of a workdir for each pushed name, since a deploy removes all else from one.

    So a push leaves a test's outputs alone, and an earlier session's files save the transfer without
    being there for a test that forgot to push them.
    """

    def __init__(self, handle: DeviceHandle, root: Path, scratch: Path) -> None:
        self.handle = handle
        self.root = root
        self.link = handle.link
        self.loss: DisconnectedError | None = None
        """Set when the device goes away, whatever the test makes of the error."""
        self._blobs = _Links(scratch)
        self._files: dict[str, File] = {}
        self._copied: dict[str, tuple[File, CachedFile | None]] = {}
        """How each file looked just after it was copied in. No manifest speaks for these."""
        self._adopt(handle.bundle, {name: root / name for name in handle.bundle.files})

    def target(self) -> Target:
        cache = Cache(self.link, self.handle.workdir)
        return Target(
            link=self.link,
            facts=self.handle.facts,
            folder=cache.absolute_folder,
            bundle=Bundle(files=self._files),
            blobs=self._blobs,
            order=lambda: Order.CONTINUE,
            check=lambda: None,
        )

    def clear_outputs(self) -> None:
        cache = Cache(self.link, self.handle.workdir)
        inputs = self._files.keys() | self.handle.neighbours
        cache.rearrange(cache.survey(()).stale(cache.folder, inputs, inputs), {})

    def push(self, name: str, sources: Mapping[str, Path]) -> None:
        """`sources` are by their paths in the working directory, which are all `name` or inside it."""
        bundle = Bundle(files={path: _file(real, signature(real.stat())) for path, real in sources.items()})
        self._adopt(bundle, sources)
        cache = Cache(self.link, self.handle.workdir)
        contents = cache.survey(())
        placed = {f"{cache.folder}/{path}": file for path, file in bundle.files.items()}
        if all(
            contents.holds(path, file) or self._copied.get(path) == (file, contents.entries.get(path))
            for path, file in placed.items()
        ):
            return
        digest = self._blobs.put_bundle(bundle)
        payload = Payload(workdir=f"{self.handle.workdir}:{name}", bundle=digest, paths=(".",))
        staged = deploy(self.link, payload, self._blobs, limit_bytes=self.handle.storage_limit_bytes)
        # cp would write through a link to a shared file.
        cache.rearrange(contents.in_the_way(placed), {})
        try:
            cache.copy_in(staged.folder)
        except TransferError as error:
            raise DeployError(f"cannot push {name} to {self.handle.name}: {error}") from error
        entries = cache.survey(()).entries
        self._copied |= {path: (file, entries.get(path)) for path, file in placed.items()}

    def _adopt(self, bundle: Bundle, sources: Mapping[str, Path]) -> None:
        for name, file in bundle.files.items():
            blob = self._blobs.path(file.sha256)
            blob.unlink(missing_ok=True)
            blob.symlink_to(sources[name])
        self._files |= bundle.files


@cache
def _file(path: Path, _signature: str) -> File:
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return File(sha256=digest, size=path.stat().st_size, executable=os.access(path, os.X_OK))
