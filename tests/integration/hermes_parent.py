"""Run in Hermes's environment: one turn of a real agent, with the callbacks that its interfaces give it."""

import json
import os
import sys

from run_agent import AIAgent
from tools import approval
from tools.terminal_tool import set_approval_callback

base_url, prompt, *toolsets = sys.argv[1:]
events = []


def decide(command, *_, **__):
    return "once" if command.endswith("junk") else "deny"


if os.environ.get("HERMES_GATEWAY_SESSION"):
    chat = approval.get_current_session_key()
    approval.register_gateway_notify(
        chat, lambda asked: approval.resolve_gateway_approval(chat, decide(asked["command"]))
    )
else:
    set_approval_callback(decide)
agent = AIAgent(
    model="parents-model",
    provider="custom",
    base_url=base_url,
    api_key="sk-the-parents-own-key",
    enabled_toolsets=["delegation", *toolsets],
    quiet_mode=True,
    tool_progress_callback=lambda event, *_, **__: events.append(event),
)
answer = agent.run_conversation(prompt)["final_response"]
print("\n" + json.dumps({"answer": answer, "events": events, "cost": agent.session_estimated_cost_usd}))
