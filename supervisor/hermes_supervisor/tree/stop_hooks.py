"""Run an ended agent's `subagent_stop` hooks, in a new process, since its own may have been killed."""

import asyncio
from typing import Any

from child_runner import messages
from hermes_supervisor.processes.pool import Pool, SpawnError
from hermes_supervisor.tree import briefing
from hermes_supervisor.tree.agent import Agent
from hermes_supervisor.tree.journal import Journal
from hermesctl.protocol.events import Noted
from hermesctl.protocol.results import Result

_SECONDS_WHEN_INTERRUPTED = 3


async def run_stop_hooks(
    agent: Agent, result: Result, pool: Pool, journal: Journal, spawn_seconds: float
) -> None:
    hooks = agent.authority.settings.hooks.subagent_stop
    if not hooks or agent.pid is None:
        return
    agent.authority = agent.plan.authority  # Its worktree, if it had one, is gone.
    seconds = sum(hook.timeout + 5 for hook in hooks)
    if result.status == "interrupted":
        seconds = _SECONDS_WHEN_INTERRUPTED
    finished: asyncio.Future[None] = asyncio.Future()

    def listen(batch: list[messages.Up]) -> None:
        for message in batch:
            if isinstance(message, Noted):
                journal.record(agent, message)
            elif isinstance(message, messages.Finished):
                finished.set_result(None)

    try:
        worker = agent.worker = await asyncio.wait_for(pool.take(), spawn_seconds)
        worker.listener = listen
        worker.send(messages.StopHooks(briefing.seat_of(agent), result))
        either: list[asyncio.Future[Any]] = [finished, worker.exited]
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        await worker.tear_down(idle=finished.done())
    except (SpawnError, OSError) as error:
        journal.record(agent, Noted(f"The subagent_stop hooks did not run: {error}"))
    agent.worker = None
