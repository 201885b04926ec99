"""Hermes Agent's own `delegate_task`, called as its parent agent would call it."""

import json

from run_agent import AIAgent
from tools.delegate_tool import delegate_task

from benchmarks.race.contenders import KEY, MODEL, base_url, serve

parent = AIAgent(
    model=MODEL,
    provider="custom",
    base_url=base_url(),
    api_key=KEY,
    enabled_toolsets=["terminal", "file", "web", "delegation"],
    quiet_mode=True,
    skip_context_files=True,
    skip_memory=True,
)


def run(goals: list[str]) -> list[str]:
    results = json.loads(delegate_task(tasks=[{"goal": goal} for goal in goals], parent_agent=parent))[
        "results"
    ]
    return [result["summary"] if result["status"] == "completed" else str(result) for result in results]


serve(run)
