import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from testrack.agent.programs import downloading, drivers, folders, locate
from testrack.agent.programs.catalog import CATALOG, FOR_THE_SANDBOX
from testrack.agent.programs.providing import conclude, missing, provide, set_up, wanting
from testrack.core.errors import ToolError


def output_of(name):
    return subprocess.check_output([locate.program(name), "two words"], text=True).strip()


def test_a_missing_program_says_how_to_get_it(debian):
    with pytest.raises(ToolError, match="adbd is missing; run `testrack setup`"):
        locate.program("adbd")


def test_what_debian_gives_runs_with_its_libraries(debian):
    set_up(debian.say)
    assert output_of("adbd").startswith(f"debian: two words {locate.library_folders()[0]}")
    assert drivers.driver("lavapipe").library == locate.library_folders()[0] / "lvp.so"
    assert drivers.driver("swiftshader").library == folders.root() / "usr/lib/chromium/swiftshader.so"
    assert sorted(os.listdir(locate.cache())) == ["bin", "icd.d", "layer.d", "lock", "root"]  # noqa: PTH208


def test_commands_at_once_or_again_fetch_only_what_they_name_and_only_once(debian):
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: provide("mksh", "radv", say=debian.say), range(3)))
    provide("mksh", say=debian.say)
    assert [line for line in debian.said if "Fetching" in line] == ["Fetching mksh from Debian"]
    assert missing("mksh", "toybox") == ["toybox"]


def test_lost_backports_cost_only_adbd_and_only_setup_asks_again(debian):
    debian.break_apt("E: bookworm-backports has no Release file", "adbd")
    set_up(debian.say)
    conclude(debian.say)
    assert wanting() == ["adbd"]
    calls = debian.apt_calls()
    with pytest.raises(ToolError, match=r"(?s)adbd is missing for .*no Release file.*--from"):
        provide(*FOR_THE_SANDBOX, say=debian.say)
    assert debian.apt_calls() == calls
    debian.mend_apt()
    set_up(debian.say)
    assert wanting() == []


def test_a_run_asks_apt_again_after_a_day(debian):
    debian.break_apt("E: Failed to fetch")
    with pytest.raises(ToolError, match="Failed to fetch"):
        provide("mksh", say=debian.say)
    debian.mend_apt()
    os.utime(locate.cache() / "failures/mksh", (0, 0))
    provide("mksh", say=debian.say)
    assert not missing("mksh")


def test_debian_falls_back_on_conda_forge_and_names_both_failures(debian, channel):
    debian.break_apt("E: Failed to fetch")
    debian.use_channel(f"{channel}nowhere/")
    with pytest.raises(ToolError, match=r"(?s)Failed to fetch.*conda-forge client said.*--from FILE"):
        provide("redis-server", say=debian.say)
    with pytest.raises(ToolError, match="redis-server is missing: "):
        conclude(debian.say)
    debian.use_channel(channel)
    calls = debian.apt_calls()
    provide("redis-server", say=debian.say)
    assert (output_of("redis-server"), debian.apt_calls()) == ("conda: two words", calls)


def test_another_system_gets_a_driver_and_a_bare_loader_in_a_cache_that_can_move(host):
    provide("vulkaninfo", "lavapipe", say=host.say)
    assert not [
        file for file in locate.cache().glob("conda/*/share/**/*.json") if "cache" in file.read_text()
    ]
    (host.folder / "it's a cache").rename(host.folder / "moved")
    host.become("other", "moved")
    (host.path / "link").symlink_to(locate.program("vulkaninfo"))
    assert subprocess.check_output(["link", "two words"], text=True) == "conda: two words \n"
    driver = drivers.driver("lavapipe")
    assert driver.library == folders.prefixes() / "lavapipe/lib/lvp.so"
    assert os.listdir(drivers.direct_environment(driver)["LD_LIBRARY_PATH"]) == ["libloader.so.1"]  # noqa: PTH208
    assert folders.loader() in locate.library_folders()


def test_the_hosts_own_loader_is_not_hidden(host, library, monkeypatch):
    folders.loader().mkdir(parents=True)
    (folders.loader() / "libm.so.6").write_bytes(library)
    monkeypatch.setattr("testrack.agent.programs.linking.LOADER", "libm.so.6")
    assert folders.loader() not in locate.library_folders()


@pytest.mark.parametrize(("names", "way_out"), [(FOR_THE_SANDBOX, "--export"), (["swiftshader"], "Chrome")])
def test_what_only_debian_has_is_refused_elsewhere_at_once_with_another_way(host, names, way_out):
    with pytest.raises(ToolError, match=way_out) as refusal:
        provide(*names, say=host.say)
    assert "`testrack setup`" not in str(refusal.value)
    assert not host.said
    assert not locate.cache().exists()


def test_a_released_cache_works_as_it_is_and_setup_mends_it_after_a_move(debian):
    set_up(debian.say)
    folders.launcher("mksh").write_text(f'#!/bin/sh\nexec "{locate.binary("mksh")}" "$@"\n')
    calls = debian.apt_calls()
    assert wanting() == []
    (debian.folder / "it's a cache").rename(debian.folder / "moved")
    debian.become("debian", "moved")
    assert wanting() == ["mksh"]
    set_up(debian.say)
    assert output_of("mksh").startswith("debian")
    assert debian.apt_calls() == calls


def test_setup_fetches_again_what_was_deleted(debian):
    set_up(debian.say)
    locate.binary("toybox").unlink()
    drivers.driver("lavapipe").library.unlink()
    assert wanting() == ["toybox", "lavapipe"]
    set_up(debian.say)
    assert not missing(*CATALOG)
    assert output_of("toybox").startswith("debian")


def test_a_cache_that_cannot_be_written_names_the_variable(host):
    (host.folder / "it's a cache").touch()
    with pytest.raises(ToolError, match="XDG_CACHE_HOME"):
        provide("redis-server", say=host.say)


def test_a_slow_tool_shows_progress_and_then_meets_its_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(downloading, "_PROGRESS_S", 0.01)
    (tmp_path / "part").write_bytes(bytes(2 * 10**6))
    said = []

    def say(text):
        said.append(text)
        monkeypatch.setattr(downloading, "_TIMEOUT_S", 0)

    with pytest.raises(ToolError, match="apt did not finish"):
        downloading.Downloads(tmp_path, say).run("apt", ["sleep", "600"])
    assert said[0].startswith("  2 MB after")
