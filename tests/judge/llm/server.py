"""A loopback server that speaks just enough OpenAI, Anthropic and Gemini for their real SDKs."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "test-key-5f2a9c71d3"


@dataclass
class Answer:
    text: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    truncated: bool = False
    delay_s: float = 0
    raw: bytes | None = None
    output_tokens: int = 20


@dataclass
class Call:
    path: str
    body: dict
    at: float

    @property
    def prompt(self):
        """The last message of an OpenAI request."""
        return self.body["messages"][-1]["content"]


def _openai(call, answer):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": answer.text},
        "finish_reason": "length" if answer.truncated else "stop",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": answer.output_tokens}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": call.body["model"],
        "choices": [choice],
        "usage": usage | {"total_tokens": sum(usage.values())},
    }


def _anthropic(call, answer):
    block = {"type": "text", "text": answer.text}
    if call.body.get("tools"):
        block = {"type": "tool_use", "id": "t", "name": "reply", "input": json.loads(answer.text)}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": call.body["model"],
        "content": [block],
        "stop_reason": "max_tokens" if answer.truncated else "end_turn",
        "usage": {"input_tokens": 100, "output_tokens": answer.output_tokens},
    }


def _gemini(call, answer):
    candidate = {
        "content": {"role": "model", "parts": [{"text": answer.text}]},
        "finishReason": "MAX_TOKENS" if answer.truncated else "STOP",
    }
    usage = {"promptTokenCount": 100, "candidatesTokenCount": answer.output_tokens}
    return {"candidates": [candidate], "usageMetadata": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, body, time.monotonic())
        with server.lock:
            server.calls.append(call)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
            answer = server.respond(call)
        answer = Answer(answer) if isinstance(answer, str) else answer
        server.closing.wait(answer.delay_s)
        with server.lock:
            server.in_flight -= 1
        if answer.status != 200:
            document = {"error": {"code": answer.status, "message": answer.text, "type": "error"}}
        elif "chat/completions" in self.path:
            document = _openai(call, answer)
        else:
            document = (_anthropic if "/messages" in self.path else _gemini)(call, answer)
        content = json.dumps(document).encode() if answer.raw is None else answer.raw
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client gave up or was killed
            super().handle()

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """Set `respond` to a function from a `Call` to text or an `Answer`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.respond = lambda call: '{"reason": "Fine.", "verdict": "pass"}'

    @property
    def environment(self):
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "GOOGLE_GEMINI_BASE_URL": url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
            "GOOGLE_API_KEY": KEY,
            "NO_PROXY": "127.0.0.1",
        }


@contextmanager
def serving(monkeypatch=None):
    with ModelServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        if monkeypatch:
            for name, value in server.environment.items():
                monkeypatch.setenv(name, value)
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
