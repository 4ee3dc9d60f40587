import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from testrack.builder.git.checkout import checkout, locate
from testrack.core.errors import InputError, ToolError
from testrack.core.sources import GitSource
from testrack.core.wire.events import BuildFailed, Declined
from testrack.core.wire.work import CheckoutWork
from tests.builder.projects import commit, git, texts, write


class GitHost(SimpleHTTPRequestHandler):
    def do_POST(self):
        """Answers git-lfs with the places of its objects, which are plain files."""
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["objects"]
        store = f"http://{self.headers['Host']}{self.path.partition('.git')[0]}.git/lfs/objects"
        for each in asked:
            oid = each["oid"]
            each["actions"] = {"download": {"href": f"{store}/{oid[:2]}/{oid[2:4]}/{oid}"}}
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.end_headers()
        self.wfile.write(json.dumps({"objects": asked}).encode())


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "served/repo"


@pytest.fixture
def get(blobs, tmp_path):
    return lambda url, ref="HEAD", **more: checkout(
        GitSource(url=str(url), ref=ref, **more), blobs, tmp_path / "c"
    )


@pytest.fixture
def serve(repo):
    """Gives the URL of a repository beside `repo`, over git's plain HTTP protocol."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(GitHost, directory=repo.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def serve(folder):
        git(folder, "update-server-info")
        return f"http://user:hunter2@127.0.0.1:{server.server_port}/{folder.name}/.git"

    yield serve
    server.shutdown()
    server.server_close()


@pytest.fixture(params=["local", "remote"])
def url_of(request):
    return str if request.param == "local" else request.getfixturevalue("serve")


def test_every_kind_of_ref_names_its_commit(repo, blobs, get, url_of):
    first, second, third = (commit(repo, {"n": str(n)}, f"Number {n}") for n in range(3))
    git(repo, "tag", "-a", "v1", "-m", "v1", second)
    pull = git(repo, "commit-tree", "-p", third, "-m", "Pull", f"{first}^{{tree}}")
    git(repo, "update-ref", "refs/pull/1/head", pull)
    url = url_of(repo)
    refs = {"v1": second, first[:9]: first, "HEAD~2": first, "refs/pull/1/head": pull, third: third}
    assert {ref: get(url, ref).snapshot.commit for ref in refs} == refs
    main = get(url, "main").snapshot
    assert (main.branch, main.subject, texts(blobs, main.bundle)) == ("main", "Number 2", {"n": "2"})
    for unknown in ("nope", "--upload-pack=true", "main:refs/heads/x", "0" * 40):
        with pytest.raises(InputError, match="has no branch, tag or commit") as error:
            get(url, unknown)
        assert "hunter2" not in str(error.value)


def test_a_branch_is_followed_when_it_is_rewritten(repo, blobs, get, url_of):
    commit(repo, {"old": ""})
    get(url_of(repo), "main")
    git(repo, "mv", "old", "new")
    git(repo, "commit", "--amend", "-m", "Again")
    assert set(texts(blobs, get(url_of(repo), "main").snapshot.bundle)) == {"new"}


def test_merge_base_history_and_directory(repo, blobs, get, url_of):
    base = commit(repo, {"engine/a": "base", "other": ""})
    git(repo, "checkout", "-b", "change")
    changes = [commit(repo, {"engine/a": text}) for text in "12"]
    git(repo, "checkout", "main")
    commit(repo, {"engine/a": "later"})
    url = url_of(repo)
    merged = get(url, "change", merge_base_with="main", directory="engine/").snapshot
    assert (merged.commit, texts(blobs, merged.bundle)) == (base, {"a": "base"})
    assert list(get(url, "change", history_since=base).history) == changes
    with pytest.raises(InputError, match="no folder 'engines'"):
        get(url, directory="engines")


def test_submodules_come_recursively_by_relative_url(repo, blobs, get, serve, url_of):
    inner, library = repo.with_name("inner"), repo.with_name("library")
    commit(inner, {"inner.h": "i"})
    for parent, child in ((library, inner), (repo, library)):
        commit(parent, {"own": parent.name})
        git(parent, "submodule", "add", str(child), child.name)
        relative = f"../{child.name}" if url_of is str else f"../../{child.name}/.git"
        git(parent, "config", "-f", ".gitmodules", f"submodule.{child.name}.url", relative)
        commit(parent, {})
        serve(child)
    commit(inner, {"inner.h": "not pinned"})
    assert texts(blobs, get(url_of(repo)).snapshot.bundle)["library/inner/inner.h"] == "i"
    assert texts(blobs, get(url_of(repo), directory="library/inner").snapshot.bundle) == {"inner.h": "i"}


def test_a_local_repository_gives_its_own_refs_and_unpushed_commits_unaltered(repo, blobs, get, tmp_path):
    upstream = commit(repo, {"a": "upstream"})
    commit(tmp_path / "library", {"lib.h": "pushed"})
    git(tmp_path, "clone", "--depth=1", f"file://{repo}", "desk")
    desk = tmp_path / "desk"
    git(desk, "submodule", "add", str(tmp_path / "library"), "library")
    commit(desk / "library", {"lib.h": "unpushed"})
    dangling = commit(desk, {"a": "mine"})
    git(desk, "reset", "--soft", "HEAD~1")
    before = {path: path.stat().st_mtime_ns for path in desk.rglob("*")}
    assert get(desk, "origin/main").snapshot.commit == upstream
    assert texts(blobs, get(desk, dangling).snapshot.bundle)["library/lib.h"] == "unpushed"
    assert {path: path.stat().st_mtime_ns for path in desk.rglob("*")} == before


def test_a_url_gives_its_lfs_files_but_for_those_that_it_excludes(repo, blobs, get, serve, monkeypatch):
    commit(repo, {".gitattributes": "*.bin filter=lfs", ".lfsconfig": "[lfs]\nfetchexclude = film.bin"})
    git(repo, "lfs", "install", "--local", "--skip-repo")
    commit(repo, {"engine/model.bin": "weights", "engine/film.bin": "frames"})
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    found = texts(blobs, get(serve(repo), directory="engine").snapshot.bundle)
    assert found["model.bin"] == "weights"
    assert found["film.bin"].startswith("version https://git-lfs")


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_remote_repository_cannot_name_a_local_submodule(repo, get, serve, tmp_path, scheme):
    commit(tmp_path / "private", {"secret": ""})
    commit(repo, {"a": ""})
    git(repo, "submodule", "add", f"{scheme}{tmp_path / 'private'}", "private")
    commit(repo, {})
    with pytest.raises(InputError, match="names the local path"):
        get(serve(repo))


@pytest.mark.parametrize("url", ["ext::true", "--upload-pack=true", "ssh://-oProxyCommand=true/x", "fd::3"])
def test_a_url_that_would_run_a_program_is_refused(get, url):
    with pytest.raises(InputError, match="is not a git URL"):
        get(url)


def test_an_unreachable_repository_is_named_without_its_password(repo, get, serve):
    commit(repo, {"a": ""})
    with pytest.raises(ToolError, match=r"cannot reach http://127\.0\.0\.1") as error:
        get(serve(repo).replace("/repo/", "/absent/"))
    assert "hunter2" not in str(error.value)


def test_checkouts_at_once_each_get_their_commit(repo, blobs, get):
    commits = [commit(repo, {"n": text}) for text in "0123"]
    with ThreadPoolExecutor(4) as pool:
        found = [texts(blobs, each.snapshot.bundle)["n"] for each in pool.map(partial(get, repo), commits)]
    assert found == list("0123")


def test_a_executor_blames_an_unknown_ref_and_declines_an_absent_repository(repo, builder):
    def perform(url, ref):
        work = CheckoutWork(source=GitSource(url=str(url), ref=ref))
        return builder.executor.perform(work, cached=builder.keys.get, stopped=lambda: False)

    head = commit(repo, {"a": ""})
    assert perform(repo, "main").snapshot.commit == head
    assert isinstance(perform(repo, "nope"), BuildFailed)
    assert isinstance(perform(repo / "absent", "main"), Declined)


def test_a_folder_is_located_in_its_repository(repo, tmp_path):
    commit(repo, {"a/b/c": ""})
    assert (locate(repo), locate(repo / "a/b")) == ((repo, "."), (repo, "a/b"))
    with pytest.raises(InputError, match="not in a git checkout"):
        locate(write(tmp_path / "plain", {"a": ""}))
