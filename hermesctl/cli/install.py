"""`install`, a group of verbs."""

import click

from hermesctl.cli.install_hermes import hermes


@click.group(commands=[hermes])
def install() -> None:
    """Connect the supervisor to another program."""
