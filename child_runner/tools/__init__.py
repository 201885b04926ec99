"""The tools that a child may be granted, one to a file."""
