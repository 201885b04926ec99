"""Start a call, follow it, and interrupt it."""

import asyncio
import itertools
import os
import re

from hermes_supervisor.admission import tool
from hermes_supervisor.admission.plan import Earlier
from hermes_supervisor.admission.request import read_request
from hermes_supervisor.store import queries
from hermes_supervisor.tree.agent import Call, new_id
from hermes_supervisor.tree.results import Ending
from hermes_supervisor.verbs.context import Context
from hermes_supervisor.verbs.overview import nest
from hermesctl.protocol import verbs
from hermesctl.protocol.events import Prompted, Replied, ToolEnded
from hermesctl.protocol.requests import ToolSpec
from hermesctl.protocol.results import Batch
from hermesctl.protocol.wire import DelegationError

_NAME = re.compile(r"\w[\w.:@-]{0,127}", re.ASCII)
_GATHER_SECONDS = 0.05


async def start(context: Context, verb: verbs.Start) -> verbs.Ticket:
    caller, forest = context.caller, context.forest
    authority = context.authority(verb.origin, verb.parent)
    if verb.lead and authority.by_model:
        raise DelegationError("An agent cannot start a lead agent. Use `delegate`.", "forbidden")
    earlier = await _earlier(context, verb)
    request = read_request(verb.request, earlier.charter.fields if earlier and not verb.lead else None)
    session_id = request.options.session or verb.session or new_id()
    if not _NAME.fullmatch(session_id):
        raise DelegationError(
            "`session` takes up to 128 letters, digits and _ . : @ -, from a letter or digit on."
        )
    plans = await forest.gate.admit(authority, request, lead=bool(verb.lead), earlier=earlier)
    if verb.call_id in forest.calls or not _NAME.fullmatch(verb.call_id):
        raise DelegationError("The call's id is malformed, or is in use.")
    call = forest.new_call(verb.call_id, caller.agent or session_id, request, plans)
    call.for_model, call.detached = authority.by_model, request.options.detach
    call.watched, call.asks = verb.watch or verb.ask, verb.ask and not caller.agent
    call.warnings = (
        [] if caller.agent else list(dict.fromkeys([*authority.config.warnings, *plans[0].warnings]))
    )
    forest.start(call)
    if not call.detached:
        caller.calls[call.id] = call
    ids = [agent.id for agent in call.agents]
    return verbs.Ticket(call.session.id, call.id, ids, call.detached, call.warnings)


async def follow(context: Context, verb: verbs.Follow) -> verbs.Update:
    call_id, call = await _find_call(context, verb.id)
    if call is None:
        return verbs.Update(call_id, batch=await _collect_stored(context, call_id))
    if verb.cursor is None:
        if not call.done.done():
            await asyncio.wait([call.done], timeout=verb.timeout)
        return verbs.Update(call_id, batch=_collect(context, call))
    first_look, call.watched = not call.watched, True
    at_once = first_look or call.done.done()
    if not at_once and (
        verb.cursor < call.event_count or await call.news.after(call.news.version, verb.timeout)
    ):
        await asyncio.wait([call.done], timeout=_GATHER_SECONDS)
    unseen = max(0, call.event_count - verb.cursor)
    events = list(itertools.islice(reversed(call.events), unseen))[::-1]
    nodes = nest(agent.node() for top in call.agents for agent in top.branch())
    approvals = [
        agent.approval
        for agent in context.forest.approvals.waiting.values()
        if agent.approval and agent.root.call is call
    ]
    return verbs.Update(call_id, call.event_count, events, nodes, approvals, _collect(context, call))


async def interrupt(context: Context, verb: verbs.Interrupt) -> Batch:
    call_id, call = await _find_call(context, verb.call_id)
    if call is None:
        return await _collect_stored(context, call_id)
    call.end(Ending("interrupted", "It was interrupted by its caller."))
    await asyncio.wait([call.done])
    _collect(context, call)
    return call.done.result()


async def describe(context: Context, verb: verbs.Describe) -> ToolSpec:
    authority = context.authority(verb.origin, verb.parent)
    grounding = context.forest.gate.grounding(authority, authority.grant.workdir)
    return tool.describe(authority.grant, authority.config.delegation, grounding)


def _collect(context: Context, call: Call) -> Batch | None:
    if not call.done.done():
        return None
    context.caller.calls.pop(call.id, None)
    if call.detached:
        context.archive.mark_collected(call.id)
    return call.done.result()


async def _collect_stored(context: Context, call_id: str) -> Batch:
    archive = context.archive
    batch = archive.unstored.get(call_id) or await archive.read(lambda db: queries.batch(db, call_id))
    if batch is None:
        raise DelegationError(f"The result of call {call_id} is not in the archive.", "not_found")
    archive.mark_collected(call_id)
    return batch


async def _find_call(context: Context, prefix: str) -> tuple[str, Call | None]:
    """The call's id, and the call itself unless only its batch is left."""
    caller, forest, archive = context.caller, context.forest, context.archive
    if prefix in caller.calls:
        return prefix, caller.calls[prefix]
    if prefix not in forest.calls:
        await archive.flush()
    if not caller.agent and archive.error:
        for call_id, batch in archive.unstored.copy().items():
            if prefix and any(id.startswith(prefix) for id in (call_id, batch.session_id)):
                return call_id, None
    found = await context.find(prefix, "calls", "sessions", "agents")
    if agent := forest.agents.get(found.id):
        if agent is caller.agent:
            raise DelegationError("An agent cannot wait for itself.", "forbidden")
        return agent.call.id, agent.call
    call_id = found.id
    if found.kind == "agents":
        call_id = (await context.stored(found.id)).call_id
    elif found.kind == "sessions" and archive.error and found.id in forest.sessions:
        call_id = forest.sessions[found.id].calls[0].id
    elif found.kind == "sessions":
        call_id = await archive.read(lambda db: queries.call_of_session(db, found.id))
    return call_id, caller.calls.get(call_id) or forest.calls.get(call_id)


async def _earlier(context: Context, verb: verbs.Start) -> Earlier | None:
    if verb.resume is not None:
        id = await context.one_agent(verb.resume)
    elif verb.lead == "last":
        folder = os.path.realpath(verb.origin.cwd)
        id = await context.archive.read(lambda db: queries.last_lead(db, folder))
        if not id:
            raise DelegationError(f"There is no conversation to continue in {folder}.", "not_found")
    else:
        return None
    last = await context.stored(id)
    if last.result is None:
        raise DelegationError(f"Agent {id} has not ended. Use `hermesctl steer {id} TEXT` to talk to it.")
    chain = [last]
    while before := chain[0].charter.continues:
        chain.insert(0, await context.stored(before))
    events = await context.archive.read(lambda db: [queries.transcript(db, link.node.id) for link in chain])
    history = [
        event for part in events for event in part if isinstance(event, Prompted | Replied | ToolEnded)
    ]
    if not history:
        raise DelegationError(f"Agent {id} never started, so it has no conversation. Delegate the task anew.")
    return Earlier(id, last.charter, list(history), last.result.worktree)
