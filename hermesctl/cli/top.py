"""`top`, also known as `agents` and `tasks`."""

import os

import click

from hermesctl.cli import output
from hermesctl.cli.parameters import json_option
from hermesctl.cli.tree import tree
from hermesctl.client import Client


@click.command()
@json_option
@click.pass_context
def top(ctx: click.Context, as_json: bool) -> None:
    """Watch and control every agent, live.

    Keys kill, pause, resume and steer agents, and answer approvals; ? lists them. While it is open, a
    dangerous command waits for your answer. Without a terminal, it prints what `tree` prints.

    `agents` and `tasks` are other names for it.
    """
    if as_json or not (output.is_screen(1) and os.isatty(0) and os.isatty(2)):  # Textual draws on 2.
        ctx.invoke(tree, as_json=as_json)
        return
    import asyncio

    from hermesctl.top.app import Top

    client = Client()
    client.tree(recent=0)  # Starts the supervisor, or says why not while the screen is still the shell's.
    if not os.environ.get("NO_COLOR"):
        os.environ.pop("NO_COLOR", None)  # Textual would obey an empty one.
    asyncio.run(Top(client.home).until_quit())


alias = click.Command("top", callback=top.callback, params=top.params, help=top.help, hidden=True)
