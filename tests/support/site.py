"""A web server on loopback that remembers what it was asked."""

import contextlib
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes


class Site:
    def __init__(self, tls=None):
        self.seen, self._pages = [], {}
        site = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.seen.append(seen := Seen(self.command, self.path, self.headers, body))
                content, status, headers = site._pages.get(self.path.partition("?")[0], (b"Not found", 404, {}))
                content = content(seen) if callable(content) else content
                content, status = content if isinstance(content, tuple) else (content, status)
                content = content if isinstance(content, bytes) else content.encode()
                with contextlib.suppress(OSError):
                    self.send_response(status)
                    for name, value in {"content_length": len(content), **headers}.items():
                        self.send_header(name.replace("_", "-"), str(value))
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_DELETE = answer  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path, content=b"", status=200, **headers):
        """`content` may be a function of the request, which may give a status too. Gives the page's address."""
        self._pages[path] = content, status, headers
        return self.url + path

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
