"""A host that has nothing. The mirrors are out of a test's reach, so small ones stand in for them."""

import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rattler

from testrack.agent.programs import drivers, linking, obstacles, validation
from testrack.agent.programs.catalog import CATALOG, PROGRAMS, VALIDATION

APT_GET = """#!/bin/sh
mirror=${0%/*}
echo "$*" >>"$mirror/asked"
for last; do :; done
case "$*" in
    indextargets*) echo "stable http://mirror.test/" ;;
    *update*) [ ! -e "$mirror/trouble" ] || { cat "$mirror/trouble" >&2; exit 100; } ;;
    *) [ ! -e "$mirror/no-$last" ] || exit 100; cp "$mirror/all.deb" . ;;
esac
"""
LAYER_MANIFEST = json.dumps({"layer": {"library_path": validation.LIBRARY}})
CONTROL = "Package: all\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: all\n"
PLACEHOLDER = "/opt/where-the-package-was-built"


def script(origin):
    return f'#!/bin/sh\necho "{origin}: $1 $LD_LIBRARY_PATH"\n'


def manifest(library):
    return json.dumps({"ICD": {"library_path": library, "api_version": "1.1.0"}})


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Host:
    def __init__(self, folder, monkeypatch):
        self.folder, self.path, self._patch = folder, folder / "path", monkeypatch
        self.said = []
        self.say = self.said.append
        self.path.mkdir()
        for name in ("cat", "cp", "dpkg-deb", "rm", "tar"):
            if found := shutil.which(name):
                (self.path / name).symlink_to(found)
        write(self.path / "apt-get", APT_GET)
        monkeypatch.setenv("PATH", str(self.path))
        monkeypatch.setattr(drivers, "MANIFEST_FOLDERS", ["usr/share/vulkan/icd.d", "usr/lib/chromium"])
        monkeypatch.setattr(drivers, "SYSTEM", folder / "system")
        monkeypatch.setattr(linking, "LOADER", "libloader.so.1")
        for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "TESTRACK_SWIFTSHADER", "LD_LIBRARY_PATH"):
            monkeypatch.delenv(name, raising=False)
        self.become("other", "it's a cache")

    def become(self, system, cache):
        self._patch.setattr(obstacles, "system", lambda: {
            "ID": system, "PRETTY_NAME": system.title(), "VERSION_CODENAME": "bookworm"
        })  # fmt: skip
        self._patch.setenv("XDG_CACHE_HOME", str(self.folder / cache))

    def use_channel(self, url):
        forge = rattler.Channel("conda-forge").base_url
        write(self.folder / "config/rattler/config.toml", f'[mirrors]\n"{forge}" = ["{url}"]\n')
        self._patch.setenv("XDG_CONFIG_HOME", str(self.folder / "config"))

    def break_apt(self, words, *names):
        (self.path / "trouble").write_text(words)
        for name in names or CATALOG:
            (self.path / f"no-{CATALOG[name].debian}").touch()

    def mend_apt(self):
        for file in (self.path / "trouble", *self.path.glob("no-*")):
            file.unlink()

    def apt_calls(self):
        return (self.path / "asked").read_text().count("\n")


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The bytes of a shared library that needs nothing."""
    file = tmp_path_factory.mktemp("library") / "empty.so"
    subprocess.run(["g++", "-shared", "-nostdlib", "-x", "c", "/dev/null", "-o", file], check=True)
    return file.read_bytes()


@pytest.fixture(scope="session")
def deb(tmp_path_factory, library):
    """One package with everything in it."""
    if not shutil.which("dpkg-deb"):
        pytest.skip("this host has no dpkg-deb")
    package = tmp_path_factory.mktemp("package")
    write(package / "DEBIAN/control", CONTROL)
    for name in PROGRAMS:
        write(package / "usr/bin" / name, script("debian"))
    write(package / "usr/share/vulkan/icd.d/lvp_icd.json", manifest("lvp.so"))
    write(package / "usr/lib/chromium/vk_swiftshader_icd.json", manifest("./swiftshader.so"))
    write(package / "usr/lib/chromium/swiftshader.so", "SwiftShader Device")
    libraries = package / f"usr/lib/{platform.machine()}-linux-gnu"
    write(libraries / "lvp.so", "")
    write(libraries / validation.LIBRARY, "")
    write(package / "usr" / validation.MANIFESTS / validation.MANIFEST, LAYER_MANIFEST)
    (libraries / "libloader.so.1").write_bytes(library)
    subprocess.run(["dpkg-deb", "--nocheck", "-b", package, package.with_suffix(".deb")], check=True)
    return package.with_suffix(".deb")


def conda_package(folder, name, files):
    index = {"name": name, "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    paths = [
        {"_path": path, "path_type": "hardlink"}
        | ({"prefix_placeholder": PLACEHOLDER, "file_mode": "text"} if path.endswith(".json") else {})
        for path in files
    ]
    about = {"info/index.json": index, "info/paths.json": {"paths": paths, "paths_version": 1}}
    archive = folder / f"{name}-1-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as package:
        for path, content in (files | {path: json.dumps(each) for path, each in about.items()}).items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(data), 0o755
            package.addfile(member, io.BytesIO(data))
    return {archive.name: index | {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def channel(tmp_path_factory, library):
    """The URL of a conda channel."""
    folder = tmp_path_factory.mktemp("channel")
    files = {name: {f"bin/{name}": script("conda")} for name in PROGRAMS}
    files["vulkaninfo"] |= dict.fromkeys(
        ("lib/libvulkan.so.1", "lib/libloader.so.1", "lib/libstdc++.so.6"), library
    )
    files["lavapipe"] = {
        "lib/lvp.so": "",
        "share/vulkan/icd.d/lvp_icd.json": manifest(f"{PLACEHOLDER}/lib/lvp.so"),
    }
    files[VALIDATION] = {
        f"lib/{validation.LIBRARY}": "",
        f"{validation.MANIFESTS}/{validation.MANIFEST}": LAYER_MANIFEST,
    }
    (folder / "noarch").mkdir()
    packages = {}
    for name, each in CATALOG.items():
        if each.conda:
            packages |= conda_package(folder / "noarch", each.conda.partition("<")[0], files[name])
    write(folder / "noarch/repodata.json", json.dumps({"packages": packages}))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def host(tmp_path, monkeypatch, channel):
    """It is not Debian."""
    made = Host(tmp_path, monkeypatch)
    made.use_channel(channel)
    return made


@pytest.fixture
def debian(deb, host):
    (host.path / "all.deb").symlink_to(deb)
    host.become("debian", "it's a cache")
    return host
