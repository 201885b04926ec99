"""Scrolling text that takes no markup, and draws only what is on the screen."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from hermesctl.views.text import visible

MOST_LINES = 10_000


class Line(NamedTuple):
    """`text` is raw, and may be many lines. A `lead` that ends in a bar is drawn before each of them."""

    text: str
    style: str = ""
    lead: str = ""


class Pager(ScrollView, can_focus=True):
    """With `exact`, lines break at the edge and not between words, so that no blank is lost."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "scroll_up"),
        Binding("j", "scroll_down"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]

    def __init__(self, lines: Iterable[Line] = (), *, exact: bool = False) -> None:
        super().__init__()
        self.lines = list(lines)
        self._exact = exact
        self._rows: list[Line] = []
        self._columns = 0
        self._following = False

    @property
    def at_end(self) -> bool:
        return bool(self._columns) and self.scroll_offset.y + self.size.height >= len(self._rows)

    def clear(self, *, follow: bool) -> None:
        """With `follow`, the end stays in view as lines come, until the user scrolls away from it."""
        self.replace([])
        self.scroll_to(y=0, animate=False, force=True)
        self._following = follow

    def replace(self, lines: list[Line]) -> None:
        self.lines, self._rows = [], []
        self.extend(lines)

    def extend(self, lines: list[Line]) -> None:
        if len(self.lines) + len(lines) > MOST_LINES:
            note = Line("Earlier lines are left out. `hermesctl show` has them.", "dim")
            self.lines, self._rows, lines = [], [], [note, *(self.lines + lines)[-MOST_LINES // 2 :]]
        self.lines += lines
        if self._columns:
            self._rows += [row for line in lines for row in _wrapped(line, self._columns, self._exact)]
        self._fit()

    def on_resize(self) -> None:
        if self._columns != self.scrollable_content_region.width:
            self._columns = self.scrollable_content_region.width
            self.replace(self.lines)
        self._fit()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = self.at_end

    def _fit(self) -> None:
        following = self._following
        self.virtual_size = Size(0, len(self._rows))
        self.scroll_to(y=len(self._rows) if following else self.scroll_y, animate=False, force=True)
        self._following = following
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        text, style, lead = self._rows[index] if index < len(self._rows) else Line("")
        strip = Strip([Segment(lead, Style(dim=True)), Segment(text, Style.parse(style))])
        return strip.adjust_cell_length(self._columns, Style.null())


def _wrapped(line: Line, columns: int, exact: bool) -> Iterator[Line]:
    lead, room = line.lead, max(2, columns - cell_len(line.lead))
    margin = ("│ " if lead.endswith("│ ") else "").rjust(cell_len(lead))
    for text in visible(line.text).expandtabs().split("\n"):
        # textwrap counts characters, and a wide one takes two cells.
        for piece in [text] if exact or len(text) <= room else textwrap.wrap(text, room) or [""]:
            for row in chop_cells(piece, room) if cell_len(piece) > room else [piece]:
                yield Line(row, line.style, lead)
                lead = margin
