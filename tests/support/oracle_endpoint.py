"""A real TLS server on loopback that serves a pack's Python backend as an endpoint oracle."""

import json
import shutil
import ssl
import threading
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import trustme
import yaml

from pytest_paperlab.canonical import file_hash, json_hash

from support.server import Response


@dataclass
class OracleRequest:
    method: str
    path: str
    headers: dict
    body: object


class OracleEndpoint(ThreadingHTTPServer):
    """``with OracleEndpoint(pack_folder) as endpoint: endpoint.write_pack(folder)``.

    Each session has its own copy of the backend's globals. To misbehave, set ``intercept`` to a
    function of an OracleRequest that returns a Response, or None for the usual answer.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, pack_folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pack_folder = pack_folder
        backend = pack_folder / "backend.py"
        self.code = compile(backend.read_bytes(), backend, "exec")
        self.authority = trustme.CA()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.authority.issue_cert("127.0.0.1").configure_cert(self.tls)
        self.url = f"https://127.0.0.1:{self.server_port}/oracle"
        self.expected = {
            "oracle_id": "loopback",
            "oracle_version": "1",
            "content_digest": file_hash(backend),
        }
        self.identity = {"protocol_version": "bfcl-oracle-http-v1", **self.expected}
        self.attestation = {"kind": "bfcl-endpoint-conformance-v1", "oracle": dict(self.identity)}
        self.intercept = lambda request: None
        self.requests = []
        #: The sessions that have not been deleted.
        self.sessions = {}
        self.sessions_made = 0
        self.lock = threading.Lock()
        #: Set when the server stops; wait on it to hang.
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def write_pack(self, folder, **settings):
        """Copy the pack with this endpoint in place of its backend; return the manifest's path."""
        shutil.copytree(self.pack_folder, folder, ignore=shutil.ignore_patterns("backend.py"))
        self.authority.cert_pem.write_to_path(folder / "ca.pem")
        config = {
            "protocol_version": "bfcl-oracle-http-v1",
            "base_url": self.url,
            "expected": self.expected,
            "attestation": {
                "kind": "bfcl-endpoint-conformance-v1",
                "expected_digest": json_hash(self.attestation),
            },
            "tls": {"ca_bundle_path": "ca.pem"},
        }
        (folder / "endpoint_config.yaml").write_text(yaml.safe_dump(config | settings))
        return folder / "manifest.yaml"

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def __exit__(self, *exception):
        self.stop()

    def finish_request(self, request, client_address):
        # The handshake is made here, on the connection's own thread.
        try:
            with self.tls.wrap_socket(request, server_side=True) as connection:
                super().finish_request(connection, client_address)
        except OSError:
            pass

    def answer(self, request):
        match request.method, request.path.removeprefix("/oracle/v1/").split("/"):
            case "GET", ["metadata"]:
                return Response(self.identity)
            case "GET", ["conformance"]:
                return Response(self.attestation)
            case "GET", ["tools"]:
                return Response({"tools": self._backend()["list_tools"]()})
            case "POST", ["sessions"]:
                return Response(self._create(**request.body))
            case "POST", ["sessions", name, "calls"]:
                backend, context = self.sessions[unquote(name)]
                call = request.body
                ctx = SimpleNamespace(**context, turn_index=call["turn_index"])
                return Response(backend["call_tool"](call["name"], call["arguments"], ctx=ctx))
            case "GET", ["sessions", name, "state"]:
                return Response(self.sessions[unquote(name)][0]["get_state"]())
            case "DELETE", ["sessions", name]:
                del self.sessions[unquote(name)]
                return Response()
        return Response(status=404)

    def _backend(self):
        backend = {"__name__": "backend", "__file__": self.code.co_filename}
        exec(self.code, backend)
        return backend

    def _create(self, context, fixtures):
        backend = self._backend()
        context = context | {"clock": datetime.fromisoformat(context["clock"])}
        backend["reset"](ctx=SimpleNamespace(**context, turn_index=0), fixtures=fixtures)
        with self.lock:
            self.sessions_made += 1
            # Only a client that percent-encodes the id finds the session again.
            name = f"session/{self.sessions_made} é?"
        self.sessions[name] = backend, context
        return {"session_id": name, "oracle": self.identity}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.stopping.is_set():
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = OracleRequest(self.command, self.path, headers, json.loads(raw or "null"))
        self.server.requests.append(request)
        try:
            response = self.server.intercept(request) or self.server.answer(request)
            body = response.body
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        except Exception as error:
            response, body = Response(status=500), repr(error).encode()
        self.send_response(response.status)
        for name, value in {"Content-Length": len(body), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_DELETE = do_GET

    def log_message(self, *args):
        pass
