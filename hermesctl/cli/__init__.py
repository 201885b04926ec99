"""The `hermesctl` command."""
