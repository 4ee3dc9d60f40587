"""A phone that behaves as one release of Android does, behind a relay in front of its adb server.

The relay refuses the transfers that the release's adbd would, and gives each shell the release's environment.
"""

import os
import shlex
import shutil
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tests.core.vulkan.vkjson import vkjson

DEBUGGERD = Path(__file__).with_name("debuggerd.cpp")
_TMP = PurePosixPath("/data/local/tmp")
_SHELL = b"shell,v2,raw:"
_HEADER = struct.Struct("<4sI")


@dataclass(frozen=True)
class Release:
    android: int
    api: int
    vulkan: tuple[int, int, int]
    adbd_makes_folders: bool = True
    has_netbsd_grep: bool = False
    tombstone_ids: str = "pid: %1$d, tid: %1$d, name: program  >>> program <<<"
    prelude: str = ""
    """What each shell does first. For a fault of a test's own."""

    def __str__(self):
        return f"android{self.android}"


ANDROID_8 = Release(8, 26, (1, 0, 49), has_netbsd_grep=True)
ANDROID_9 = Release(9, 28, (1, 1, 66), has_netbsd_grep=True, adbd_makes_folders=False)
ANDROID_10 = Release(10, 29, (1, 1, 87), has_netbsd_grep=True)
NEWEST = Release(
    16, 36, (1, 3, 128), tombstone_ids="pid: %1$d, ppid: %2$d, tid: %1$d, name: program  >>> program <<<"
)
RELEASES = (ANDROID_8, ANDROID_9, ANDROID_10, NEWEST)


@contextmanager
def running(phone, release, compile_cpp):
    """Yields the port of an adb server on which the phone has that release."""
    phone.reset()
    fingerprint = f"acme/tern/tern:{release.android}/1/1:user/release-keys"
    phone.set_properties({"ro.build.version.sdk": str(release.api), "ro.build.fingerprint": fingerprint})
    phone.write("vkjson", vkjson(release.android, release.vulkan))
    if release.api < 29:
        (phone.folder / "thermalservice").unlink()
    if release.has_netbsd_grep:
        phone.write("netbsd-grep", "")
    shutil.copy(compile_cpp(DEBUGGERD, "-shared", "-fPIC", "-Wl,--as-needed"), phone.folder / "debuggerd.so")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.phone, relay.release, relay.daemon_threads = phone, release, True
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()
            phone.reset()


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.refusal = None
        with socket.create_connection(("127.0.0.1", self.server.phone.rack.adb_port)) as self.adb:
            self.adb.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            answers = threading.Thread(target=self._pass_answers, daemon=True)
            answers.start()
            with suppress(OSError, struct.error):
                self._pass_requests()
            with suppress(OSError):
                self.adb.shutdown(socket.SHUT_RDWR)
            answers.join()

    def _pass_answers(self):
        with suppress(OSError):
            while data := self.adb.recv(1 << 16):
                self.request.sendall(data)
            if self.refusal:
                self.request.sendall(_HEADER.pack(b"FAIL", len(self.refusal)) + self.refusal)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_WR)

    def _pass_requests(self):
        service = b"host:transport:"
        while service.startswith(b"host:transport:") and (length := self.rfile.read(4)):
            service = self.rfile.read(int(length, 16))
            sent = (
                service.replace(_SHELL, _SHELL + self._prelude(), 1)
                if service.startswith(_SHELL)
                else service
            )
            self.adb.sendall(b"%04x%s" % (len(sent), sent))
        if service == b"sync:":
            self._pass_transfers()
        while data := self.rfile.read1():
            if not self.refusal:
                self.adb.sendall(data)

    def _prelude(self):
        release = self.server.release
        variables = (
            f"LD_PRELOAD={_TMP}/android/debuggerd.so TOMBSTONE_IDS={shlex.quote(release.tombstone_ids)}"
        )
        return f"export {variables}\n{release.prelude}\n".encode()

    def _pass_transfers(self):
        while not self.refusal:
            kind, length = _HEADER.unpack(header := self.rfile.read(_HEADER.size))
            data = b"" if kind == b"DONE" else self.rfile.read(length)
            if kind in (b"SEND", b"RECV"):
                self.refusal = self._why_not(kind, data.rpartition(b",")[0] if kind == b"SEND" else data)
            # adbd answers what came before, and then hangs up.
            self.adb.sendall(_HEADER.pack(b"QUIT", 0) if self.refusal else header + data)

    def _why_not(self, kind, name):
        if not (path := PurePosixPath(os.fsdecode(name))).is_relative_to(_TMP):
            return None
        disk, inner = self.server.phone.device.disk, path.relative_to(_TMP)
        if any((disk / part).is_symlink() for part in (inner, *inner.parents)):
            return b"%s: Permission denied" % (b"open failed" if kind == b"RECV" else b"couldn't create file")
        if kind == b"SEND" and not (self.server.release.adbd_makes_folders or (disk / inner).parent.exists()):
            return b"secure_mkdirs failed: Operation not permitted"
        return None
