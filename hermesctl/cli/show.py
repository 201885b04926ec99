"""`show`."""

import click

from hermesctl.cli import output
from hermesctl.cli.parameters import id_argument, json_option
from hermesctl.client import Client
from hermesctl.views import transcript


@click.command()
@id_argument
@click.option("--full", is_flag=True, help="Cut no long text.")
@click.option("--markdown", is_flag=True, help="Export the whole history as Markdown.")
@json_option
def show(id: str, full: bool, markdown: bool, as_json: bool) -> None:
    """Show an agent's history, step by step.

    Prompts, calls, outputs, timings and cost, whether it is running or has ended.

    \b
    Examples:
      hermesctl show 3f2a
      hermesctl show 3f2a --markdown > transcript.md
    """
    if markdown and as_json:
        raise click.UsageError("Choose one of --markdown and --json.")
    record = Client().show(id)
    if as_json:
        output.emit(record)
    else:
        output.say(transcript.as_markdown(record) if markdown else transcript.as_text(record, full=full))
