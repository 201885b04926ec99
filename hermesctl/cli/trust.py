"""`trust`."""

import click

from hermesctl.cli import output
from hermesctl.cli.parameters import json_option
from hermesctl.client import Client
from hermesctl.views.text import visible


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False))
@click.option("--revoke", is_flag=True, help="Take the trust back.")
@json_option
def trust(folder: str, revoke: bool, as_json: bool) -> None:
    """Let a project instruct the agents that work in it.

    Children then read its AGENTS.md, rules, agents and skills. DIR defaults to this folder.
    """
    path = Client().trust(folder, trusted=not revoke)
    text = f"{visible(path)} is {'not ' * revoke}trusted."
    output.report({"path": path, "trusted": not revoke}, text, as_json)
