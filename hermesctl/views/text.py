"""Make a child's text safe for a terminal, and fit text to one."""

import re
import unicodedata

# Controls, and what reorders or hides text. The joiners stay: Persian and emoji are written with them.
_UNSAFE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def visible(text: str, *, exact: bool = False) -> str:
    """Spell out whatever a terminal would obey or hide, as `\\x1b` or `\\u202e`. Line ends stay.

    `exact` also spells out tabs, odd spaces and joiners, for text that someone must vouch for.
    """
    if text.isprintable():
        return text
    if exact:
        return "".join(char if char.isprintable() or char == "\n" else _spelled(char) for char in text)
    return re.sub(_UNSAFE, lambda match: _spelled(match[0]), text.replace("\r\n", "\n"))


def _spelled(char: str) -> str:
    return char.encode("unicode_escape").decode()


def one_line(text: str, columns: int | None = None) -> str:
    """Safe text on one line, cut to `columns`."""
    line = visible(" ".join(text.split()))
    return line if columns is None else fit(line, columns)


def indented(text: str, margin: str = "  ") -> str:
    """Safe text with a margin on every line, so that none of it can pass for ours."""
    return "\n".join(margin + line if line else margin.rstrip() for line in visible(text).split("\n"))


def width(text: str) -> int:
    """The columns that safe, uncoloured text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0
        if unicodedata.category(char) in ("Mn", "Me", "Cf")
        else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def fit(text: str, columns: int) -> str:
    if len(text) <= 4 * columns and width(text) <= columns:
        return text
    if columns > 0 and text[:columns].isascii():
        return text[: columns - 1] + "…"
    used = 0
    for index, char in enumerate(text):
        used += width(char)
        if used >= columns:
            return text[:index] + "…" if columns > 0 else ""
    return text


def shortened(text: str, most_lines: int = 20, most_chars: int = 2000) -> str:
    """The head and the tail of a long text, with a line that says how much is left out."""
    if len(text) <= most_chars and text.count("\n") <= most_lines:
        return text
    head = "\n".join(text[: most_chars // 2].split("\n")[: most_lines // 2])
    tail = "\n".join(text[-most_chars // 2 :].split("\n")[-most_lines // 2 :])
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out; --full shows them]\n{tail}"
