"""The daemon: it admits, starts, watches and ends every agent, and runs no agent code itself."""
