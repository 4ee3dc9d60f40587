import errno
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from testrack.agent.direct import program as programs
from testrack.agent.errors import TransferError
from testrack.agent.health.recovery import sweep
from testrack.agent.transport import Launch, Upload
from testrack.agent.virtual.offer import direct_devices
from testrack.core.errors import InputError
from tests.agent.virtual.probing import ended, eventually

RUN_A_PROGRAM = """
import sys
from pathlib import Path
from testrack.agent.virtual.offer import direct_devices
from tests.agent.virtual.test_direct import launch

with direct_devices({"swiftshader": 1}, Path(sys.argv[1])) as links:
    with links["swiftshader-1"].start(launch("sh", "-c", sys.argv[2])) as running:
        print(running.read(60).decode(), flush=True)
        sys.stdin.read()
"""


def launch(*argv):
    return Launch(argv=argv, folder="/", env={}, unset=(), first_libraries=(), last_libraries=())


def test_after_kill_9_no_process_of_a_test_is_left_and_no_port_was_open(tmp_path):
    script = "trap '' HUP TERM; setsid sleep 300 & env -i sleep 300 & echo started; sleep 300"
    argv = [sys.executable, "-c", RUN_A_PROGRAM, tmp_path, script]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"started\n"
        ours = psutil.Process(run.pid)
        eventually(lambda: [each.name() for each in ours.children(recursive=True)].count("sleep") == 3)
        parts = ours.children(recursive=True)
        assert not [connection for each in (ours, *parts) for connection in each.net_connections("all")]
        run.kill()
    eventually(lambda: ended(parts))


def test_a_process_id_that_a_sandbox_left_on_the_disk_kills_nothing_on_the_host(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        (left := tmp_path / "virtual/swiftshader-1/testrack/run/old").mkdir(parents=True)
        (left / "pgid").write_text(str(bystander.pid))
        with direct_devices({"swiftshader": 1}, tmp_path) as links:
            sweep(links["swiftshader-1"])
    assert bystander.returncode == 0


def test_devices_share_neither_a_disk_nor_temporary_files(tmp_path):
    with direct_devices({"swiftshader": 2}, tmp_path) as links:
        folders = [link.run('ls -d "$TMPDIR" "$TESTRACK_TMP"').text.split() for link in links.values()]
    assert len({*folders[0], *folders[1]}) == 4


def test_a_program_that_is_still_open_for_writing_starts_once_it_is_closed(direct, tmp_path, monkeypatch):
    program = tmp_path / "program"
    with program.open("wb", buffering=0) as file:
        file.write(Path("/bin/true").read_bytes())
        program.chmod(0o755)
        monkeypatch.setattr(programs, "time", SimpleNamespace(sleep=lambda _: file.close()))
        with direct.start(launch(str(program))) as running:
            assert running.pid


def test_a_push_that_fills_the_disk_gives_the_room_back(direct, tmp_path):
    def content():
        yield b"a part"
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(TransferError, match="No space left"):
        direct.push([Upload(str(tmp_path / "model"), content)])
    assert not list(tmp_path.iterdir())


def test_a_home_that_is_mounted_noexec_is_refused_before_a_test_is_blamed(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_NOEXEC))
    with pytest.raises(InputError, match="noexec"), direct_devices({"swiftshader": 1}, tmp_path):
        pass
