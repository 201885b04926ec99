"""Remove old history, on request only."""

import shutil
from collections.abc import Collection
from sqlite3 import Connection

from hermesctl.protocol.home import Home
from hermesctl.protocol.verbs import Pruned

_OLD = """SELECT id FROM sessions WHERE used_at <= ?
    AND NOT EXISTS (SELECT 1 FROM calls WHERE session_id = sessions.id AND (uncollected OR batch IS NULL))"""


def prune(db: Connection, home: Home, before: float, live: Collection[str], dry_run: bool) -> Pruned:
    sessions = [row for row in db.execute(_OLD, (before,)) if row[0] not in live]
    agents = [
        row
        for session in sessions
        for row in db.execute("SELECT id FROM agents WHERE session_id = ?", session)
    ]
    if not dry_run:
        db.executemany("DELETE FROM events WHERE agent_id = ?", agents)
        db.executemany("DELETE FROM agents WHERE session_id = ?", sessions)
        db.executemany("DELETE FROM calls WHERE session_id = ?", sessions)
        db.executemany("DELETE FROM sessions WHERE id = ?", sessions)
        db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
        for (id,) in agents:
            shutil.rmtree(home.state / "output" / id, ignore_errors=True)
    return Pruned(len(sessions), len(agents))
