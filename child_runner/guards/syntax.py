"""tree-sitter's reading of bash, put right where the grammar and bash disagree."""

import re
import time
from collections.abc import Iterable, Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

LONGEST_BYTES = 4 * 1024 * 1024
# Too short to keep the parser busy, so not worth a clock.
SHORT_BYTES = 500
CPU_SECONDS = 1.0
PARSER_CPU_SECONDS = 0.5
MOST_PIPES = 1000

_BASH = Language(tree_sitter_bash.language())
_LINE_END = re.compile(rb"(?<!\\)\n")


class TooComplex(Exception):
    """Reading on would take more time or memory than a command deserves."""


class Budget:
    """Counts processor time, which a paused child does not use."""

    def __init__(self) -> None:
        self._steps = 0
        self._end = 0.0

    def spend(self) -> None:
        self._steps += 1
        if self._steps % 32 == 0:
            self._end = self._end or time.thread_time() + CPU_SECONDS
            if time.thread_time() > self._end:
                raise TooComplex


def parse(source: bytes) -> Node:
    if len(source) < SHORT_BYTES:
        return Parser(_BASH).parse(source).root_node
    if len(source) > LONGEST_BYTES:
        raise TooComplex
    # An error after a long pipeline costs the parser quadratic memory, in a step that cannot be stopped.
    # A trial without pipes tells those between commands, which make nodes, from those in text.
    if source.count(b"|") > MOST_PIPES:
        trial = _parse_in_time(source.replace(b"|", b"&"))
        if trial.descendant_count > 4 * MOST_PIPES:
            raise TooComplex
    return _parse_in_time(source)


def _parse_in_time(source: bytes) -> Node:
    end = time.thread_time() + PARSER_CPU_SECONDS
    try:
        return (
            Parser(_BASH)
            .parse(
                lambda offset, _: source[offset : offset + 4096],
                progress_callback=lambda _offset, _failed: time.thread_time() > end,
            )
            .root_node
        )
    except ValueError as error:
        raise TooComplex from error


def text_of(node: Node, source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def lines_of_words(nodes: Iterable[Node], source: bytes) -> list[list[list[Node]]]:
    """A command's nodes as lines, each of words, each of the pieces that touch.

    The grammar splits some words (`$a/$b/c`, or at a backslash and newline), and runs some lines together
    (after a pipeline of three, or before a backslash).
    """
    lines: list[list[list[Node]]] = [[]]
    end = -1
    for node in nodes:
        start = node.start_byte
        gap = source[end:start] if end >= 0 else b" "
        end = node.end_byte
        if source[start : start + 1] == b"\n" or (gap != b" " and _LINE_END.search(gap)):
            lines.append([[node]])
        elif gap.replace(b"\\\n", b""):
            lines[-1].append([node])
        else:
            lines[-1][-1].append(node)
    return lines


def chain(node: Node) -> Iterator[Node]:
    """The commands and operators of `a && b || c`, which the grammar nests as deep as they are many."""
    tails = []
    while node.type == "list":
        node, *tail = node.children
        tails.append(tail)
    yield node
    for tail in reversed(tails):
        yield from tail
