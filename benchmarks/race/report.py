"""The results of a race, and their table."""

from statistics import median

import msgspec

from benchmarks.race.lineup import BEST, OURS, Row


class Figure(msgspec.Struct, frozen=True):
    median: float
    low: float
    high: float
    samples: list[float]


class Verdict(msgspec.Struct, frozen=True):
    """`ratio` is the rival's median over ours."""

    against: str
    rival: str
    ratio: float
    target: float
    met: bool


class RowResult(msgspec.Struct, frozen=True):
    key: str
    title: str
    unit: str
    figures: dict[str, Figure]
    verdicts: list[Verdict]


class Report(msgspec.Struct, frozen=True):
    machine: str
    rounds: int
    versions: dict[str, str]
    model_cpu_ms_per_call: float
    rows: list[RowResult]


def judge(row: Row, samples: dict[str, list[float]]) -> RowResult:
    figures = {name: Figure(median(taken), min(taken), max(taken), taken) for name, taken in samples.items()}
    peers = {name: figure.median for name, figure in figures.items() if name != OURS}
    verdicts = []
    for against, target in row.targets.items():
        rival = min(peers, key=peers.__getitem__, default="") if against == BEST else against
        if rival in peers and OURS in figures:
            ratio = peers[rival] / figures[OURS].median
            verdicts.append(Verdict(against, rival, ratio, target, ratio >= target))
    return RowResult(row.key, row.title, row.unit, figures, verdicts)


def number(value: float) -> str:
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def as_text(report: Report) -> str:
    figures = [["Median (least-most)", *(f"{name} {version}" for name, version in report.versions.items())]]
    verdicts = [["Their figure over ours", "Against", "Ratio", "Target", ""]]
    for row in report.rows:
        cells = (
            f"{number(one.median)} ({number(one.low)}-{number(one.high)})" for one in row.figures.values()
        )
        figures.append([f"{row.title}, {row.unit}", *cells])
        for verdict in row.verdicts:
            rival = f"{BEST}: {verdict.rival}" if verdict.against == BEST else verdict.rival
            outcome = "met" if verdict.met else "MISSED"
            verdicts.append([row.title, rival, f"{verdict.ratio:.2f}x", f"{verdict.target:g}x", outcome])
    note = (
        f"{report.machine}. Rounds: {report.rounds}. "
        f"The model itself used {report.model_cpu_ms_per_call:.2f} ms of CPU a call."
    )
    return "\n\n".join([*(_markdown(table) for table in (figures, verdicts) if table[1:]), note])


def _markdown(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
