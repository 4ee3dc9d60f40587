"""Builds on a builder that runs out of disk or memory."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from testrack.builder import strain
from testrack.builder.errors import BUILDER_FAILED
from testrack.core.wire.events import BuildFailed
from tests.builder.projects import ProjectBuilder

FILL = "head -c 20M /dev/zero > big"
CASES = {
    "a step fails": FILL,
    "a step cleans up and fails": f"{FILL}; sleep 0.5; rm big; exit 1",
    "a script goes on": f"{FILL}; echo whole > out; sleep 0.5; rm big",
    "the outputs cannot be stored": "head -c 5M /dev/zero > out",
    "the source is at fault": "exit 1",
    "there is room again": "echo whole > out",
}


def build_each(disk):
    builder = ProjectBuilder(disk)
    results = {case: builder.sh(command) for case, command in CASES.items()}
    return {case: getattr(result, "reason", result.kind) for case, result in results.items()}


def test_a_full_disk_is_the_builders_fault_and_is_given_room_again(tmp_path):
    mount = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@" "$0"'
    argv = ["unshare", "-rm", "sh", "-c", mount, tmp_path, sys.executable, "-m", __name__]
    root = Path(__file__).parents[2]
    endings = json.loads(
        subprocess.run(argv, cwd=root, check=True, stdout=subprocess.PIPE, timeout=120).stdout
    )
    assert endings.pop("the source is at fault") == "build_failed"
    assert endings.pop("there is room again") == "built"
    for case, reason in endings.items():
        assert reason.startswith(f"{BUILDER_FAILED}: its disk is full at {tmp_path}"), case
        assert "\n" not in reason


@pytest.mark.parametrize("command", ["kill -KILL $$", "sh -c 'kill -KILL $$'; exit $?"])
def test_a_killed_step_is_the_builders_fault_and_its_files_are_not_used_again(builder, tmp_path, command):
    command = f"[ -e {tmp_path}/once ] || {{ touch {tmp_path}/once half; {command}; }}; ls > out"
    assert builder.sh(command).reason.startswith(f"{BUILDER_FAILED}: sh was killed from outside by SIGKILL")
    assert builder.outputs(builder.sh(command)) == {"out": "out\n"}


def test_a_failure_while_the_kernel_kills_for_memory_is_the_builders_fault(builder, tmp_path, monkeypatch):
    counter = tmp_path / "memory.events"
    counter.write_text("oom 9\noom_kill 3\n")
    monkeypatch.setattr(strain, "_oom_counters", lambda: [tmp_path / "absent", counter])
    assert isinstance(builder.sh("exit 2"), BuildFailed)
    reason = builder.sh(f"echo oom_kill 4 > {counter}; exit 2").reason
    assert reason.startswith(f"{BUILDER_FAILED}: it ran out of memory")


if __name__ == "__main__":
    print(json.dumps(build_each(Path(sys.argv[1]))))
