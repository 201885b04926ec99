"""What the model says, as a function of the request alone.

A goal holds a mark. Each command runs `cat` on a file and then echoes the next mark, so the last mark in a
request says where the child stands, and the history before it is never parsed. The file's text appears in
no command: only a command that really ran can put it in front of the mark.
"""

import json
import re
from typing import NamedTuple

OPENING = b"@race:"
STREAM = re.compile(rb'"stream": ?true')
FIRST, FILLER, LAST = (
    "Output begins. ",
    "the quick brown fox jumps over the lazy dog, and then it rests.",
    "End.",
)


class Mark(NamedTuple):
    tool: str
    child: int
    commands: int
    lines: int
    hold: int
    step: int = 0

    def __str__(self) -> str:
        return OPENING.decode() + ":".join(map(str, self)) + "@"

    def goal(self) -> str:
        return f"Run the commands of job {self} and report."

    def report(self) -> str:
        return f"Child {self.child} ran {self.commands} commands."


class Reply(NamedTuple):
    """`hold` asks the server to keep it back until it is released."""

    media_type: str
    body: str
    hold: bool


def file_name(lines: int) -> str:
    return f"output-{lines}.txt"


def file_text(lines: int) -> str:
    return FIRST + f"{FILLER}\n" * lines + LAST


def reply_to(request: bytes | bytearray) -> Reply:
    start = request.rindex(OPENING)
    tool, *numbers = request[start + len(OPENING) : request.index(b"@", start + 1)].decode().split(":")
    mark = Mark(tool, *map(int, numbers))
    message: dict[str, object] = {"role": "assistant", "content": None}
    if mark.step and not _has_output(request, start, mark):
        message["content"] = f"The output of command {mark.step} is missing or cut."
    elif mark.step == mark.commands:
        message["content"] = mark.report()
    else:
        command = f"cat {file_name(mark.lines)} && echo {mark._replace(step=mark.step + 1)}"
        function = {"name": tool, "arguments": json.dumps({"command": command})}
        call = {"index": 0, "id": f"call_{mark.child}_{mark.step}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    streamed = STREAM.search(request, 0, request.index(b'"messages"')) or STREAM.search(request, start)
    hold = bool(mark.hold and message["content"])
    return Reply(*_encode(message, f"{mark.child}-{mark.step}", len(request) // 4, bool(streamed)), hold)


def _has_output(request: bytes | bytearray, end: int, mark: Mark) -> bool:
    size = len(FILLER) * mark.lines
    start = request.rfind(FIRST.encode(), max(0, end - 2 * size - 100), end)
    whole = start >= 0 and request.count(FILLER.encode(), start, end) == mark.lines
    history_was_sent = len(request) > size * mark.step
    return whole and history_was_sent and request.endswith(LAST.encode(), 0, end)


def _encode(message: dict[str, object], name: str, tokens: int, streamed: bool) -> tuple[str, str]:
    finish = "stop" if message["content"] else "tool_calls"
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    common = {"id": f"chatcmpl-{name}", "created": 1, "model": "scripted"}
    if not streamed:
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        whole = {**common, "object": "chat.completion", "choices": choices, "usage": usage}
        return "application/json", json.dumps(whole)
    chunks: list[dict[str, object]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    events = [json.dumps({**common, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
