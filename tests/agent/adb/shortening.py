"""A relay in front of an adb server, which cuts files short on their way, and lets adb's answers through."""

import select
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

CONTENT = b"x" * 5000
_WHOLE, _SHORT = (b"DATA" + struct.pack("<I", size) + CONTENT[:size] for size in (len(CONTENT), 10))


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.adb_port)) as adb, suppress(ConnectionError):
            other = {adb: self.request, self.request: adb}
            while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                while _WHOLE[:8] in data and _WHOLE not in data:
                    data += source.recv(1 << 16)
                if self.server.times and _WHOLE in data:
                    self.server.times -= 1
                    data = data.replace(_WHOLE, _SHORT)
                other[source].sendall(data)


@contextmanager
def shortening(adb_port, times):
    """Yields a port through which a file of `CONTENT` arrives short, the first `times` times."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.adb_port, relay.times = adb_port, times
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()
