"""A relay in front of an adb server, which counts round trips to devices."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.adb_port)) as adb, suppress(ConnectionError):
            other = {adb: self.request, self.request: adb}
            while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                if data[4:].startswith(b"host:transport:"):
                    self.server.round_trips += 1
                other[source].sendall(data)


@contextmanager
def counting(adb_port):
    """Yields a relay with its own `port`, and the `round_trips` so far."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.adb_port, relay.port, relay.round_trips = adb_port, relay.server_address[1], 0
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield relay
        finally:
            relay.shutdown()
