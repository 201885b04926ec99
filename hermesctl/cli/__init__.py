"""The `hermesctl` command."""


def main() -> int:
    try:
        # Imported here, so that Ctrl-C during the imports shows no traceback.
        from hermesctl.cli.group import run

        return run()
    except KeyboardInterrupt:
        return 130
