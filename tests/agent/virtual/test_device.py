import json
import socket
from pathlib import Path

import pytest

from testrack.agent.programs import drivers
from testrack.agent.virtual.rack import virtual_devices
from testrack.core.errors import InputError, ToolError
from tests.agent.virtual.probing import shell

GPU_NAMES = "vulkaninfo --summary 2>/dev/null | grep deviceName"

OPEN_SOCKETS = """
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
int main() {
  printf("inet=%d ", socket(AF_INET, SOCK_STREAM, 0) < 0 ? errno : 0);
  printf("vsock=%d", socket(AF_VSOCK, SOCK_STREAM, 0) < 0 ? errno : 0);
}
"""


def test_the_shell_is_mksh_and_the_tools_are_toybox(swiftshader):
    assert "MIRBSD KSH" in shell(swiftshader, "sh -c 'echo $KSH_VERSION'")
    assert shell(swiftshader, "ls --version").startswith("toybox")
    assert shell(swiftshader, "command -v bash python3 perl") == ""


def test_each_device_has_its_one_driver(tmp_path):
    with virtual_devices({"swiftshader": 1, "lavapipe": 1}, tmp_path) as rack:
        assert [device.name for device in rack.devices] == ["swiftshader-1", "lavapipe-1"]
        (first,), (second,) = (shell(rack, GPU_NAMES, index).splitlines() for index in (0, 1))
    assert "SwiftShader" in first
    assert "llvmpipe" in second


def test_only_the_disk_reaches_the_host(swiftshader, tmp_path):
    secret = tmp_path / "secret"
    secret.touch()
    shell(swiftshader, "echo kept > $TESTRACK_TMP/note")
    assert shell(swiftshader, "cat /data/local/tmp/note") == "kept"
    assert (swiftshader.devices[0].disk / "note").read_text() == "kept\n"
    for hidden in (secret, Path(__file__), "/etc/shadow", "/sys"):
        assert shell(swiftshader, f"test -e '{hidden}' || echo hidden") == "hidden"
    assert shell(swiftshader, "test -w /usr/lib || test -w /bin || echo read-only") == "read-only"
    assert shell(swiftshader, "grep CapEff /proc/self/status").split()[1].strip("0") == ""


def test_the_hosts_environment_stays_outside(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET_TOKEN", "hunter2")
    with virtual_devices({"swiftshader": 1}, tmp_path) as rack:
        everything = shell(rack, "env; cat /proc/*/environ")
    assert "TESTRACK_TMP" in everything
    assert "hunter2" not in everything


def test_the_hosts_loopback_is_out_of_reach(swiftshader):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "refused" in shell(swiftshader, f"netcat 127.0.0.1 {server.getsockname()[1]} </dev/null")


def test_vsock_is_denied(swiftshader, compile_cpp, tmp_path):
    source = tmp_path / "open_sockets.cpp"
    source.write_text(OPEN_SOCKETS)
    (swiftshader.devices[0].disk / "open_sockets").write_bytes(compile_cpp(source).read_bytes())
    assert shell(swiftshader, "cd /data/local/tmp; chmod +x open_sockets; ./open_sockets") == "inet=0 vsock=1"


def test_an_overlay_comes_first_on_the_path_and_is_live(tmp_path):
    overlay = tmp_path / "more tools"
    overlay.mkdir()
    with virtual_devices({"swiftshader": 1}, tmp_path / "home", overlay=overlay) as rack:
        (overlay / "uname").write_text("#!/system/bin/sh\necho stand-in\n")
        (overlay / "uname").chmod(0o755)
        assert shell(rack, "uname") == "stand-in"


@pytest.mark.parametrize("library_path", ["../lib/libvendor.so", "libvendor.so"])
def test_any_other_driver_is_found_by_its_icd_file_and_sees_sys(tmp_path, monkeypatch, library_path):
    for folder in ("lib", "icd.d"):
        (tmp_path / folder).mkdir()
    (tmp_path / "lib/libvendor.so").write_bytes(drivers.driver("swiftshader").library.read_bytes())
    manifest = tmp_path / "icd.d/vendor_icd.json"
    icd = {"library_path": library_path, "api_version": "1.3.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": icd}))
    monkeypatch.setenv("VK_DRIVER_FILES", str(manifest))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    with virtual_devices({"vendor": 1}, tmp_path / "home") as rack:
        assert "SwiftShader" in shell(rack, GPU_NAMES)
        assert "devices" in shell(rack, "ls /sys")


def test_an_unknown_driver_is_refused_with_the_choices(tmp_path):
    refusal = pytest.raises(InputError, match=r'"swiftshadr".*lavapipe.*swiftshader')
    with refusal, virtual_devices({"swiftshadr": 1}, tmp_path):
        pass


def test_a_home_that_cannot_hold_disks_is_named(tmp_path):
    (tmp_path / "file").touch()
    refusal = pytest.raises(ToolError, match="TESTRACK_HOME")
    with refusal, virtual_devices({"swiftshader": 1}, tmp_path / "file"):
        pass
