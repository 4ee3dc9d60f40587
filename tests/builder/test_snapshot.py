import os
import time

import pytest

from testrack.builder.snapshot import snapshot
from testrack.builder.storing import CLOCK_TICK_S, store
from testrack.core.errors import InputError
from testrack.core.home import OUTPUT_MARKER
from tests.builder.projects import commit, git, texts, write


@pytest.fixture
def root(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def take(root, blobs, tmp_path):
    def take(*paths, whole=True, folder=root, **options):
        return snapshot(folder, blobs, tmp_path / "cache", paths=paths, whole=whole, **options)

    return take


def test_a_checkout_gives_its_uncommitted_changes_and_is_left_alone(root, blobs, take):
    head = commit(root, {"a.c": "1", "gone.c": "", ".gitignore": "*.bin\n"}, "Start")
    clean = take()
    assert (clean.commit, clean.subject, clean.branch, clean.dirty) == (head, "Start", "main", False)
    write(root, {"a.c": "2", "new file.c": "3", "model.bin": "4", "junk.bin": ""})
    (root / "gone.c").unlink()
    index = (root / ".git/index").stat().st_mtime_ns
    changed = take("model.bin", "out/not_built_yet")
    expected = {"a.c": "2", "new file.c": "3", "model.bin": "4", ".gitignore": "*.bin\n"}
    assert texts(blobs, changed.bundle) == expected
    assert changed.dirty
    assert (root / ".git/index").stat().st_mtime_ns == index


def test_a_subfolder_brings_its_submodules_with_their_changes(root, blobs, take, tmp_path):
    commit(tmp_path / "library", {"lib.h": "old"})
    commit(root, {"README": "", "engine/a.c": "a"})
    git(root, "submodule", "add", str(tmp_path / "library"), "engine/library")
    write(root, {"engine/library/lib.h": "new", "engine/library/more.h": "more"})
    found = texts(blobs, take(folder=root / "engine").bundle)
    assert found == {"a.c": "a", "library/lib.h": "new", "library/more.h": "more"}


@pytest.mark.parametrize("in_git", [True, False])
def test_results_and_the_output_of_a_desk_build_are_not_source(root, blobs, take, in_git):
    (commit if in_git else write)(root, {"a.c": "a"})
    write(root, {f"results/{OUTPUT_MARKER}": "", "results/logs/1": "", "out/bin/test": "stale"})
    write(root, {"build/CMakeCache.txt": "", "build/a.o": ""})
    taken = take("out/bin/test", "out", exclude=["out/bin/"])
    assert texts(blobs, taken.bundle) == {"a.c": "a"}
    assert not taken.dirty


def test_a_folder_that_the_checkout_ignores_is_taken_whole(root, blobs, take):
    commit(root, {".gitignore": "scratch\n", "scratch/a.c": "a"})
    assert texts(blobs, take(folder=root / "scratch").bundle) == {"a.c": "a"}


def test_without_builds_only_named_files_are_stored(root, blobs, take):
    write(root, {"bin/test": "t", "data/a": "a", "other": ""})
    (root / "bin/test").chmod(0o755)
    os.mkfifo(root / "data/pipe")
    files = blobs.bundle(take("./bin/test", "data/", whole=False).bundle).files
    assert {name: file.executable for name, file in files.items()} == {"bin/test": True, "data/a": False}


def test_named_links_become_files_and_others_stay_links(root, blobs, take):
    write(root, {"store/a": "a", "store/b": "b"})
    for link, target in {"data": "store", "one": "store/a", "unnamed": "store/b"}.items():
        (root / link).symlink_to(target)
    bundle = blobs.bundle(take("data/a", "one").bundle)
    assert set(bundle.files) == {"store/a", "store/b", "data/a", "data/b", "one"}
    assert bundle.links == {"unnamed": "store/b"}


@pytest.mark.parametrize(("target", "words"), [("../../private", "outside"), (".", "folder that holds it")])
def test_a_named_link_that_leaves_or_loops_is_refused(root, take, tmp_path, target, words):
    write(tmp_path, {"private": "", "project/data/a": ""})
    (root / "data/link").symlink_to(target)
    with pytest.raises(InputError, match=f"data/link .*{words}"):
        take("data")


def test_a_file_name_that_is_not_text_is_named(root, take):
    write(root, {os.fsdecode(b"caf\xe9"): ""})
    with pytest.raises(InputError, match=r"caf.*not UTF-8"):
        take()


def test_an_unchanged_file_is_not_read_again_unless_its_blob_is_gone(root, blobs, tmp_path):
    def stored():
        return store({"model": root / "model"}, blobs, tmp_path / "hashes").files["model"].sha256

    write(root, {"model": "weights"})
    time.sleep(2 * CLOCK_TICK_S)
    digest = stored()
    os.utime(blobs.root, (1, 1))  # Reading the file would make a partial copy here.
    assert (stored(), blobs.root.stat().st_mtime) == (digest, 1)
    blobs.path(digest).unlink()
    assert blobs.path(stored()).read_text() == "weights"


def test_an_edit_that_keeps_size_and_time_is_seen(root, blobs, take):
    for number in "0123456789":
        write(root, {"a": number})
        os.utime(root / "a", (1, 1))
        time.sleep(2 * CLOCK_TICK_S * (number == "5"))
        assert texts(blobs, take().bundle) == {"a": number}
