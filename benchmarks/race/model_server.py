"""The instant model, in a process of its own. It prints its port.

`GET /counts` gives the calls so far, the replies held and its own CPU time. `GET /release` sends those held.
"""

import asyncio
import json
import re
import time
from typing import cast

from benchmarks.race.script import reply_to

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Model:
    def __init__(self) -> None:
        self._calls = 0
        self._held: list[tuple[asyncio.Transport, bytes]] = []

    def answer(self, path: bytes, body: bytearray, transport: asyncio.Transport) -> None:
        if path.endswith(b"/chat/completions"):
            self._calls += 1
            reply = reply_to(body)
            response = _response(reply.body, reply.media_type)
            if reply.hold:
                self._held.append((transport, response))
            else:
                transport.write(response)
        elif path == b"/counts":
            transport.write(_response(json.dumps([self._calls, len(self._held), time.process_time()])))
        elif path == b"/release":
            for waiting, response in [*self._held, (transport, _response("null"))]:
                waiting.write(response)
            self._held.clear()
        else:
            transport.write(_response("{}", status="404 Not Found"))


class Http(asyncio.Protocol):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._data = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._data += data
        head = self._data.find(b"\r\n\r\n")
        if head < 0:
            return
        length = LENGTH.search(self._data, 0, head)
        if len(self._data) >= head + 4 + (int(length[1]) if length else 0):
            request, self._data = self._data, bytearray()
            self._model.answer(bytes(request[:head].split()[1]), request, self._transport)


def _response(body: str, media_type: str = "application/json", status: str = "200 OK") -> bytes:
    head = f"HTTP/1.1 {status}\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def main() -> None:
    model = Model()
    server = await asyncio.get_running_loop().create_server(lambda: Http(model), "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
