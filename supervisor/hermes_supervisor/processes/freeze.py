"""Pause and resume a tree of processes."""

import time
from collections.abc import Callable, Iterable
from signal import SIGCONT, SIGSTOP

from hermes_supervisor.processes import family
from hermes_supervisor.processes.sweep import Steps
from hermesctl.protocol.ancestry import Stat

_ORDERLY_SECONDS = 1.0
_LONGEST_SECONDS = 2.0


def freeze(listing: Callable[[], Iterable[Stat]]) -> Steps[list[Stat]]:
    """Stop them all, and return those that were running, parents first.

    A child is stopped only once its parent has: a shell that sees its job stop runs the next command.
    """
    stopped: dict[int, Stat] = {}
    out_of_reach: set[int] = set()
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < _LONGEST_SECONDS:
        running: set[int] = set()
        for process in listing():
            if process.state in "Tt" or family.is_dead(process) or process.pid in out_of_reach:
                continue
            running.add(process.pid)
            if process.parent not in running or elapsed > _ORDERLY_SECONDS:
                if family.send(process, SIGSTOP):
                    stopped[process.pid] = process
                else:
                    out_of_reach.add(process.pid)
        if not running:
            break
        yield 0.001
    return list(stopped.values())


def thaw(stopped: list[Stat]) -> None:
    for process in reversed(stopped):
        family.send(process, SIGCONT)
