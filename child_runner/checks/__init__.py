"""Checks of what a child claims: its `verify` command, its output schema, its citations."""
