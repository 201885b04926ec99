"""Standard output carries the report; standard error, everything else."""

import contextlib
import json
import os
import sys
from typing import TextIO

import click
import msgspec

from hermesctl.views.text import visible

COMPLETED, NOT_COMPLETED, REFUSED, INTERRUPTED = 0, 1, 2, 130


def say(text: str) -> bool:
    """Print a view on standard output. False if the reader has left."""
    return write(_encoded(text, sys.stdout))


def emit(document: object, *, one_line: bool = False) -> bool:
    """Print JSON. It is all ASCII, so nothing in it can act on a terminal."""
    indent = 2 if os.isatty(1) and not one_line else None
    return write(json.dumps(msgspec.to_builtins(document), indent=indent).encode() + b"\n")


def report(document: object, text: str, as_json: bool) -> None:
    if as_json:
        emit(document)
    else:
        say(text)


def write(data: bytes) -> bool:
    try:
        _write_all(1, data)
    except BrokenPipeError:
        return False
    return True


def tell(text: str) -> None:
    """Print a view on standard error. Work goes on even if nobody reads it."""
    with contextlib.suppress(OSError):
        _write_all(2, _encoded(text, sys.stderr))


def warn(message: str) -> None:
    tell(f"{click.style('Warning:', fg='yellow')} {visible(message)}")


def fail(message: str, as_json: bool) -> None:
    if as_json:
        with contextlib.suppress(OSError):
            emit({"error": message})
    if not (as_json and os.isatty(1)):
        tell(f"{click.style('Error:', fg='red')} {visible(message)}")


def columns() -> int | None:
    """The width of standard output, if it is a terminal."""
    return (os.get_terminal_size(1).columns or 80) if os.isatty(1) else None


def is_screen(descriptor: int) -> bool:
    return os.isatty(descriptor) and os.environ.get("TERM") != "dumb"


def _encoded(text: str, stream: TextIO | None) -> bytes:
    if stream is None:
        return b""
    if os.environ.get("NO_COLOR") or not is_screen(stream.fileno()):
        text = click.unstyle(text)
    return f"{text}\n".encode(stream.encoding, "backslashreplace")


def _write_all(descriptor: int, data: bytes) -> None:
    # Unbuffered, so that Python has nothing left to flush, and to complain of, at exit.
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
