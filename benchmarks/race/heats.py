"""Take the samples. Contenders take turns, and each round starts with a different one."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import psutil

from benchmarks.race.lineup import ROWS, Contender, Row
from benchmarks.race.track import Runner, Track

Samples = dict[str, list[float]]

# Work that a contender does after its result must not fall into the next one's time.
QUIET_SECONDS = 0.03
MEMORY_ROUNDS = 3


def race(
    track: Track, rows: Sequence[Row], contenders: Sequence[Contender], rounds: int
) -> dict[str, Samples]:
    """By row and contender, in the row's unit."""
    figures: dict[str, Samples] = {row.key: {one.name: [] for one in contenders} for row in rows}
    with ExitStack() as stack:
        # Also when no row is warm: a first start fills the home and the disk cache.
        runners = {one: stack.enter_context(Runner(one, track)) for one in contenders}
        for runner in runners.values():
            runner.run(ROWS[0])
        for row in (row for row in rows if row.kind == "warm"):
            for runner in runners.values():
                runner.run(replace(row, commands=min(row.commands, 2)))
            for one in _turns(row, contenders, rounds):
                figures[row.key][one.name].append(runners[one].run(row) * 1000)
    for row in (row for row in rows if row.kind != "warm"):
        cold = row.kind == "cold"
        for one in _turns(row, contenders, rounds if cold else min(rounds, MEMORY_ROUNDS)):
            _clear(track)
            with Runner(one, track) as runner:
                figures[row.key][one.name].append(_cold(runner, row) if cold else _memory(runner, row, track))
    return figures


def _turns(row: Row, contenders: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    print(f"{row.title} ...", file=sys.stderr)
    for number in range(rounds * row.repeats):
        for place in range(len(contenders)):
            _settle()
            yield contenders[(number + place) % len(contenders)]


def _cold(runner: Runner, row: Row) -> float:
    runner.run(row)
    return (runner.answered - runner.started) * 1000


def _memory(runner: Runner, row: Row, track: Track) -> float:
    """Each child has run a command and waits for the model, as real children mostly do."""
    runner.begin(row)
    runner.wait_until_held()
    _settle()
    total = 0
    for process in _contending(track):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    track.release()
    runner.finish()
    return total / 1e6


def _contending(track: Track) -> list[psutil.Process]:
    """Orphans too, such as a daemon: this process is their init."""
    return [
        process for process in psutil.Process().children(recursive=True) if process.pid != track.model.pid
    ]


def _clear(track: Track) -> None:
    left = _contending(track)
    for process in left:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(left)


def _settle() -> None:
    """Wait, for a second at most, until the race's other processes use next to no CPU."""
    for _ in range(round(1 / QUIET_SECONDS)):
        before = _cpu_seconds()
        time.sleep(QUIET_SECONDS)
        if abs(_cpu_seconds() - before) < QUIET_SECONDS / 10:
            return


def _cpu_seconds() -> float:
    total = 0.0
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(OSError):
            # What clock_getcpuclockid(3) returns. /proc counts only in ticks of 10 ms.
            total += time.clock_gettime(~pid << 3 | 2)
    return total
