"""The open command: hands one trace to a Perfetto UI, which fetches it from a server on loopback."""

import json
import secrets
import shutil
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote, urlsplit

from gpu2perfetto.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.inputs.files import file_at

LOOPBACK = "127.0.0.1"
PACKET_TAG = b"\n"
# The groups of the GPUs and of their traced CUs, as the emitter names them.
_EXPANDED = r"\((1 ns = 1 cycle|real time)\)$|SE \d+ (CU \d+|SA \d+ WGP \d+)$"
IDLE_SECONDS = 3  # a browser opens spare connections, and says nothing on them


def is_trace(paths: list[Path]) -> bool:
    return (
        len(paths) == 1
        and paths[0].is_file()
        and paths[0].suffix != ".json"
        and file_at(paths[0]).head[:1] == PACKET_TAG
    )


class OneFileServer(HTTPServer):
    """Serves the file under a name that cannot be guessed, to the UI's origin alone."""

    def __init__(self, trace: Path, ui: str, port: int) -> None:
        parts = urlsplit(ui)
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise UsageError(f"--ui {ui}: expected an address such as https://ui.perfetto.dev")
        self.trace, self.ui, self.origin = trace, ui.partition("#")[0], f"{parts.scheme}://{parts.netloc}"
        self.route = f"/{secrets.token_urlsafe(12)}/{quote(trace.name, safe='', errors='replace').replace('%', '_')}"
        self.served = False
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise Gpu2PerfettoError(f"port {port}: {error.strerror}; stop what is using it, or give --port") from None

    @property
    def link(self) -> str:
        commands = json.dumps([{"id": "dev.perfetto.ExpandTracksByRegex", "args": [_EXPANDED]}], separators=(",", ":"))
        page = self.ui if urlsplit(self.ui).path else f"{self.ui}/"
        return (
            f"{page}#!/?url=http://{LOOPBACK}:{self.server_port}{self.route}&startupCommands={quote(commands, safe='')}"
        )

    def serve_once(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.served:
            self.timeout = deadline - time.monotonic()
            if self.timeout <= 0:
                raise Gpu2PerfettoError(f"nothing fetched {self.trace} within {seconds:g} seconds; see --timeout")
            self.handle_request()

    def handle_error(self, request: object, client_address: object) -> None:
        """A browser that gives up half way may ask again."""


class _Handler(BaseHTTPRequestHandler):
    server: OneFileServer
    timeout = IDLE_SECONDS

    def _admit(self, size: int) -> bool:
        if self.path != self.server.route:
            self.send_error(HTTPStatus.NOT_FOUND)
            return False
        self.send_response(HTTPStatus.OK)
        self.send_header("Access-Control-Allow-Origin", self.server.origin)
        self.send_header("Access-Control-Allow-Private-Network", "true")
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(size))
        self.end_headers()
        return True

    def do_OPTIONS(self) -> None:
        self._admit(0)

    def do_GET(self) -> None:
        if self._admit(self.server.trace.stat().st_size):
            self.connection.settimeout(None)  # the UI reads only as fast as it parses
            with self.server.trace.open("rb") as trace:
                shutil.copyfileobj(trace, self.wfile)
            self.server.served = True

    def log_message(self, format: str, *args: object) -> None:
        pass
