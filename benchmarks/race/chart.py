"""The results as an SVG: a panel of bars for each row, each on a linear scale of its own from zero."""

from html import escape

from benchmarks.race.lineup import OURS
from benchmarks.race.report import Report, RowResult, number

MARGIN, PANEL, LABEL, BAR, LINE = 20, 430, 125, 215, 22


def as_svg(report: Report) -> str:
    panel_height = LINE * (len(report.versions) + 2)
    width, height = 2 * (PANEL + MARGIN), (len(report.rows) + 1) // 2 * panel_height + 3 * MARGIN
    panels = (
        f'<g transform="translate({MARGIN + index % 2 * PANEL} {MARGIN + index // 2 * panel_height})">\n'
        f"{_panel(row)}\n</g>"
        for index, row in enumerate(report.rows)
    )
    note = f"Shorter is better. Bars are medians; lines run from least to most. {report.machine}."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            'font-family="sans-serif" font-size="13" fill="#1f2328" role="img">',
            f"<title>{OURS} and its peers, with an instant model</title>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
            *panels,
            f'<text x="{MARGIN}" y="{height - MARGIN}" font-size="11" fill="#59636e">{escape(note)}</text>',
            "</svg>\n",
        ]
    )


def _panel(row: RowResult) -> str:
    scale = BAR / max(figure.high for figure in row.figures.values())
    parts = [f'<text y="12" font-weight="bold">{escape(row.title)}</text>']
    for place, (name, figure) in enumerate(row.figures.items(), 1):
        y, colour = place * LINE + 10, "#0969da" if name == OURS else "#afb8c1"
        bar, low, high = figure.median * scale, LABEL + figure.low * scale, LABEL + figure.high * scale
        parts += [
            f'<text x="{LABEL - 8}" y="{y + 4}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABEL}" y="{y - 8}" width="{bar:.1f}" height="16" fill="{colour}"/>',
            f'<path d="M{low:.1f} {y}H{high:.1f}" stroke="#1f2328"/>',
            f'<text x="{high + 6:.1f}" y="{y + 4}">{number(figure.median)} {row.unit}</text>',
        ]
    return "\n".join(parts)
