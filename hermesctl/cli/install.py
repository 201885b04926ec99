"""`install`, a group of verbs."""

import click

from hermesctl.cli.install_hermes import hermes
from hermesctl.cli.install_service import service


@click.group(commands=[hermes, service])
def install() -> None:
    """Connect the supervisor to another program."""
