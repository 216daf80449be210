"""A model provider on loopback. Its replies come from `script`, a function of the request."""

import gzip
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.dialects import DIALECTS, conversation


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments)
    delay: float = 0
    pace: float = 0  # seconds between a stream's events
    status: int = 200
    headers: dict = field(default_factory=dict)
    finish: str | None = None
    gzip: bool = False
    raw: tuple | None = None  # a content type and a body, for a format that a test spells itself
    cache_read: int = 0
    cache_write: int = 0


class Request:
    def __init__(self, path, headers, data):
        self.path, self.headers, self.data = path, headers, data
        self.dialect = DIALECTS.get(path.partition("?")[0].rpartition("/")[2])
        self.body = json.loads(data) if self.dialect else {}
        self.messages = conversation(self.body) if self.dialect else []
        self.system, self.user = (" ".join(self.said(role)) for role in ("system", "user"))
        self.results = self.said("tool")
        self.tools = [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    def said(self, role):
        return [text for speaker, text in self.messages if speaker == role]


def echo(request):
    return f"You said {request.user}" if request.dialect else json.dumps({"path": request.path})


class Provider:
    """Any other path is a plain web service, whose body is the reply's text."""

    def __init__(self, script=echo):
        self.script, self.requests = script, []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environment(self):
        urls = {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url, "SERVICE_URL": self.url}
        return urls | {"OPENAI_API_KEY": "openai-key-4471920", "ANTHROPIC_API_KEY": "anthropic-key-8830215"}

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(ConnectionError):  # the client gave up
            super().handle()

    def do_POST(self):
        provider = self.server.provider
        request = Request(self.path, self.headers, self.rfile.read(int(self.headers.get("content-length", 0))))
        provider.requests.append(request)
        reply = provider.script(request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        time.sleep(reply.delay)
        if reply.raw:
            self._begin(reply, {"Content-Type": reply.raw[0], "Content-Length": len(reply.raw[1])})
            self.wfile.write(reply.raw[1])
        elif reply.status >= 400:
            self._send(reply, json.dumps({"error": {"message": reply.text}}).encode())
        elif not request.dialect:
            self._stream(reply, reply.text.splitlines(True)) if reply.pace else self._send(reply, reply.text.encode())
        elif request.body.get("stream"):
            self._stream(reply, map(_event, request.dialect(request.body, reply)[1]))
        else:
            self._send(reply, json.dumps(request.dialect(request.body, reply)[0]).encode())

    do_GET = do_POST

    def _begin(self, reply, headers):
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, reply, data):
        data = gzip.compress(data) if reply.gzip else data
        encoding = {"Content-Encoding": "gzip"} if reply.gzip else {}
        self._begin(reply, {"Content-Type": "application/json", "Content-Length": len(data)} | encoding)
        self.wfile.write(data)

    def _stream(self, reply, parts):
        self._begin(reply, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for part in (*parts, ""):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part.encode()), part.encode()))
            time.sleep(reply.pace)


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
