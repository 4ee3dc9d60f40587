import os
import subprocess
import sys
from pathlib import Path

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.deploy import cache
from testrack.agent.deploy.transfer import SHARED_FROM_BYTES, DeployError, deploy
from testrack.agent.errors import DisconnectedError
from testrack.agent.programs import locate
from testrack.core.errors import StoppedError
from testrack.core.processes import tethered
from testrack.core.stopping import stopping_when
from testrack.core.storage.blobs import BlobStore, LostBlobError
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.work import Payload
from tests.agent.adb.counting import counting
from tests.agent.adb.shortening import CONTENT, shortening
from tests.core.damage import emptied, rotted

MIB = 1 << 20
FILES = {"bin/run": b"echo ran", "shaders/a.spv": b"aaaa", "shaders/b.spv": b"bbbbbb"}
LARGE = b"m" * SHARED_FROM_BYTES

SERVE_RACK = """
import sys
from pathlib import Path
from testrack.agent.virtual.rack import virtual_devices
with virtual_devices({"swiftshader": 1}, Path(sys.argv[1])) as rack:
    print(rack.adb_port, rack.devices[0].serial, flush=True)
    input()
"""


class Site:
    """Deploys contents by path, those in `bin/` as programs, and looks at the result on the device's disk."""

    def __init__(self, link, blobs, disk=None):
        self.link, self.blobs, self.disk = link, blobs, disk

    def deploy(self, contents, *, workdir="job", paths=(".",), limit_bytes=1 << 30, tidy=True):
        files = {
            path: File(sha256=self.blobs.put([data]), size=len(data), executable=path.startswith("bin/"))
            for path, data in contents.items()
        }
        payload = Payload(workdir=workdir, bundle=self.blobs.put_bundle(Bundle(files=files)), paths=paths)
        self.last = deploy(self.link, payload, self.blobs, limit_bytes=limit_bytes, tidy=tidy)
        return self.last.bytes_pushed

    def run(self, script):
        done = self.link.run(f"cd {self.last.folder} && {script}")
        assert done.status == 0, done
        return done.stdout

    @property
    def folder(self):
        return self._on_disk(self.last.folder)

    def _on_disk(self, path):
        return self.disk / Path(path).relative_to("/data/local/tmp")

    def _read(self, path):
        return (self._on_disk(path.readlink()) if path.is_symlink() else path).read_bytes()

    def contents(self):
        files = (path for path in self.folder.rglob("*") if not path.is_dir())
        return {str(path.relative_to(self.folder)): self._read(path) for path in files}


@pytest.fixture
def site(swiftshader, tmp_path):
    device = swiftshader.devices[0]
    link = Link(swiftshader.adb_port, device.serial)
    link.run(f"rm -rf {link.root}/cache")
    return Site(link, BlobStore(tmp_path), device.disk)


def test_only_changes_travel(site):
    assert site.deploy(FILES) == 18
    assert site.run("bin/run") == b"ran\n"
    assert site.deploy(FILES) == 0
    changed = FILES | {"shaders/a.spv": b"AAAA"}
    assert site.deploy(changed) == 4
    assert site.contents() == changed


def test_an_unchanged_deploy_takes_two_round_trips_from_a_new_link(site):
    site.deploy(FILES | {"model": LARGE})
    with counting(site.link.port) as relay:
        site.link = Link(relay.port, site.link.serial)
        assert site.deploy(FILES | {"model": LARGE}) == 0
        assert relay.round_trips == 2


def test_only_the_blobs_that_travel_are_needed(site):
    site.deploy(FILES | {"model": LARGE})
    files = site.last.bundle.files
    for path in ("model", "bin/run"):
        site.blobs.path(files[path].sha256).unlink()
    site.run("rm model shaders/a.spv")
    payload = Payload(workdir="job", bundle=site.blobs.put_bundle(site.last.bundle), paths=(".",))
    assert deploy(site.link, payload, site.blobs, limit_bytes=1 << 30).bytes_pushed == 4


