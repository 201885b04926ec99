"""`kill`, `pause`, `resume` and `steer`."""

import click

from hermesctl.cli import output
from hermesctl.cli.parameters import id_argument, json_option
from hermesctl.client import Client
from hermesctl.views.figures import plural


@click.command()
@id_argument
@json_option
def kill(id: str, as_json: bool) -> None:
    """End a branch, or a whole session.

    It returns once none of the branch's processes is left. The siblings and the parent carry on.
    """
    _report("Ended", Client().kill(id), as_json)


@click.command()
@id_argument
@json_option
def pause(id: str, as_json: bool) -> None:
    """Stop a branch's processes and clocks."""
    _report("Paused", Client().pause(id), as_json)


@click.command()
@id_argument
@json_option
def resume(id: str, as_json: bool) -> None:
    """Continue a paused branch."""
    _report("Resumed", Client().resume(id), as_json)


@click.command()
@id_argument
@click.argument("text")
@json_option
def steer(id: str, text: str, as_json: bool) -> None:
    """Tell a running agent something, at its next turn.

    \b
    Example:
      hermesctl steer 3f2a "leave the tests as they are"
    """
    _report("Steered", Client().steer(id, text), as_json)


def _report(done: str, ids: list[str], as_json: bool) -> None:
    text = f"{done} {plural(len(ids), 'agent')}" + (f": {' '.join(ids)}" if ids else ".")
    output.report({"agent_ids": ids}, text, as_json)
