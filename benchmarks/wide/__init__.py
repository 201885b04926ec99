"""Time every verb and tool through Python, the CLI and MCP, at the usual size and at ten times it."""
