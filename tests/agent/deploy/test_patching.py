import hashlib
import random
import uuid
from shlex import quote

import pytest

from testrack.core.storage.blobs import LARGE_BYTES, BlobStore
from testrack.core.storage.pieces import PIECE_BYTES
from tests.agent.deploy.test_transfer import Site

OLD = random.Random(0).randbytes(LARGE_BYTES + PIECE_BYTES + 5)
NEW = b"!" + OLD[1 : 9 * PIECE_BYTES - 1] + b"!!" + OLD[9 * PIECE_BYTES + 1 : -2]


@pytest.fixture
def site(transport, tmp_path):
    transport.run(f"rm -rf {quote(transport.root)}/cache")
    site = Site(transport, BlobStore(tmp_path / "blobs"))
    site.deploy({"model": OLD}, workdir=uuid.uuid4().hex)
    return site


def holds(site, path, content):
    return site.run(f"md5sum <{quote(path)}").startswith(hashlib.md5(content).hexdigest().encode())


def test_only_changed_pieces_are_pushed_and_the_old_file_stays_as_it_is(site):
    old = f"{site.last.folder}/model"
    assert site.deploy({"model": NEW}) == 3 * PIECE_BYTES + 3
    assert holds(site, "model", NEW)
    assert holds(site, old, OLD)
    assert site.deploy({"model": NEW}) == 0


def test_a_file_is_pushed_whole_if_a_test_has_altered_the_like_one(site):
    site.run("printf evil 1<>model")
    new = OLD[:-1] + b"!"
    assert site.deploy({"model": new}) > len(new)
    assert holds(site, "model", new)


@pytest.mark.parametrize("transport", ["direct"], indirect=True)
def test_what_a_cut_off_patch_left_is_not_taken_for_the_file(site):
    new, old = (f"../../{hashlib.sha256(each).hexdigest()}" for each in (NEW, OLD))
    site.run(
        f"mkdir {new} && cp -p {old}/data {new} && truncate -s {len(NEW)} {new}/data && echo >{new}/piece-0"
    )
    assert site.deploy({"model": NEW}) == 3 * PIECE_BYTES + 3
    assert holds(site, "model", NEW)
