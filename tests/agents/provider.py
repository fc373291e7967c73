"""A model on loopback that calls the first tool it is offered, then says what the tool returned.

It speaks OpenAI's two APIs and Anthropic's, whole or streamed, for their real SDKs.
"""

import gzip
import json
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "test-key-5f2a9c71d3"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, self.body))
        status, content, *headers = self.server.respond(self)
        kind = "application/json"
        if isinstance(content, list):
            kind = "text/event-stream"
            names = [f"event: {event['type']}\n" if "type" in event else "" for event in content]
            lines = zip(names, map(json.dumps, content), strict=True)
            content = "".join(f"{name}data: {data}\n\n" for name, data in lines).encode()
        elif not isinstance(content, bytes):
            content = json.dumps(content).encode()
        if self.server.compresses:
            content = gzip.compress(content, 1)
            headers.append(("Content-Encoding", "gzip"))
        self.send_response(status)
        for name, value in [("Content-Type", kind), ("Content-Length", len(content)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving(respond):
    """`respond(request)` gives the status, a document or a list of events, and any headers."""
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests, server.compresses = respond, [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def model(request):
    body = request.body
    last = body.get("messages") or body["input"]
    last = last if isinstance(last, str) else last[-1].get("content") or last[-1]["output"]
    has_result = "call_1" in json.dumps(body)
    text, call = last if isinstance(last, str) else last[0]["content"], None
    if body.get("tools") and not has_result:
        tool = body["tools"][0].get("function", body["tools"][0])
        parameter = next(iter((tool.get("parameters") or tool["input_schema"])["properties"]))
        text, call = None, (tool["name"], json.dumps({parameter: text}))
    api = {"completions": _chat, "responses": _responses, "messages": _anthropic}
    whole, events = api[request.path.rpartition("/")[2]](
        {"id": uuid.uuid4().hex, "model": body["model"]}, text, call, body
    )
    return 200, events if body.get("stream") else whole


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(head, text, call, body):
    head |= {"created": 1, "object": "chat.completion"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    message = {"role": "assistant", "content": text}
    if call:
        asked = {"index": 0, "id": "call_1", "type": "function"}
        message["tool_calls"] = [asked | {"function": {"name": call[0], "arguments": call[1]}}]
        pieces = [asked | {"function": {"name": call[0], "arguments": ""}}]
        pieces += [{"index": 0, "function": {"arguments": half}} for half in _halves(call[1])]
        deltas = [{"tool_calls": [piece]} for piece in pieces]
    else:
        deltas = [{"content": half} for half in _halves(text)]
    chunk = head | {"object": "chat.completion.chunk"}
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta}]}
        for delta in ({"role": "assistant"}, *deltas)
    ]
    events.append(chunk | {"choices": [end | {"delta": {}}]})
    if body.get("stream_options"):
        events.append(chunk | {"choices": [], "usage": usage})
    return head | {"choices": [end | {"message": message}], "usage": usage}, events


def _responses(head, text, call, body):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": "m", "role": "assistant", "content": content}
    if call:
        item = {"type": "function_call", "call_id": "call_1", "name": call[0], "arguments": call[1]}
    head |= {"object": "response", "output": []}
    whole = head | {"output": [item], "usage": {"input_tokens": 100, "output_tokens": 20}}
    return whole, [
        {"type": "response.created", "response": head},
        {"type": "response.completed", "response": whole},
    ]


def _anthropic(head, text, call, body):
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
    head |= {"type": "message", "role": "assistant", "content": [], "usage": usage}
    if call:
        start = {"type": "tool_use", "id": "call_1", "name": call[0], "input": {}}
        block = start | {"input": json.loads(call[1])}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call[1])]
    else:
        start, block = {"type": "text", "text": ""}, {"type": "text", "text": text}
        deltas = [{"type": "text_delta", "text": half} for half in _halves(text)]
    end = {"stop_reason": "tool_use" if call else "end_turn"}
    return head | end | {"content": [block], "usage": usage | {"output_tokens": 20}}, [
        {"type": "message_start", "message": head},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]
