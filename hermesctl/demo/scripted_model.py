"""A stand-in for a model: it speaks streaming chat completions on loopback, and says what its script says."""

import contextlib
import json
import select
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


@dataclass(frozen=True)
class Seen:
    """One request, as it arrived."""

    body: dict[str, Any]
    headers: dict[str, str]

    def texts(self, role: str) -> list[str]:
        return [message["content"] or "" for message in self.body["messages"] if message["role"] == role]

    @property
    def task(self) -> str:
        return self.texts("user")[0]

    @property
    def last(self) -> str:
        return str(self.body["messages"][-1]["content"])

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]


@dataclass(frozen=True)
class Say:
    """A reply. A call's arguments may be a string, which is sent as it is."""

    text: str = ""
    calls: tuple[tuple[str, dict[str, Any] | str], ...] = ()
    usage: dict[str, Any] | None = field(
        default_factory=lambda: {"prompt_tokens": 100, "completion_tokens": 10}
    )
    finish: str | None = "stop"


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Hang:
    """Stream `text`, then nothing until the client leaves."""

    text: str = ""


Move = Say | Fail | Hang
Line = str | Move | Callable[[Seen], str | Move]


def call(tool: str, text: str = "", /, **arguments: Any) -> Say:
    return Say(text, ((tool, arguments),))


class ScriptedModel(ThreadingHTTPServer):
    """Use as a context manager. `seen` lists every request."""

    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seen: list[Seen] = []
        self._scripts: dict[str, tuple[Line, ...]] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def script(self, goal: str, *lines: Line) -> None:
        """Lead each conversation whose task holds `goal`: one line a turn, and the last over again."""
        self._scripts[goal] = lines

    def move(self, seen: Seen) -> Move:
        self.seen.append(seen)
        goals = [goal for goal in list(self._scripts) if goal in seen.task]
        if not goals:
            return Fail(400, f"no script for {seen.task[:200]!r}")
        lines = self._scripts[max(goals, key=len)]
        line = lines[min(len(seen.texts("assistant")), len(lines) - 1)]
        move = line(seen) if callable(line) else line
        return Say(move) if isinstance(move, str) else move


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # A child may die at any moment.
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        seen = Seen(body, {name.lower(): value for name, value in self.headers.items()})
        match self.server.move(seen):
            case Fail(status, message, headers):
                error = json.dumps({"error": {"message": message}}).encode()
                self._send(status, {"content-type": "application/json", **headers}, error, len(error))
            case Hang(text):
                start = _event({"choices": [{"index": 0, "delta": {"content": text}}]})
                self._send(200, {"content-type": "text/event-stream"}, start, len(start) + 1)
                watch = select.poll()
                watch.register(self.connection, select.POLLIN)
                watch.poll()
                self.close_connection = True
            case Say() as say:
                stream = _stream(say, turn=len(body["messages"]))
                self._send(200, {"content-type": "text/event-stream"}, stream, len(stream))

    def _send(self, status: int, headers: dict[str, str], body: bytes, length: int) -> None:
        self.send_response(status)
        for name, value in {**headers, "content-length": str(length)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _stream(say: Say, turn: int) -> bytes:
    delta: dict[str, Any] = {"role": "assistant", "content": say.text}
    if say.calls:
        delta["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{turn}_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for index, (name, given) in enumerate(say.calls)
        ]
    start = _event({"choices": [{"index": 0, "delta": delta}]})
    if say.finish is None:
        return start
    finish = "tool_calls" if say.calls and say.finish == "stop" else say.finish
    end = _event({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    return start + end + _event({"choices": [], "usage": say.usage}) + b"data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> bytes:
    return b"data: " + json.dumps(data).encode() + b"\n\n"
