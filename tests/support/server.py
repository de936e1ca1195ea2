"""A scripted OpenAI-compatible server on loopback that records what it is sent."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    path: str
    headers: dict
    raw: bytes
    at: float
    #: 1 the first time that this exact body arrives, 2 the second time.
    attempt: int

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass
class Response:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(message, finish_reason="stop", **fields):
    """A chat completion holding some text, or a whole assistant message."""
    if not isinstance(message, dict):
        message = {"role": "assistant", "content": message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": "scripted-1"}
    tail = {"usage": usage, "service_tier": "default"}
    return Response({**head, "choices": [choice], **tail, **fields})


class Server(ThreadingHTTPServer):
    """Set ``answer`` to a function of a Received; it echoes the prompt by default.

    The function returns text, a Response, or a function that is given the connection's handler
    to misbehave with, after which the connection is closed.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda request: request.prompt
        self.requests = []
        self.attempts = {}
        self.lock = threading.Lock()
        #: Set when the server stops; wait on it to hang.
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with self.server.lock:
            attempt = self.server.attempts[raw] = self.server.attempts.get(raw, 0) + 1
            request = Received(self.path, headers, raw, time.monotonic(), attempt)
            self.server.requests.append(request)
        answer = self.server.answer(request)
        if callable(answer):
            self.close_connection = True
            answer(self)
            return
        response = answer if isinstance(answer, Response) else completion(answer)
        body = response.body
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in {**usual, **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def log_message(self, *args):
        pass
