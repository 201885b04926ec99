"""An option for every field of a request. The supervisor checks the values."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., object])


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _schema(text: str) -> object:
    from hermesctl.cli import request_file

    inline = text.lstrip().startswith("{")
    return (
        request_file.parse(text, "--output-schema", schema=True)
        if inline
        else request_file.read(text, schema=True).value
    )


_OPTIONS: dict[str, dict[str, Any]] = {
    "--context": {"help": "What the child needs to know. It sees nothing else."},
    "--toolsets": {"type": _names, "metavar": "A,B", "help": "Of terminal, file, web, mcp; '' for none."},
    "--role": {
        "type": click.Choice(["leaf", "orchestrator"]),
        "help": "An orchestrator may delegate, if delegation.max_spawn_depth is 2 or more.",
    },
    "--agent": {"metavar": "NAME", "help": "worker (default), explore, review, or one of your own."},
    "--read-only/--no-read-only": {"help": "Inspect only: nothing can be changed."},
    "--workdir": {"type": click.Path(file_okay=False), "metavar": "DIR", "help": "Default: this folder."},
    "--isolation": {"type": click.Choice(["none", "worktree"]), "help": "Work on a git branch of its own."},
    "--verify": {"metavar": "COMMAND", "help": "Must exit 0 for the task to count as completed."},
    "--output-schema": {"type": _schema, "metavar": "JSON|FILE", "help": "A JSON Schema for the result."},
    "--max-iterations": {"type": int, "metavar": "N", "help": "Model turns that may call tools."},
    "--max-tokens": {"type": int, "metavar": "N", "help": "Token budget, descendants included."},
    "--max-cost-usd": {"type": float, "metavar": "USD", "help": "Cost budget, descendants included."},
    "--max-seconds": {"type": float, "metavar": "N", "help": "Time budget. A pause does not count."},
    "--model": {"metavar": "NAME", "help": "Default: the config's."},
    "--reasoning-effort": {"metavar": "LEVEL", "help": "Such as low, medium or high."},
    "--provider": {"metavar": "NAME", "help": "Default: the config's."},
    "--base-url": {"metavar": "URL", "help": "The model's endpoint."},
    "--api-key": {"metavar": "KEY", "help": "Other users can see it in `ps`: prefer the home's .env."},
    "--allowed-agents": {"type": _names, "metavar": "A,B", "help": "The only agents that may be used."},
    "--session": {"metavar": "NAME", "help": "Share a session, and its slots, with other calls."},
    "--sequential/--no-sequential": {"help": "Run the tasks one at a time, in order."},
    "--detach/--no-detach": {"help": "Return at once, and collect the result with `wait`."},
}


def field_options(*left_out: str) -> Callable[[F], F]:
    """The command gets each field as a keyword, which is None unless its option was given."""

    def decorate(command: F) -> F:
        command = ask_option(quiet_option(command))
        for flag, settings in reversed(_OPTIONS.items()):
            if flag.partition("/")[0] not in left_out:
                command = click.option(flag, default=None, **settings)(command)
        return command

    return decorate


def given(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


ask_option = click.option(
    "--ask", is_flag=True, help="With no terminal, let dangerous commands wait for `approve` or `deny`."
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
