"""A stand-in for an OpenAI-compatible server, light enough never to be what is measured.

It answers each chat request with the last word of its prompt. The base URL sets the delay:
``http://127.0.0.1:PORT/200/v1`` waits 200 ms. ``GET /count`` gives the number of requests
since the last such call, and the seconds from the first of them to the last reply.
It prints its port, then serves until it is ended.
"""

import asyncio
import json
import re
import time

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
_COMPLETION = (
    b'{"id":"c","object":"chat.completion","created":1,"model":"stand-in","choices":[{"index":0,'
    b'"message":{"role":"assistant","content":"%b"},"finish_reason":"stop"}],'
    b'"usage":{"prompt_tokens":30,"completion_tokens":1,"total_tokens":31}}'
)


class Connection(asyncio.Protocol):
    requests = 0
    first_request = last_reply = 0.0

    def connection_made(self, transport):
        self.transport = transport
        self.received = b""

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not complete or (length and len(body) < int(length[1])):
            return
        self.received = b""
        if head.startswith(b"GET /count"):
            span = Connection.last_reply - Connection.first_request if Connection.requests else 0
            self.send(b"%d %f" % (Connection.requests, span))
            Connection.requests = 0
            return
        if not Connection.requests:
            Connection.first_request = time.monotonic()
        Connection.requests += 1
        prompt = json.loads(body)["messages"][-1]["content"]
        completion = _COMPLETION % prompt.split()[-1].encode()
        if delay := int(head.split(b"/", 2)[1]):
            asyncio.get_running_loop().call_later(delay / 1000, self.send, completion)
        else:
            self.send(completion)

    def send(self, body):
        self.transport.write(_HEAD % (len(body), body))
        Connection.last_reply = time.monotonic()


async def serve():
    server = await asyncio.get_running_loop().create_server(
        Connection, "127.0.0.1", 0, backlog=4096
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
