"""Other commits, from each kind of clone that git can make."""

import shutil

import pytest

from testrack.builder.git.checkout import checkout
from testrack.builder.sandbox import Sandbox
from testrack.core.errors import InputError, ToolError
from testrack.core.sources import GitSource
from testrack.server.triggers.outbox import job_files
from tests.builder.projects import commit, git, script, texts, write

IN_LFS = {".gitattributes": "*.bin filter=lfs -text\n"}
POINTER = "version https://git-lfs"


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    git(tmp_path, "config", "--global", "uploadpack.allowFilter", "true")


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "-b", "main", "origin")
    return tmp_path / "origin"


@pytest.fixture
def clone(origin, tmp_path):
    def clone(*options):
        git(tmp_path, "clone", *options, f"file://{origin}", "desk")
        return tmp_path / "desk"

    return clone


@pytest.fixture
def get(blobs, tmp_path):
    def get(url, ref="HEAD~1", sandbox=None, **more):
        return checkout(GitSource(url=str(url), ref=ref, **more), blobs, tmp_path / "c", sandbox=sandbox)

    return get


@pytest.fixture
def files(get, blobs):
    return lambda *args, **more: texts(blobs, get(*args, **more).snapshot.bundle)


def with_models(folder):
    git(folder, "lfs", "install", "--local", "--skip-repo")
    commit(folder, IN_LFS | {"model.bin": "old", "docs/film.bin": "film"})
    commit(folder, {"model.bin": "new"})


def all_but_objects(folder):
    paths = (path for path in folder.rglob("*") if not {"objects", "lfs"} & {*path.parts})
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("setup", [["--local"], [], ["--local", "--skip-smudge"], None])
def test_lfs_gives_what_the_work_tree_uses_however_it_is_set_up(origin, clone, files, setup):
    with_models(origin)
    desk = clone()
    git(desk, "lfs", "install", "--skip-repo", *(setup or []))
    git(desk, "lfs", "pull", "--include=model.bin")
    git(desk, "config", "lfs.fetchexclude", "*.bin")
    if setup is None:
        git(desk, "config", "--global", "--remove-section", "filter.lfs")
    before = all_but_objects(desk)
    found = files(desk)
    assert found["model.bin"] == "old"
    assert found["docs/film.bin"].startswith(POINTER)
    assert all_but_objects(desk) == before


def test_an_lfs_object_that_is_not_to_be_had_is_an_error_until_it_is(origin, files, tmp_path):
    with_models(origin)
    git(origin, "config", "lfs.skipdownloaderrors", "true")
    store = (origin / ".git/lfs/objects").rename(tmp_path / "away")
    with pytest.raises(ToolError, match=r"(?s)cannot check out .*film\.bin"):
        files(origin, directory="docs")
    shutil.copytree(store, origin / ".git/lfs/objects", dirs_exist_ok=True)
    assert files(origin)["model.bin"] == "old"


@pytest.mark.parametrize("options", [["--filter=blob:none"], ["--filter=tree:0"], ["--depth=2"], ["--bare"]])
def test_partial_shallow_and_bare_clones_give_whole_commits(origin, clone, files, options):
    commit(origin, {"first": ""})
    commit(origin, {"src/a": "old"})
    commit(origin, {"src/a": "new"})
    desk = clone(*options)
    before = all_but_objects(desk)
    assert files(desk) == {"first": "", "src/a": "old"}
    assert all_but_objects(desk) == before


def test_a_sparse_clone_gives_the_whole_folder_of_the_job_and_fetches_no_other(origin, clone, files):
    commit(origin, {"engine/src/a": "old", "engine/data/b": "b", "other/c": "far"})
    commit(origin, {"engine/src/a": "new"})
    desk = clone("--filter=blob:none", "--sparse")
    git(desk, "sparse-checkout", "set", "--sparse-index", "engine/src")
    git(desk, "config", "core.splitIndex", "true")
    before = all_but_objects(desk)
    assert files(desk, directory="engine") == {"src/a": "old", "data/b": "b"}
    assert all_but_objects(desk) == before
    shutil.rmtree(origin)
    with pytest.raises(ToolError, match="cannot check out"):
        files(desk)


def test_a_job_file_that_cannot_be_fetched_is_not_taken_for_absent(origin, clone, tmp_path):
    (origin / "job.yaml").symlink_to("jobs/real.yaml")
    for name in ("old", "older", "new"):
        commit(origin, {"jobs/real.yaml": f"name: {name}\nsuites: {{a: {{command: [sh]}}}}"})
    desk = clone("--filter=blob:none")
    assert job_files.read(str(desk), "HEAD~2", "job.yaml", tmp_path).job.name == "old"
    shutil.rmtree(origin)
    with pytest.raises(ToolError):
        job_files.read(str(desk), "HEAD~1", "job.yaml", tmp_path)
    with pytest.raises(InputError, match="is not a file"):
        job_files.read(str(desk), "HEAD~1", "jobs", tmp_path)


def test_a_shallow_clone_cannot_pass_off_an_older_ancestor_as_the_base(origin, clone, get):
    root = commit(origin, {"n": "0"})
    fork = commit(origin, {"n": "1"})
    for number in "234":
        commit(origin, {"n": number})
    git(origin, "merge", git(origin, "commit-tree", "-p", root, "-m", "Side", f"{root}^{{tree}}"))
    desk = clone()
    git(desk, "switch", "--detach", fork)
    commit(desk, {"mine": ""})
    git(desk, "fetch", "--depth=3", "origin", "main")
    assert git(desk, "merge-base", "HEAD", "origin/main") == root
    for question in ({"ref": "HEAD", "merge_base_with": "main"}, {"ref": "main", "history_since": root}):
        with pytest.raises(InputError, match="too shallow"):
            get(desk, **question)


