"""The agent: one model loop and its tools, in a process of its own."""
