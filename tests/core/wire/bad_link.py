"""A relay on loopback that carries only so much over each connection."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        link, room_bytes = self.server, self.server.limit_bytes
        with socket.create_connection(("127.0.0.1", link.far_port)) as far, suppress(ConnectionError):
            other = {far: self.request, self.request: far}
            while room_bytes and not link.closing.is_set():
                for source in select.select(other, [], [], 0.05)[0][:1]:
                    if not (data := source.recv(min(room_bytes, 1 << 16))):
                        return
                    other[source].sendall(data)
                    room_bytes -= len(data)
                    link.carried_bytes += len(data)
            if link.hangs:
                link.is_hanging.set()
                link.closing.wait()


@contextmanager
def bad_link(port, limit_bytes, *, hangs=False):
    """Past the limit a connection is dropped, or with `hangs` left open and silent. Yields the link."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as link:
        link.far_port, link.limit_bytes, link.hangs, link.carried_bytes = port, limit_bytes, hangs, 0
        link.url = f"http://127.0.0.1:{link.server_address[1]}"
        link.is_hanging, link.closing = threading.Event(), threading.Event()
        threading.Thread(target=link.serve_forever, args=(0.01,)).start()
        try:
            yield link
        finally:
            link.closing.set()
            link.shutdown()