def test_conversions_are_those_of_git_also_when_only_they_change(origin, get, blobs, tmp_path):
    def agree(ref):
        bundle = blobs.bundle(get(linked, ref).snapshot.bundle)
        truth = tmp_path / "truth"
        git(origin, "worktree", "add", "--detach", truth, git(linked, "rev-parse", ref))
        found = {name: blobs.read(file.sha256) for name, file in bundle.files.items()}
        assert found == {path.name: path.read_bytes() for path in truth.iterdir() if path.name != ".git"}
        git(origin, "worktree", "remove", "--force", truth)
        return found

    commit(origin, dict.fromkeys(("auto", "dos", "stamped", "wide", "private"), "$Id$\n"))
    write(origin, {".gitattributes": "dos eol=crlf\nstamped ident\nwide working-tree-encoding=UTF-16LE\n"})
    git(origin, "add", ".gitattributes")
    git(origin, "commit", "-m", "Convert")
    linked = tmp_path / "linked"
    git(origin, "worktree", "add", "--detach", linked)
    plain = agree("HEAD~1")
    assert len(set(agree("HEAD").values())) == 5
    assert agree("HEAD~1") == plain
    write(origin, {".git/info/attributes": "private ident"})
    assert agree("HEAD~1")["private"] != plain["private"]
    git(origin, "config", "core.autocrlf", "true")
    assert agree("HEAD~1")["auto"] == b"$Id$\r\n"


def test_the_owners_filter_runs_with_its_key_and_may_not_fail(origin, files):
    script(origin / "unlock", 'key=$(cat "$(git rev-parse --git-dir)/key") && tr a-c $key')
    commit(origin, {".gitattributes": "secret filter=vault", "secret": "abc"})
    git(origin, "config", "filter.vault.smudge", "./unlock")
    for key in ("xyz", "123"):
        write(origin, {".git/key": key})
        assert files(origin, "HEAD")["secret"] == key
    (origin / ".git/key").unlink()
    with pytest.raises(ToolError, match="filter vault failed"):
        files(origin, "HEAD")


def test_no_filter_runs_for_a_url_or_outside_a_sandbox(origin, files, tmp_path):
    commit(origin, {".gitattributes": "a filter=tool", "a": ""})
    outer = tmp_path / "outer"
    commit(outer, {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {origin}'})
    git(outer, "update-index", "--add", "--cacheinfo", f"160000,{git(origin, 'rev-parse', 'HEAD')},lib")
    git(outer, "commit", "-m", "Pin")
    git(tmp_path, "config", "--global", "filter.tool.smudge", f"touch {tmp_path / 'ran'}")
    for url, sandbox in ((outer, None), (origin, Sandbox(tmp_path, (), [origin]))):
        with pytest.raises(InputError, match='a needs the git filter "tool"'):
            files(url, "HEAD", sandbox)
    with pytest.raises(ToolError, match="local_repositories"):
        files(outer, "HEAD", Sandbox(tmp_path, (), [outer]))
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def library(origin, tmp_path):
    """A submodule of `origin` with LFS files, whose last commit moves it on."""
    library = tmp_path / "library"
    git(tmp_path, "init", "-b", "main", library)
    git(tmp_path, "lfs", "install", "--skip-repo")
    with_models(library)
    git(origin, "submodule", "add", f"file://{library}", "lib")
    for ref in ("main~1", "main"):
        git(origin / "lib", "switch", "--detach", ref)
        commit(origin, {})
    return library


@pytest.mark.parametrize("options", [[], ["--recurse-submodules", "--shallow-submodules"]])
def test_a_submodule_comes_with_its_lfs_files(library, clone, files, options):
    desk = clone(*options)
    before = all_but_objects(desk)
    assert files(desk)["lib/model.bin"] == "old"
    assert all_but_objects(desk) == before


def test_a_base_that_lacks_an_uninitialised_submodule_is_marked(library, clone, get, files):
    desk = clone()
    shutil.rmtree(library)
    assert get(desk, "HEAD", merge_base_with="HEAD~1").snapshot.dirty
    with pytest.raises(ToolError, match=r"(?s)the submodule lib.*submodule\.lib\.update none"):
        get(desk)
    git(desk, "config", "submodule.lib.update", "none")
    assert set(files(desk)) == {".gitmodules"}


@pytest.mark.parametrize("declared", ["", '[submodule "lib"]\npath = lib\nurl = ../lib\nupdate = none'])
def test_a_nested_repository_that_git_would_not_fetch_comes_from_the_work_tree(origin, files, declared):
    commit(origin / "lib", {"a": "old"})
    commit(origin, {".gitmodules": declared})
    commit(origin / "lib", {"a": "new"})
    assert files(origin, "HEAD")["lib/a"] == "old"


def test_a_path_can_turn_from_folder_to_link_to_file(origin, files, tmp_path):
    kept = write(tmp_path / "kept", {"b": "kept"})
    folder = commit(origin, {"a/b": "inner"})
    shutil.rmtree(origin / "a")
    (origin / "a").symlink_to(kept)
    link = commit(origin, {})
    (origin / "a").unlink()
    file = commit(origin, {"a": "plain"})
    expected = {folder: {"a/b": "inner"}, link: {}, file: {"a": "plain"}}
    for ref in (folder, link, folder, file, link, file, folder):
        assert files(origin, ref) == expected[ref]
    assert (kept / "b").read_text() == "kept"
