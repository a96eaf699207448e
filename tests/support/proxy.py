"""A proxy before MinIO, which can behave as another store does, or as one that is down."""

import contextlib
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT = object()  # In place of an answer, this closes the connection.


def s3_error(status, code, more=""):
    return status, {}, f"<Error><Code>{code}</Code>{more}</Error>".encode()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if (answer := self.server.behaviour(self)) is CUT:
            return
        status, headers, body = answer
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def forward(self, method=None):
        with contextlib.closing(HTTPConnection(self.server.target, timeout=60)) as connection:
            connection.request(method or self.command, self.path, self.body, dict(self.headers))
            reply = connection.getresponse()
            kept = ("ETag", "Last-Modified", "Content-Length")
            return reply.status, {k: v for k in kept if (v := reply.getheader(k))}, reply.read()

    def log_message(self, *details):
        pass


@contextlib.contextmanager
def proxy_to(minio):
    """Set its `behaviour` to a function of the request that gives the answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.target, proxy.behaviour = minio.address, _Handler.forward
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
