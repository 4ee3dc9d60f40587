"""Sources in parts, at a scale at which a part has a few files."""

import os
import random
import time
from itertools import count

import pytest

from testrack.builder import storing_parts
from testrack.builder.deadline import Deadline
from testrack.builder.folder import Folder
from testrack.builder.snapshot import snapshot
from testrack.builder.storing import CLOCK_TICK_S
from testrack.core.errors import InputError
from testrack.core.storage import blobs as blobs_module
from testrack.core.storage import parts
from testrack.core.storage.blobs import LostBlobError
from testrack.core.storage.bundle import Bundle
from tests.builder.projects import commit, write
from tests.core.damage import overwritten

FILES = {
    f"{folder}/{number}.c": f"{folder}{number}" for folder in ("a", "a.b", "é/c") for number in range(12)
}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "_USUAL_PART", 4)
    for module in (blobs_module, storing_parts):
        monkeypatch.setattr(module, "MOST_UNPARTED", 5)


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", FILES)


@pytest.fixture
def take(root, blobs, tmp_path):
    def take():
        time.sleep(1.5 * CLOCK_TICK_S)  # Or no file would be remembered.
        return snapshot(root, blobs, tmp_path / "cache", paths=(), whole=True)

    return take


def on_disk(root):
    def content(path):
        return str(path.readlink()) if path.is_symlink() else (path.read_text(), os.access(path, os.X_OK))

    paths = (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(root)): content(path) for path in paths}


def meddle(root, chance, number):
    path = root / chance.choice(sorted(on_disk(root)))
    match 0 if path.is_symlink() else chance.randrange(5):
        case 0:
            path.unlink()
        case 1:
            before = path.stat()
            path.write_text(f"{number:0{before.st_size}}")
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        case 2:
            path.chmod(0o755)
        case 3:
            path.unlink()
            path.symlink_to(f"nowhere{number}")
        case 4:
            path.with_name(f"new{number}.c").write_text("new")


def test_a_build_folder_follows_any_edits_whatever_a_build_did_to_it(root, blobs, take, tmp_path):
    chance, numbers, placed, made = random.Random(0), count(), {}, set()
    (copy := tmp_path / "copy").mkdir()
    for _ in range(20):
        digest = take().bundle
        assert digest == blobs.put_bundle(blobs.bundle(digest))  # So a checkout has the same cache key.
        placed = Folder(copy).sync(blobs.tree(digest), placed, blobs, Deadline("syncing", 60)).placed
        assert {name: content for name, content in on_disk(copy).items() if name not in made} == on_disk(root)
        meddle(root, chance, next(numbers))
        synced = on_disk(copy)
        meddle(copy, chance, next(numbers))
        made |= on_disk(copy).keys() - synced


def test_an_edit_changes_one_part_and_one_file_of_the_build_folder(root, blobs, take, tmp_path):
    commit(root, {})
    (copy := tmp_path / "copy").mkdir()
    before, deadline = take(), Deadline("syncing", 60)
    placed = Folder(copy).sync(blobs.tree(before.bundle), {}, blobs, deadline).placed
    written = Folder(copy).signatures(["."])
    write(root, {"a/3.c": "edited"})
    after = take()
    assert (before.dirty, after.dirty) == (False, True)
    assert len({*blobs.tree(after.bundle).parts} - {*blobs.tree(before.bundle).parts}) == 1
    assert Folder(copy).sync(blobs.tree(after.bundle), placed, blobs, deadline).changed == ["a/3.c"]
    assert dict(Folder(copy).signatures(["."]).items() - written.items()).keys() == {"a/3.c"}
    (root / "a/4.c").touch()
    assert take().dirty


@pytest.mark.parametrize("path", [".", "a", "a.b/1.c", "a*/1?.c", "é", "**/2.c", "0", "zz"])
def test_a_tree_finds_what_the_whole_bundle_does(blobs, take, path):
    digest = take().bundle
    assert blobs.tree(digest).under([path]).files == blobs.bundle(digest).under([path]).files
    assert (path in blobs.tree(digest).files) == (path in FILES)


@pytest.mark.parametrize("damage", [overwritten, os.unlink])
def test_a_lost_file_is_stored_again_once_anything_has_missed_it(blobs, take, damage):
    digest = take().bundle
    assert blobs.missing([digest]) == []
    lost = blobs.tree(digest).files["a/3.c"].sha256
    damage(blobs.path(lost))
    with pytest.raises(LostBlobError):
        blobs.read(lost)
    assert blobs.missing([digest]) == [digest]
    assert (take().bundle, blobs.read(lost)) == (digest, b"a3")


def test_parts_that_contradict_their_index_are_refused(blobs, take):
    part = blobs.add_part({"a/3.c": blobs.tree(take().bundle).files["a/3.c"]})
    with pytest.raises(InputError, match="belong in another"):
        blobs.bundle(blobs.put([parts.encoded_index({"b": part}, Bundle())]))
    with pytest.raises(ValueError, match="beneath a symbolic link"):
        blobs.bundle(blobs.put([parts.encoded_index({"a": part}, Bundle(links={"a": "/"}))]))
