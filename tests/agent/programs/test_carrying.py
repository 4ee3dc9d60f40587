import json
import platform
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from testrack.agent.programs import carrying, drivers, folders, linking, locate, providing, publishing
from testrack.core.errors import InputError, ToolError

LABEL = {"format": 1, "architecture": platform.machine(), "system": "Debian 99"}


def archive(host, members, **label):
    file = host.folder / "programs.zip"
    with zipfile.ZipFile(file, "w") as made:
        made.writestr("testrack.json", json.dumps(LABEL | label))
        for name, content in members.items():
            made.writestr(name, content)
    return file


def needing(library):
    """A real program that wants `library` in place of the C library, whose name is as long."""
    return Path("/bin/sh").read_bytes().replace(b"libc.so.6", library)


def test_an_export_from_debian_serves_another_system_with_no_network(debian, channel):
    file = debian.folder / "all of it.zip"
    carrying.export(file, debian.say)
    shutil.rmtree(locate.cache())
    debian.become("other", "elsewhere")
    debian.use_channel(f"{channel}nowhere/")
    carrying.take(file, debian.say)
    assert providing.wanting() == []
    for name, origin in {"redis-server": "conda", "adbd": "debian", "adb": "debian"}.items():
        assert subprocess.check_output([locate.program(name)], text=True).startswith(origin)
    assert drivers.driver("swiftshader").library.is_relative_to(debian.folder / "elsewhere")
    assert drivers.direct_environment(drivers.driver("lavapipe")) == {
        "LD_LIBRARY_PATH": str(folders.loader())
    }


def test_only_the_libraries_that_the_host_lacks_are_taken(host, library):
    members = {"bin/mksh": "#!/bin/sh\n", "lib/librare.so.1": library, "lib/libm.so.6": library}
    carrying.take(archive(host, {f"system/mksh/{name}": each for name, each in members.items()}), host.say)
    assert linking.find("librare.so.1", locate.library_folders()).is_relative_to(locate.cache())
    assert not linking.find("libm.so.6", locate.library_folders()).is_relative_to(locate.cache())


def test_a_program_that_this_host_cannot_load_is_left_out_with_the_reason(host):
    members = {
        "system/mksh/bin/mksh": needing(b"libX.so.6"),
        "system/toybox/bin/toybox": needing(b"libc.so.6"),
    }
    carrying.take(archive(host, members), host.say)
    assert providing.missing("mksh", "toybox") == ["mksh"]
    with pytest.raises(ToolError, match=r"libX\.so\.6.*Debian 99"):
        providing.provide("mksh", say=host.say)


def test_a_build_that_cannot_be_loaded_replaces_none_that_can(debian):
    providing.provide("mksh", say=debian.say)
    publishing.from_root("adb")
    members = {f"system/{name}/bin/{name}": needing(b"libX.so.6") for name in ("adb", "adbd")}
    carrying.take(archive(debian, members), debian.say)
    assert subprocess.check_output([locate.program("adb")], text=True).startswith("debian")


@pytest.mark.parametrize(
    ("stray", "label", "damage", "words"),
    [
        ("../../../escaped", {}, bytes, "which no export does"),
        ("/tmp/escaped", {}, bytes, "which no export does"),
        ("system/mksh/lib/..", {}, bytes, "which no export does"),
        (None, {"architecture": "riscv64"}, bytes, "is for riscv64"),
        (None, {"format": 2}, bytes, "another version"),
        (None, {"format": "one"}, bytes, "is damaged"),
        (None, {}, lambda data: data[:-30], "is damaged"),
        (None, {}, lambda data: data.replace(b"last", b"lost"), "is damaged"),
        (None, {}, lambda data: b"", "is damaged"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(host, stray, label, damage, words):
    members = {"system/mksh/bin/mksh": "#!/bin/sh\n", stray or "system/toybox/bin/toybox": "last"}
    file = archive(host, members, **label)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=words):
        carrying.take(file, host.say)
    assert [path.name for path in locate.cache().iterdir()] == ["lock"]
    assert not list(host.folder.rglob("escaped"))


def test_a_wrong_path_is_named_before_anything_is_fetched(host):
    for action in (carrying.export, carrying.take):
        with pytest.raises(InputError, match=r"absent/programs\.zip"):
            action(host.folder / "absent/programs.zip", host.say)
    assert not host.said
