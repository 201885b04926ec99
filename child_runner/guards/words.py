"""The values that a shell word may have, as far as they can be known without running anything.

A value is a string, in which private-use characters stand for what is not known. They survive being
joined, split and parsed again, as in `bash -c "rm -rf $x"`.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from tree_sitter import Node

from child_runner.guards.syntax import TooComplex, text_of

UNKNOWN = "\ue000"
# Downloaded or decoded text, which nobody has read.
UNSEEN = "\ue001"
# Marks a path that `find` came upon, at any depth.
FOUND = "\ue002"
_FIELD_END = "\ue003"

MOST_VALUES = 256
LONGEST_VALUE = 8 * 1024 * 1024

Values = tuple[str, ...]
Variables = Mapping[str, Values]

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')
_NAME = re.compile(r"\w+")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_SPACES = dict.fromkeys(map(ord, " \t\n"), _FIELD_END)


def is_known(value: str) -> bool:
    return UNKNOWN not in value and UNSEEN not in value


def blurred(values: Iterable[str]) -> str:
    """Something made from these values."""
    return UNSEEN if any(UNSEEN in value for value in values) else UNKNOWN


def shown(value: str) -> str:
    text = value[:200].replace(FOUND, "").replace(UNKNOWN, "$…").replace(UNSEEN, "$…")
    return text if text.isprintable() else ascii(text)


def fields(value: str) -> list[str]:
    return [field for field in value.split(_FIELD_END) if field] if _FIELD_END in value else [value]


class Expander:
    """`output` walks a substitution, and tells what it would print."""

    def __init__(self, source: bytes, lookup: Callable[[str], Values], output: Callable[[Node], str]) -> None:
        self._source = source
        self._lookup = lookup
        self._output = output

    def word(self, nodes: Sequence[Node], split: bool = True) -> Values:
        """One value for each way that the script may have gone. Pass each to `fields` if `split`."""
        if len(nodes) == 1 and nodes[0].type == "word":
            text = text_of(nodes[0], self._source)
            if "\\" not in text and text[:1] not in "~\n":
                return (text,)
        pieces = [
            piece for node in nodes for piece in (node.children if node.type == "concatenation" else [node])
        ]
        values = _joined(self._pieces(pieces, split))
        if split and any(self._source[piece.start_byte : piece.end_byte] == b"{" for piece in pieces):
            return tuple(_FIELD_END.join(_unbraced(value)) for value in values)
        return values

    def quoted(self, node: Node, start: int, end: int) -> Values:
        """Text between double quotes, or a here-document's."""
        parts: list[Values] = []
        for child in node.named_children:
            if child.type not in ("string_content", "heredoc_content"):
                text = text_of(child, self._source)
                # The grammar counts the white space before an expansion as part of it.
                parts += [self._literal(start, child.start_byte), (text[: len(text) - len(text.lstrip())],)]
                parts.append(self._expansion(child))
                start = child.end_byte
        return _joined([*parts, self._literal(start, end)])

    def _literal(self, start: int, end: int) -> Values:
        text = self._source[start:end].decode(errors="replace")
        return (_QUOTED_ESCAPE.sub(r"\1", text) if "\\" in text else text,)

    def _pieces(self, pieces: Sequence[Node], split: bool) -> Iterator[Values]:
        after_dollar = False
        for index, piece in enumerate(pieces):
            kind, text = piece.type, text_of(piece, self._source)
            if kind in ("word", "number", "variable_name"):
                text = text.lstrip("\n")
                if after_dollar and (name := _NAME.match(text)):
                    yield self._lookup(name[0])
                    text = text[name.end() :]
                elif index == 0 and text.startswith("~"):
                    user, slash, rest = text[1:].partition("/")
                    yield (UNKNOWN,) if user else self._lookup("HOME")
                    text = slash + rest
                yield (_ESCAPE.sub(r"\1", text),)
            elif kind == "string":
                yield self.quoted(piece, piece.start_byte + text.find('"') + 1, piece.end_byte - 1)
            elif kind == "raw_string":
                yield (text[1:-1],)
            elif kind == "ansi_c_string":
                yield (_unescaped(text[2:-1]),)
            elif kind == "brace_expression":
                yield (text[1:].partition(".")[0],)
            elif kind != "$":
                values = self._expansion(piece) if piece.is_named else (text,)
                yield tuple(value.translate(_SPACES) for value in values) if split else values
            after_dollar = kind == "$"

    def _expansion(self, node: Node) -> Values:
        if node.type == "simple_expansion":
            return self._lookup(text_of(node, self._source).strip()[1:])
        if node.type == "expansion" and (children := node.children[1:-1]):
            name, *rest = children
            values = self._lookup(text_of(name, self._source).removesuffix("[@]"))
            if not rest or rest[0].type in ("?", ":?"):
                self._output(node)
                return values
            if rest[0].type in ("-", ":-", "=", ":="):
                default = self.word(rest[1:], split=False)
                return values if all(map(is_known, values)) and all(values) else values + default
        if node.type == "array":
            return tuple(value for child in node.named_children for value in self.word([child])) or ("",)
        output = self._output(node)
        return (output.rstrip("\n") if node.type == "command_substitution" else blurred([output]),)


def _joined(parts: Iterable[Values]) -> Values:
    rows: list[list[str]] = [[]]
    size = 0
    for part in parts:
        if len(part) == 1:
            for row in rows:
                row.append(part[0])
        elif len(rows) * len(part) > MOST_VALUES:
            rows = [[*row, blurred(part)] for row in rows]
        else:
            rows = [[*row, value] for row in rows for value in part]
        size += len(rows) * (8 + max(map(len, part)))
        if size > LONGEST_VALUE:
            raise TooComplex
    return tuple(map("".join, rows))


def _unbraced(value: str) -> list[str]:
    done, waiting = list[str](), [value]
    while waiting:
        if len(done) + len(waiting) > MOST_VALUES or len(value) > 4096:
            return [blurred([value])]
        text = waiting.pop()
        if found := _BRACES.search(text):
            waiting += (
                text[: found.start()] + item + text[found.end() :] for item in found[1].split(",")[::-1]
            )
        else:
            done.append(text)
    return done


def _unescaped(text: str) -> str:
    known_escapes_only = re.sub(r"\\([abfnrtvxuU\\'\"0-3])|\\", lambda m: m[0] if m[1] else "\\\\", text)
    return codecs.decode(
        known_escapes_only.encode("latin-1", "backslashreplace"), "unicode_escape", "replace"
    )
