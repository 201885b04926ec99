"""`approvals`, `approve` and `deny`."""

import click

from hermesctl.cli import output
from hermesctl.cli.parameters import id_argument, json_option
from hermesctl.client import Client
from hermesctl.views.approval import request


@click.command()
@json_option
def approvals(as_json: bool) -> None:
    """List the commands that wait for an answer."""
    waiting = Client().approvals()
    advice = (
        "Answer with `hermesctl approve ID` or `hermesctl deny ID`." if waiting else "Nothing is waiting."
    )
    output.report({"approvals": waiting}, "\n\n".join([*map(request, waiting), advice]), as_json)


@click.command()
@id_argument
@json_option
def approve(id: str, as_json: bool) -> None:
    """Allow a waiting command, once.

    ID is the request's or its agent's.
    """
    approval = Client().approve(id)
    output.report({"approved": True, "approval": approval}, f"{request(approval)}\nApproved.", as_json)


@click.command()
@id_argument
@json_option
def deny(id: str, as_json: bool) -> None:
    """Refuse a waiting command.

    ID is the request's or its agent's. The agent is told, and carries on.
    """
    approval = Client().deny(id)
    output.report({"approved": False, "approval": approval}, f"{request(approval)}\nDenied.", as_json)
