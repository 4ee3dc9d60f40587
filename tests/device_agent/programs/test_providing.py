"""The mirror is out of a test's reach, so a stand-in apt-get hands over one package with everything in it."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from device_agent.programs import drivers, locate
from device_agent.programs.providing import EVERYTHING, PROGRAM_PACKAGES, missing, provide
from jobs.errors import ToolError

APT_GET = """#!/bin/sh
mirror=${0%/*}
case "$*" in
    indextargets*) echo "stable http://mirror.test/" ;;
    *update*) [ ! -e "$mirror/down" ] || { echo "E: Failed to fetch" >&2; exit 100; } ;;
    *) cp "$mirror/all.deb" . ;;
esac
"""
CONTROL = "Package: all\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: all\n"


def install(say):
    provide(*EVERYTHING, say=say)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    package, mirror = tmp_path / "package", tmp_path / "mirror"
    write(package / "DEBIAN/control", CONTROL)
    for name in PROGRAM_PACKAGES:
        write(package / "usr/bin" / name, '#!/bin/sh\necho "$1 $LD_LIBRARY_PATH"\n')
    for stem, library in (("lvp", "/usr/lib/lvp.so"), ("vk_swiftshader", "./swiftshader.so")):
        icd = {"library_path": library, "api_version": "1.1.0"}
        write(package / f"icd/{stem}_icd.json", json.dumps({"ICD": icd}))
    write(package / "usr/lib/lvp.so", "")
    write(package / "icd/swiftshader.so", "")
    write(mirror / "apt-get", APT_GET)
    subprocess.run(["dpkg-deb", "--nocheck", "-b", package, mirror / "all.deb"], check=True)
    monkeypatch.setattr(drivers, "MANIFEST_FOLDERS", ["icd"])
    monkeypatch.setenv("PATH", f"{mirror}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "it's a cache"))
    return mirror


def test_a_missing_program_says_how_to_get_it(mirror):
    with pytest.raises(ToolError, match="adbd is missing; run `testrack setup`"):
        locate.program("adbd")


def test_what_is_unpacked_runs_with_its_libraries(mirror):
    install(print)
    output = subprocess.check_output([locate.program("adbd"), "two words"], text=True)
    assert output.startswith(f"two words {locate.library_folders()[0]}")
    assert drivers.driver("lavapipe").library == locate.unpacked() / "usr/lib/lvp.so"
    assert drivers.driver("swiftshader").library == locate.unpacked() / "icd/swiftshader.so"
    assert not list(locate.cache().rglob("*.deb"))


def test_installs_at_once_or_again_do_the_work_once(mirror):
    said = []
    with ThreadPoolExecutor() as threads:
        list(threads.map(install, [said.append] * 2))
    install(said.append)
    assert len(said) == 1
    assert missing(*EVERYTHING) == []


def test_a_failed_download_shows_apts_words_and_can_be_tried_again(mirror):
    (mirror / "down").touch()
    with pytest.raises(ToolError, match="Failed to fetch"):
        install(print)
    assert "adbd" in missing(*EVERYTHING)
    (mirror / "down").unlink()
    install(print)
    assert missing(*EVERYTHING) == []
