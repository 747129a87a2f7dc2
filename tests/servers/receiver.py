"""An HTTP server on loopback that keeps what it is sent, and misbehaves on request."""

import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    time_s: float
    path: str
    headers: dict
    body: bytes
    answer: object

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        length, server = int(self.headers.get("content-length", 0)), self.server
        if len(body := self.rfile.read(length)) < length:
            return  # its sender was killed between the headers and the body
        with server.lock:
            answer = server.script.popleft() if server.script else server.usual
            answer = answer(self.path, body) if callable(answer) else answer
            headers = {name.lower(): value for name, value in self.headers.items()}
            server.received.append(Received(time.time(), self.path, headers, body, answer))
        if answer in ("hang", "drop"):
            server.closing.wait(None if answer == "hang" else 0)
            self.close_connection = True
            return
        status, headers, *fields = answer if isinstance(answer, tuple) else (answer, {})
        content = json.dumps(fields[0]).encode() if fields else b""
        self.send_response(status)
        for name, value in {"content-length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = respond

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """After `script` comes `usual`.

    An answer is a status, a status with headers and perhaps JSON, "hang", "drop", or a function that gives
    one of those for a path and a body.
    """

    request_queue_size = 128

    def __init__(self, *script, usual=202, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script, self.usual, self.received = deque(script), usual, []
        self.lock, self.closing = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def accepted(self):
        return [one for one in list(self.received) if one.answer == 202]

    def handle_error(self, *_):
        """A pager that is killed breaks its connections."""
