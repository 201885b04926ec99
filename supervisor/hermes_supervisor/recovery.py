"""Settle what a supervisor that was killed left unfinished: its agents read as crashed, with all they had."""

import contextlib
import logging
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from sqlite3 import Connection

import msgspec

from hermes_supervisor import worktrees
from hermes_supervisor.store import queries, rows
from hermes_supervisor.tree import ledger, results
from hermes_supervisor.tree.results import Ending
from hermes_supervisor.tree.tally import Tally
from hermesctl.protocol import events
from hermesctl.protocol.home import Home
from hermesctl.protocol.results import Worktree

_CRASHED = Ending("crashed", "The supervisor died while this agent was at work.")
Saved = dict[str, tuple[Worktree, tuple[events.FileChange, ...]]]
log = logging.getLogger(__name__)


def recover(home: Home) -> Callable[[Connection], None]:
    """Settle the folders now, before any new child runs. The archive is settled when it can be opened."""
    shutil.rmtree(home.state / "tmp", ignore_errors=True)
    return partial(_settle, {id: (worktree, changes) for id, worktree, changes in worktrees.recover(home)})


def _settle(saved: Saved, db: Connection) -> None:
    # The youngest first, so that a parent's children are settled before it.
    for (id,) in db.execute("SELECT id FROM agents WHERE result IS NULL ORDER BY +rowid DESC").fetchall():
        with _unless_garbled(id):
            _settle_agent(db, id, saved)
            log.warning("Agent %s was left unfinished, and now reads as crashed", id)
    for call_id, session_id in db.execute("SELECT id, session_id FROM calls WHERE batch IS NULL").fetchall():
        with _unless_garbled(call_id):
            ended = [child.result for child in _children(db, session_id, call_id) if child.result]
            seconds = max((result.duration_seconds for result in ended), default=0)
            _write(db, rows.end_call(call_id, results.batch_of(session_id, ended, seconds, [])))


@contextlib.contextmanager
def _unless_garbled(id: str) -> Iterator[None]:
    try:
        yield
    except msgspec.DecodeError as error:
        log.error("The record of %s cannot be read, and is left as it is: %s", id, error)


def _settle_agent(db: Connection, id: str, saved: Saved) -> None:
    stored, history = queries.agent(db, id), queries.transcript(db, id)
    assert stored
    node, tally = stored.node, Tally()
    last = history[-1].at if history else node.created_at
    for event in history:
        tally.add(event)
        if isinstance(event, events.Started):
            node.pid, node.duration_seconds = event.pid, round(last - event.at, 4)
        elif isinstance(event, events.Replied):
            tally.spend += ledger.spend_of(event)
    tally.spend += ledger.total(child.result for child in _children(db, id) if child.result)
    tally.add_changes(tuple(_changes(db, id)))
    tally.close_trace(last)
    if id in saved:
        tally.set_worktree(*saved[id])
    result = results.result_of(node, stored.charter.task_index, tally, _CRASHED)
    _write(db, rows.end_agent(results.ended_node(node, result), result))
    _write(db, rows.add_event(events.Ended(result, agent_id=id, at=last)))


def _changes(db: Connection, id: str) -> Iterator[events.FileChange]:
    """Of a whole branch, less what was done in worktrees below it."""
    for event in queries.transcript(db, id):
        if isinstance(event, events.ToolEnded):
            yield from event.changes
    for child in _children(db, id):
        if child.charter.fields.get("isolation") != "worktree":
            yield from _changes(db, child.node.id)


def _children(db: Connection, parent_id: str, call_id: str | None = None) -> list[queries.Stored]:
    sql = "SELECT id FROM agents WHERE parent_id = ? AND call_id = coalesce(?, call_id) ORDER BY rowid"
    found = db.execute(sql, (parent_id, call_id)).fetchall()
    return [child for (id,) in found if (child := queries.agent(db, id))]


def _write(db: Connection, write: rows.Write) -> None:
    db.execute(write.sql, write.values)
