"""The one rule for long output: keep the head and the tail, and say where the rest is."""

import os
from typing import BinaryIO

from child_runner.masking import StreamMasker
from child_runner.workspace import Workspace
from hermesctl.protocol.home import private

SHOWN_BYTES = 30_000
SAVED_BYTES = 64 * 1024 * 1024


class Capture:
    """Takes output of any length in bounded memory. Secrets are masked first, so no cut can split one."""

    def __init__(self, workspace: Workspace, limit: int = SHOWN_BYTES) -> None:
        self._workspace = workspace
        self._masker = StreamMasker(workspace.masker)
        self._limit = limit
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0
        self._file: BinaryIO | None = None
        self._unsaved: str | None = None

    def write(self, data: bytes) -> None:
        self._add(self._masker.feed(data))

    def finish(self) -> str:
        self._add(self._masker.finish())
        if self._size <= self._limit:
            return self._head.decode(errors="replace")
        if self._file:
            self._file.close()
        if self._unsaved or not self._file:
            where = f"The rest could not be saved: {self._unsaved}"
        elif self._size > SAVED_BYTES:
            where = f"The first {SAVED_BYTES >> 20} MiB are in {self._file.name}"
        else:
            where = f"The whole output is in {self._file.name}"
        note = f"\n[... {self._size - self._limit:,} bytes left out. {where} ...]\n"
        return self._head.decode(errors="replace") + note + self._tail.decode(errors="replace")

    def _add(self, data: bytes) -> None:
        before, self._size = self._size, self._size + len(data)
        if self._size <= self._limit:
            self._head += data
            return
        half = self._limit // 2
        if before <= self._limit:
            data, before = bytes(self._head) + data, 0
            self._head = bytearray(data[: self._limit - half])
        self._tail += data[-half:]
        del self._tail[:-half]
        if before < SAVED_BYTES and not self._unsaved:
            self._save(data[: SAVED_BYTES - before])

    def _save(self, data: bytes) -> None:
        try:
            if not self._file:
                path = self._workspace.outputs / f"{os.urandom(4).hex()}.txt"
                self._file = open(path, "wb", buffering=0, opener=private)  # noqa: SIM115
            self._file.write(data)
        except OSError as error:
            self._unsaved = error.strerror


def shorten(text: str, workspace: Workspace, limit: int = SHOWN_BYTES) -> str:
    capture = Capture(workspace, limit)
    capture.write(text.encode(errors="replace"))
    return capture.finish()
