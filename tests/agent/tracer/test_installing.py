import os
import shutil
import threading
from dataclasses import replace

import pytest

from testrack.agent.tracer.building import TracerError, built_for_host, cached_folder
from testrack.agent.tracer.installing import install
from testrack.core.devices import Facts
from tests.agent.tracer.stage import HOST


class Counting:
    def __init__(self, link):
        self.link, self.root, self.calls = link, link.root, []

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self.link, name)


def test_a_device_that_has_the_tracer_costs_one_call_and_a_spoiled_copy_is_replaced(transport):
    kit = install(transport, HOST)
    assert install(counting := Counting(transport), HOST) == kit
    assert counting.calls == ["run"]
    transport.run(f"rm {transport.root}/tracer/witness.so; echo >{transport.root}/tracer/witness.so")
    assert install(counting, HOST) == kit
    assert "push" in counting.calls


def test_a_folder_with_a_space_in_its_path_is_no_obstacle(run_traced, direct, tmp_path):
    link = replace(direct, disk=tmp_path / "my disk")
    played = run_traced("sh", "-c", "./scenes 'dispatch:a submit'", link=link)
    assert (played.output, played.trace.unobserved, played.trace.dispatches) == (b"", "", 1)


def test_the_devices_own_variables_are_kept(run_traced, direct):
    link = replace(
        direct, environment=direct.environment | {"XDG_CONFIG_DIRS": "/own", "LD_PRELOAD": "libm.so.6"}
    )
    output = run_traced("sh", "-c", "echo ${XDG_CONFIG_DIRS%%:*} ${LD_PRELOAD%%:*}", link=link).output
    assert output == b"/own libm.so.6\n"


def test_a_device_that_cannot_load_it_says_why(direct, tmp_path, monkeypatch):
    with pytest.raises(TracerError, match="attach the device to a linux-mips host"):
        install(direct, Facts(platform="linux-mips", abis=()))
    shutil.copytree(built_for_host(), newer := tmp_path / "newer")
    (newer / "tracer.so").write_bytes((newer / "tracer.so").read_bytes().replace(b"GLIBC_2.", b"GLIBC_9."))
    monkeypatch.setattr("testrack.agent.tracer.installing.built_for_host", lambda: newer)
    with pytest.raises(TracerError, match=r"cannot load the tracer .*GLIBC_9"):
        install(replace(direct, disk=tmp_path), HOST)


def test_a_host_without_a_working_compiler_is_told_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TracerError, match=r"no C or C\+\+ compiler on PATH; install gcc or clang"):
        built_for_host()
    (tmp_path / "cc").write_text("#!/bin/sh\necho 'fatal error: errno.h: No such file'; exit 1")
    (tmp_path / "cc").chmod(0o755)
    with pytest.raises(TracerError, match=r'cc failed, and said "fatal error: errno\.h'):
        built_for_host()


def test_commands_that_start_together_fill_the_cache_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    fills, found, together = [], [], threading.Barrier(3)

    def fill(folder):
        fills.append(folder)
        (folder / "file").touch()

    def ask():
        together.wait()
        found.append(os.listdir(cached_folder("key", fill)))  # noqa: PTH208

    threads = [threading.Thread(target=ask) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(fills), found) == (1, [["file"]] * 3)
