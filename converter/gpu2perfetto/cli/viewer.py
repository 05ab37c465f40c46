"""Hands one trace to a Perfetto UI, which fetches it from a server on loopback."""

import json
import secrets
import shutil
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote, urlsplit

from gpu2perfetto.cli.terminal import complain
from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.sql import startup_commands

LOOPBACK = "127.0.0.1"
PACKET_TAG = b"\n"
IDLE_SECONDS = 3  # a browser opens spare connections, and says nothing on them
PATIENCE_SECONDS = 15  # the UI has loaded by then, on all but a slow link

PUBLIC_UI, PUBLIC_UI_PORT = "ui.perfetto.dev", 9001
_PORT_RULE = f"{PUBLIC_UI} may fetch only from port {PUBLIC_UI_PORT}"
_PORT_ADVICE = (
    f"{_PORT_RULE}, so stop what is using that, such as another gpu2perfetto open or a trace_processor, "
    "or make a trace with gpu2perfetto convert and drop it on the page"
)


def is_trace(paths: list[Path]) -> bool:
    return (
        len(paths) == 1
        and paths[0].is_file()
        and paths[0].suffix != ".json"
        and file_at(paths[0]).head[:1] == PACKET_TAG
    )


class OneFileServer(HTTPServer):
    """A server of one trace, under a name that cannot be guessed, to the UI's origin alone.

    `told_to_drop` says that the user was told to open the file by hand, so it must stay.
    """

    trace: Path
    route: str

    def __init__(self, ui: str, port: int) -> None:
        parts = urlsplit(ui)
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise UsageError(f"--ui {ui}: expected an address such as https://ui.perfetto.dev")
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self.page = ui.partition("#")[0] + ("" if parts.path else "/")
        self.served = self.told_to_drop = False
        is_public = parts.hostname == PUBLIC_UI
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            advice = _PORT_ADVICE if is_public else "stop what is using it, or give --port"
            raise Gpu2PerfettoError(f"port {port}: {error.strerror}; {advice}") from None
        if is_public and port != PUBLIC_UI_PORT:
            complain("warning", f"{_PORT_RULE}, so it will not reach port {self.server_port}")

    def offer(self, trace: Path) -> str:
        """Serve this file, and return the link that opens it."""
        name = quote(trace.name, safe="", errors="replace").replace("%", "_")
        self.trace, self.route = trace, f"/{secrets.token_urlsafe(12)}/{name}"
        commands = json.dumps(startup_commands(), separators=(",", ":"))
        url = f"http://{LOOPBACK}:{self.server_port}{self.route}"
        return f"{self.page}#!/?url={url}&startupCommands={quote(commands, safe='')}"

    def serve_once(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        if self._served_by(min(deadline, time.monotonic() + PATIENCE_SECONDS)):
            return
        self.told_to_drop = True
        complain(
            "warning",
            "the page has not fetched the trace. Safari never lets it, and Chrome does not once local network access "
            f"was refused for {self.origin}.\ninstead, drop {self.trace.absolute()} on {self.page}; that file is kept",
        )
        if not self._served_by(deadline):
            raise Gpu2PerfettoError(f"nothing fetched {self.trace} within {seconds:g} seconds; see --timeout")

    def _served_by(self, deadline: float) -> bool:
        while not self.served and (seconds := deadline - time.monotonic()) > 0:
            self.timeout = seconds
            self.handle_request()
        return self.served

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
