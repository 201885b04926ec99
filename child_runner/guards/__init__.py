"""What stands between a tool call and its running: the judge of dangerous commands, and hooks."""
