"""What has been worked out from a blob, kept for later processes. Losing a note costs only time."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from testrack.core.files import draft_in

_CHECK_BYTES = 32


class Notes:
    """A folder for each blob that has any, with a file for each topic."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def recall(self, digest: str, topic: str, work_out: Callable[[], Any]) -> Any:
        """`work_out` gives JSON data, from content that it has checked against `digest`."""
        path, subject = self.root / digest / topic, f"{digest}/{topic}".encode()
        with suppress(OSError):
            note = path.read_bytes()
            if note[:_CHECK_BYTES] == hashlib.sha256(subject + note[_CHECK_BYTES:]).digest():
                return json.loads(note[_CHECK_BYTES:])
        text = json.dumps(work_out()).encode()
        self.open(digest)
        with suppress(OSError), draft_in(path.parent) as draft:
            draft.write_bytes(hashlib.sha256(subject + text).digest() + text)
            draft.replace(path)
        return json.loads(text)

    def open(self, digest: str) -> None:
        with suppress(OSError):
            (self.root / digest).mkdir(parents=True, exist_ok=True)

    def subjects(self) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(self.root)  # noqa: PTH208
        return []

    def forget(self, digest: str) -> None:
        shutil.rmtree(self.root / digest, ignore_errors=True)
