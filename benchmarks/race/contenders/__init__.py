"""One module for each contender, run by that contender's own Python.

A line of goals comes in on standard input, and a line with the time and the answers goes out.
"""

import json
import os
import sys
import time
from collections.abc import Awaitable, Callable

MODEL = "scripted"
KEY = "sk-scripted-0123456789abcdef"
INSTRUCTIONS = "Carry out the task, then report."


def base_url() -> str:
    return sys.argv[1]


def serve(run: Callable[[list[str]], list[str]]) -> None:
    with open(int(sys.argv[2]), "w", buffering=1) as replies:
        os.set_inheritable(replies.fileno(), False)
        for line in sys.stdin:
            goals = json.loads(line)
            start = time.perf_counter()
            answers = run(goals)
            replies.write(json.dumps([time.perf_counter() - start, answers]) + "\n")


def serve_async(run_one: Callable[[str], Awaitable[str]]) -> None:
    import asyncio

    async def run(goals: list[str]) -> list[str]:
        return await asyncio.gather(*map(run_one, goals))

    with asyncio.Runner() as runner:
        serve(lambda goals: runner.run(run(goals)))