@pytest.mark.parametrize(
    ("damage", "repushed"),
    [
        ("printf xxxx >shaders/a.spv", 4),
        ("truncate -s 2 shaders/a.spv", 4),
        ("cp -p shaders/a.spv old; echo >>shaders/a.spv; touch -r old shaders/a.spv", 4),
        ("cp -p shaders/a.spv old; printf xxxx >shaders/a.spv; touch -r old shaders/a.spv", 4),
        ("chmod -x bin/run", 8),
        ("chmod -w shaders/a.spv", 4),
        ("chmod 0 shaders/a.spv", 4),
        ("rm shaders/a.spv; mkdir -p shaders/a.spv/deep", 4),
        ("rm shaders/a.spv; ln -s nowhere shaders/a.spv", 4),
        ("mv shaders moved; ln -s moved shaders", 10),
        ("rm -r shaders; echo >shaders", 10),
        ("mkdir -p out/deep; echo >out/deep/report; chmod 0 out/deep out shaders", 0),
        ("echo '{' >../manifest", 18),
        ("rm -r $PWD", 18),
        ("rm -r $PWD; echo >$PWD", 18),
    ],
)
def test_damage_is_repaired(site, damage, repushed):
    site.deploy(FILES)
    site.run(damage)
    assert site.deploy(FILES) == repushed
    assert site.contents() == FILES


@pytest.mark.parametrize(
    "damage",
    [
        "printf xxxx >shaders/a.spv; rm bin/run",
        "chmod 0 shaders/a.spv shaders",
        "rm shaders/a.spv; mkdir -p shaders/a.spv/deep",
        "rm -r shaders; ln -s out shaders",
        "rm model; echo >model",
        "touch -r model ../old; printf x | dd of=model conv=notrunc; touch -r ../old model",
        "shared=$(readlink model); rm $shared; mkdir $shared",
    ],
)
def test_an_untidy_deploy_puts_back_the_pushed_files_and_leaves_the_rest(site, damage):
    pushed = FILES | {"model": LARGE}
    site.deploy(pushed)
    site.run(f"mkdir out; printf 1 >out/a.spv; printf 2 >bin/log; {damage}")
    site.deploy(pushed, tidy=False)
    assert site.contents() == pushed | {"out/a.spv": b"1", "bin/log": b"2"}
    with counting(site.link.port) as relay:
        site.link = Link(relay.port, site.link.serial)
        assert site.link.root  # A link asks for it once.
        relay.round_trips = 0
        assert site.deploy(pushed, tidy=False) == 0
        assert relay.round_trips == 1


def test_a_shared_file_that_one_workdir_repairs_serves_the_others_again(site):
    def use(workdir):
        return site.deploy({"model": LARGE}, workdir=workdir)

    assert [use(workdir) for workdir in "ab"] == [len(LARGE), 0]
    site.run("touch -r model ../old; printf x | dd of=model conv=notrunc; touch -r ../old model")
    assert [use(workdir) for workdir in "abab"] == [len(LARGE), 0, 0, 0]
    assert site.contents() == {"model": LARGE}


def test_a_file_that_arrives_short_is_pushed_again(site):
    with shortening(site.link.port, times=2) as port:
        site.link = Link(port, site.link.serial)
        site.deploy(FILES | {"input": CONTENT})
        assert site.contents() == FILES | {"input": CONTENT}
        assert site.deploy(FILES | {"input": CONTENT}) == 0


def test_a_device_on_which_files_stay_short_is_at_fault(site):
    site.deploy({"output": CONTENT})
    with shortening(site.link.port, times=99) as port:
        site.link = Link(port, site.link.serial)
        with pytest.raises(DisconnectedError, match="only 10 of the 5000 bytes"):
            list(site.link.pull(f"{site.last.folder}/output", MIB))
        with pytest.raises(DeployError, match="input: it arrived short 3 times"):
            site.deploy({"input": CONTENT})


@pytest.mark.parametrize("damage", [emptied, rotted])
def test_a_damaged_blob_does_not_reach_the_device_and_is_no_fault_of_its(site, damage):
    site.deploy(FILES)
    site.run("rm bin/run shaders/a.spv")
    for name in ("bin/run", "shaders/a.spv"):
        damage(site.blobs.path(site.last.bundle.files[name].sha256))
    payload = Payload(workdir="job", bundle=site.blobs.put_bundle(site.last.bundle), paths=(".",))
    with pytest.raises(LostBlobError, match=r"copy of (bin/run|shaders/a\.spv) is damaged"):
        deploy(site.link, payload, site.blobs, limit_bytes=1 << 30)
    assert site.deploy(FILES) == 12
    assert site.contents() == FILES


def test_nothing_from_before_a_boot_is_trusted(site, monkeypatch):
    site.deploy(FILES | {"model": LARGE})
    monkeypatch.setattr(cache, "_SURVEY", cache._SURVEY.replace("random/boot_id", "random/uuid"))
    assert site.deploy(FILES | {"model": LARGE}) == 18 + len(LARGE)


