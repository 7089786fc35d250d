"""A stand-in for Jupyter's server: its token, its port, TLS, and files in the user's home folder."""

import argparse
import os
import secrets
import shlex
import ssl
import sys
from functools import partial
from pathlib import Path

from site_server import serve

HOME = Path("/home/jovyan")
TOKEN = os.environ.get("JUPYTER_TOKEN") or secrets.token_hex()


def page(method: str, path: str, login: str, body: bytes) -> tuple[int, bytes]:
    if path == "/api":
        return 200, b'{"version": "2.17.0"}'
    if login != f"token {TOKEN}":
        return 403, b'{"message": "Forbidden"}'
    file = HOME / path.removeprefix("/api/contents/")
    if method == "PUT":
        file.write_bytes(body)
    return (200, file.read_bytes()) if file.is_file() else (404, b"")


def tls_context(certfile: str, keyfile: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certfile, keyfile)
    return context


if __name__ == "__main__":
    # As start-notebook.py passes them on. Tornado wants the files at the start, and reads them for
    # each connection.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--ServerApp.certfile", "--certfile", dest="certfile")
    parser.add_argument("--ServerApp.keyfile", "--keyfile", dest="keyfile")
    parser.add_argument("--ServerApp.ip", "--ip", dest="ip", default="")
    options = parser.parse_args([*shlex.split(os.environ.get("NOTEBOOK_ARGS", "")), *sys.argv[1:]])
    tls = None
    if options.certfile or options.keyfile:
        tls = partial(tls_context, options.certfile, options.keyfile)
        tls()
    (HOME / ".local/share/jupyter/runtime").mkdir(parents=True, exist_ok=True)
    serve(int(os.environ["JUPYTER_PORT"]), page, tls, options.ip)
