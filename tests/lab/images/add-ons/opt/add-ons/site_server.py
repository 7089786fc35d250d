"""What the stand-ins for add-ons share: a small web server."""

import os
import signal
import ssl
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

# Takes the method, the path, the Authorization header and the body.
Page = Callable[[str, str, str, bytes], tuple[int, bytes]]


def serve(port: int, page: Page, tls: Callable[[], ssl.SSLContext] | None = None, address: str = "") -> None:
    class Handler(BaseHTTPRequestHandler):
        def setup(self) -> None:
            if tls:
                self.request = tls().wrap_socket(self.request, server_side=True)
            super().setup()

        def finish(self) -> None:
            super().finish()
            if tls:
                self.request.close()

        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, text = page(self.command, self.path, self.headers.get("Authorization", ""), body)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_PUT = do_GET

        def log_message(self, *_: object) -> None:
            pass

    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    ThreadingTCPServer((address, port), Handler).serve_forever()
