"""An OpenAI-compatible endpoint on loopback, behind which rule-based agents answer.

A config states its base URL, so the port is fixed. The first process that needs the endpoint
serves it; other xdist workers, and other runs, find it there and take a lease on it.
"""

import json
import os
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY_VARIABLE = "RULE_BASED_AGENTS_KEY"


def call(name, **arguments):
    return {"type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def completion(request, agent):
    """An agent maps messages to words, or to a list made with ``call``."""
    answer = agent(messages := request["messages"])
    message, finish_reason = {"role": "assistant", "content": answer}, "stop"
    if not isinstance(answer, str):
        calls = [{"id": f"call_{len(messages)}_{i}", **each} for i, each in enumerate(answer)]
        message, finish_reason = {**message, "content": None, "tool_calls": calls}, "tool_calls"
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return {"object": "chat.completion", "model": request["model"], "choices": [choice]}


def serving(config, port, agents):
    """A fixture's body; ``agents`` are by model name."""
    lease = _lease(config, port, agents)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(KEY_VARIABLE, "none")
        patch.setenv("no_proxy", "127.0.0.1")
        yield
    lease.close()


def _lease(config, port, agents):
    for _ in range(10):
        with suppress(OSError):
            config.add_cleanup(_Server(port, agents).stop)
        connection = HTTPConnection("127.0.0.1", port, timeout=2)
        with suppress(OSError, HTTPException):
            connection.request("GET", "/lease")
            if connection.getresponse().read(1000) == json.dumps(sorted(agents)).encode():
                return connection
        connection.close()
        time.sleep(0.1)
    message = f"another program has port {port}: change it in conftest.py and in each base_url"
    pytest.fail(message, pytrace=False)


class _Server(ThreadingHTTPServer):
    # On Windows this would let two servers have one port.
    allow_reuse_address = os.name != "nt"
    request_queue_size = 128

    def __init__(self, port, agents):
        super().__init__(("127.0.0.1", port), _Handler)
        self.agents = agents
        self.leases = 0
        self.is_open = True
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        with self.changed:
            self.changed.wait_for(lambda: not self.leases, timeout=60)
            self.is_open = False
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        """A lease lasts until its holder hangs up."""
        server, self.close_connection = self.server, True
        with server.changed:
            if not server.is_open:
                return
            server.leases += 1
        with suppress(OSError):
            self._send(sorted(server.agents))
            self.rfile.read()
        with server.changed:
            server.leases -= 1
            server.changed.notify()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(completion(request, self.server.agents[request["model"]]))

    def _send(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