def test_a_stop_ends_a_push(site):
    site.deploy(FILES)
    site.run("rm bin/run")
    payload = Payload(workdir="job", bundle=site.blobs.put_bundle(site.last.bundle), paths=(".",))
    with stopping_when(lambda: True), pytest.raises(StoppedError):
        deploy(site.link, payload, site.blobs, limit_bytes=1 << 30)
    assert site.deploy(FILES) == len(FILES["bin/run"])


def test_other_suites_files_stay_only_while_they_are_current(site):
    site.deploy(FILES, paths=("shaders",))
    assert set(site.last.bundle.files) == set(site.contents()) == {"shaders/a.spv", "shaders/b.spv"}
    assert site.deploy(FILES, paths=("bin",)) == 8
    assert site.deploy(FILES, paths=("shaders",)) == 0
    assert site.deploy({"bin/run": FILES["bin/run"], "shaders/a.spv": b"new"}, paths=("bin",)) == 0
    assert site.contents() == {"bin/run": FILES["bin/run"]}


def test_a_file_and_a_folder_can_replace_each_other(site):
    for contents in ({"x/y/z": b"1"}, {"x": b"2"}, {"x/y": b"3"}, {}):
        site.deploy(contents)
        assert site.contents() == contents


def test_odd_names_arrive_intact_and_leave_again(site):
    names = ["a b", "it's", '"q"', "$HOME`id`", "two\nlines\n", "ünï/猫", "-rf", "*", "a\\n,1", " /\n/ "]
    contents = {name: name.encode() for name in names}
    workdir = "../$(id) 猫\n" * 40
    site.deploy(contents, workdir=workdir)
    assert site.contents() == contents
    assert site.deploy(contents, workdir=workdir) == 0
    del contents["*"], contents["-rf"], contents["two\nlines\n"]
    site.deploy(contents, workdir=workdir)
    assert site.contents() == contents


def test_thousands_of_stale_files_are_removed(site):
    site.deploy(FILES)
    for index in range(2000):
        (site.folder / f"{'left-over-' * 9}{index}").touch()
    site.deploy(FILES)
    assert site.contents() == FILES


def test_large_data_is_shared_between_workdirs_but_code_is_not(site):
    library = b"\x7fELF" + LARGE
    contents = {"data/a model's $": LARGE, "bin/tool": LARGE, "lib/plugin": library}
    site.deploy(contents, workdir="one")
    assert site.deploy(contents, workdir="two") == len(LARGE) + len(library)
    assert [path for path in contents if (site.folder / path).is_symlink()] == ["data/a model's $"]

    site.run("echo | tee -a data/*")
    assert site.deploy(contents, workdir="one") == len(LARGE)
    assert site.run("cat data/*") == LARGE


def test_the_least_recently_used_workdir_is_evicted_past_the_limit(site):
    def use(workdir):
        return site.deploy({"file": bytes(MIB)}, workdir=workdir, limit_bytes=5 * MIB // 2)

    assert [use(workdir) for workdir in "abacab"] == [MIB, MIB, 0, MIB, 0, MIB]


def test_a_workdir_whose_shared_file_was_evicted_gets_it_again(site):
    def use(workdir):
        return site.deploy({"model": workdir.encode() + LARGE}, workdir=workdir, limit_bytes=len(LARGE) + MIB)

    assert [use(workdir) for workdir in "aba"] == [len(LARGE) + 1] * 3
    assert site.run("head -c 2 model") == b"am"


def test_files_past_the_limit_are_refused(site):
    with pytest.raises(DeployError, match="raise storage_limit"):
        site.deploy(FILES, limit_bytes=17)


def test_a_full_disk_evicts_the_cache_and_then_gives_up(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    small_disk = [locate.program("bwrap"), "--dev-bind", "/", "/", "--size", str(3 * MIB), "--tmpfs", home]
    argv = [*small_disk, sys.executable, "-c", SERVE_RACK, home]
    with tethered(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rack:
        port, serial = rack.stdout.readline().decode().split()
        site = Site(Link(int(port), serial), BlobStore(tmp_path / "blobs"))
        for workdir in ("old", "new"):
            data = os.urandom(2 * MIB)
            site.deploy({"file": data}, workdir=workdir)
            assert site.run("cat file") == data
        with pytest.raises(DeployError, match="No space left"):
            site.deploy({"file": bytes(7 * MIB // 2)}, workdir="new")
        assert site.run("ls") == b""
