"""Settle what a supervisor that was killed left unfinished: its agents read as crashed, with all they had."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection

from hermes_supervisor import worktrees
from hermes_supervisor.store import queries, rows
from hermes_supervisor.tree import ledger, results
from hermes_supervisor.tree.results import Ending
from hermes_supervisor.tree.tally import Tally
from hermesctl.protocol import events
from hermesctl.protocol.home import Home
from hermesctl.protocol.results import Result, Worktree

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
        _settle_agent(db, id, saved)
        log.warning("Agent %s was left unfinished, and now reads as crashed", id)
    for call_id, session_id in db.execute("SELECT id, session_id FROM calls WHERE batch IS NULL").fetchall():
        ended = _results_below(db, session_id)[call_id]
        seconds = max((result.duration_seconds for result in ended), default=0)
        db.execute(*rows.end_call(call_id, results.batch_of(session_id, ended, seconds, [])))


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
        elif isinstance(event, events.ToolEnded):
            tally.add_changes(event.changes)
    tally.spend += ledger.total(result for call in _results_below(db, id).values() for result in call)
    tally.close_trace(last)
    if id in saved:
        tally.set_worktree(*saved[id])
    result = results.result_of(node, stored.charter.task_index, tally, _CRASHED)
    db.execute(*rows.end_agent(results.ended_node(node, result), result))
    db.execute(*rows.add_event(events.Ended(result, agent_id=id, at=last)))


def _results_below(db: Connection, parent_id: str) -> defaultdict[str, list[Result]]:
    by_call = defaultdict(list)
    for (id,) in db.execute(
        "SELECT id FROM agents WHERE parent_id = ? ORDER BY rowid", (parent_id,)
    ).fetchall():
        if (child := queries.agent(db, id)) and child.result:
            by_call[child.call_id].append(child.result)
    return by_call
