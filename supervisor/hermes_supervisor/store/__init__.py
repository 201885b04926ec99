"""The archive: every transcript and result, in SQLite."""
