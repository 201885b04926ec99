import os
import platform
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import click
import msgspec

from benchmarks.race import environments
from benchmarks.race.chart import as_svg
from benchmarks.race.heats import race
from benchmarks.race.lineup import CONTENDERS, OURS, ROWS, Contender, Row
from benchmarks.race.report import Report, as_text, judge
from benchmarks.race.track import Track

Command = TypeVar("Command", bound=Callable[..., object])

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def _pick(option: str, choices: Mapping[str, object]) -> Callable[[Command], Command]:
    def parse(context: click.Context, parameter: click.Parameter, text: str) -> list[object]:
        names = {click.Choice(choices).convert(name.strip(), parameter, context) for name in text.split(",")}
        return [choice for name, choice in choices.items() if name in names]

    advice = f"Any of {', '.join(choices)}, joined by commas. All by default."
    return click.option(option, default=",".join(choices), callback=parse, help=advice)


@click.command()
@_pick("--contenders", {"ours" if one.name == OURS else one.name: one for one in CONTENDERS})
@_pick("--rows", {row.key: row for row in ROWS})
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--json", type=OUTPUT, help="Write every sample to this file.")
@click.option("--svg", type=OUTPUT, help="Write a chart to this file.")
@click.option("--isolated", is_flag=True, hidden=True)
def main(
    contenders: list[Contender],
    rows: list[Row],
    rounds: int,
    json: Path | None,
    svg: Path | None,
    isolated: bool,
) -> None:
    """Race hermes-supervisor against its peers, with the same instant model and the same shell commands.

    Peers are installed under .peers/ at first use; remove that folder to race their newest releases.
    A run that fails its checks ends the race with status 1. A missed target is only reported.
    """
    try:
        if not isolated:
            for path in filter(None, (json, svg)):
                path.parent.mkdir(parents=True, exist_ok=True)
            for contender in contenders:
                environments.install(contender)
            sys.exit(environments.run_isolated(sys.argv[1:]))
        report = _measure(contenders, rows, rounds)
        print(as_text(report))
        if json:
            json.write_bytes(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
        if svg:
            svg.write_text(as_svg(report))
    except (environments.RaceError, OSError) as error:
        raise click.ClickException(str(error)) from error


def _measure(contenders: list[Contender], rows: list[Row], rounds: int) -> Report:
    environments.raise_loopback()
    # Not /tmp, which may be in memory: archives are written to a real disk, as they are in use.
    with (
        TemporaryDirectory(prefix="race-", dir="/var/tmp", ignore_cleanup_errors=True) as scratch,
        closing(Track(Path(scratch))) as track,
    ):
        before = track.counts()
        samples = race(track, rows, contenders, rounds)
        after = track.counts()
    model_ms = (after.cpu_seconds - before.cpu_seconds) / after.calls * 1000
    versions = {contender.name: environments.version_of(contender) for contender in contenders}
    return Report(_machine(), rounds, versions, model_ms, [judge(row, samples[row.key]) for row in rows])


def _machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Python {platform.python_version()}"


main(prog_name="python -m benchmarks.race")
