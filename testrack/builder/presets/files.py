"""Finding a source's preset files, and showing CMake altered copies. What they mean is CMake's affair."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from testrack.builder.folder import Folder
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.parts import Tree

Json = dict[str, Any]
Edit = Callable[[Json], None]

_FIRST_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
_MACRO = re.compile(r"\$\w*\{[^{}]*\}")
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)  # As CMake 3.25 allows.


def find_preset_files(directory: str, source: Tree, blobs: BlobStore) -> dict[str, bytes]:
    """All that CMake may read, and perhaps more: an include stands for every file of a like name."""
    found: dict[str, bytes] = {}
    pending = [posixpath.normpath(f"{directory}/{name}") for name in _FIRST_FILES]
    if any(f"{directory}/".startswith(f"{link}/") for link in source.links):
        pending = [
            name for name in (*source.files, *source.links) if posixpath.basename(name) in _FIRST_FILES
        ]
    seen = set()
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        if name in source.files:
            found[name] = blobs.read(source.files[name].sha256)
        leads = [source.links[name]] if name in source.links else _listed(parse(found.get(name)), "include")
        for lead in leads:
            pattern = _MACRO.sub("*", posixpath.basename(str(lead))).replace("[", "[[]")
            pattern += ".json" if pattern.endswith("*") else ""
            names = (*source.files, *source.links)
            pending += [other for other in names if fnmatchcase(other.rpartition("/")[2], pattern)]
    return found


def presets_of(document: Json, kind: str) -> list[Json]:
    return [preset for preset in _listed(document, kind) if isinstance(preset, dict)]


@contextmanager
def edited(root: Path, files: Mapping[str, bytes], edit: Edit) -> Iterator[None]:
    """For the length of the block, the copies of `files` under `root` are as `edit` leaves them."""
    folder = Folder(root.parent)
    changed = []
    for name, content in files.items():
        document = parse(content)
        edit(document)
        if document != parse(content):
            changed.append(name)
            folder.write(f"{root.name}/{name}", json.dumps(document).encode())
    yield  # After an error the next build puts them back, as it does any file that was altered.
    for name in changed:
        folder.write(f"{root.name}/{name}", files[name])


def parse(content: bytes | None) -> Json:
    """Empty for a malformed file, about which CMake will complain."""
    try:
        document = json.loads(
            _STRING_OR_COMMENT.sub(r"\1", (content or b"").decode("utf-8-sig")), strict=False
        )
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def _listed(document: Json, key: str) -> list[Any]:
    return value if isinstance(value := document.get(key), list) else []
