import pytest

from testrack.core.job_file.job import CommandSuite
from testrack.core.sources import Snapshot
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.server.questions.doubts import Trees

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 9\n"


@pytest.fixture
def doubt(tmp_path):
    blobs = BlobStore(tmp_path)

    def stored(files):
        entries = {name: File(sha256=blobs.put([data]), size=len(data)) for name, data in files.items()}
        return blobs.put_bundle(Bundle(files=entries))

    def doubt(shared=None, added=None, borrowed=None, build=(), base=None, change=None):
        files = {"data/a": b"a", **(shared or {})}
        old = Snapshot(bundle=stored(files), **(base or {}))
        new = Snapshot(bundle=stored(files | (added or {})), **(change or {}))
        trees = Trees(blobs, old, new, borrowed and stored(borrowed))
        return trees.of_suite(CommandSuite(command=["sh"], files=["data"], build=build))

    return doubt


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"shared": {"data/model": POINTER}}, "pointers for data/model"),
        ({"shared": {"src/table": POINTER}, "build": ["linux"]}, "pointers for src/table"),
        ({"shared": {"data/key": b"\0GITCRYPT\0..."}}, "not unlocked data/key"),
        ({"added": {"data/plugin.so": b"\x7fELF"}}, "without data/plugin.so"),
        ({"added": {"data/model": b"untracked"}, "change": {"dirty": True}}, "without data/model"),
        ({"base": {"dirty": True}}, "submodule"),
    ],
)
def test_a_base_that_may_lack_something_is_doubted(doubt, facts, words):
    assert words in doubt(**facts)


@pytest.mark.parametrize(
    "facts",
    [
        {"shared": {"docs/film": POINTER}},
        {"added": {"data/golden": b"committed"}},
        {"added": {"data/tool": b"#!/bin/sh"}, "change": {"parents": ("checked out",)}},
        {"added": {"data/model": b"m"}, "borrowed": {"data/model": b"m"}, "change": {"dirty": True}},
    ],
)
def test_what_a_commit_adds_or_the_suite_does_not_use_is_no_doubt(doubt, facts):
    assert not doubt(**facts)
