"""The verbs whose work has no size. `top` has a benchmark of its own."""

import subprocess
import sys
from contextlib import ExitStack

from benchmarks.wide.bench import Bench, holding, require, scene
from benchmarks.wide.delegations import tasks
from tests.rig import MODEL, alive

IMPORTS, TREE = "`python -c 'import zmq, msgspec, click'`", "`hermesctl tree`"
PAIRS = 30


@scene(IMPORTS, TREE)
def start_up(bench: Bench, _size: int) -> None:
    def load() -> int:
        return subprocess.run(
            [sys.executable, "-c", "import zmq, msgspec, click"], capture_output=True
        ).returncode

    bench.model.script("be brief", "done")
    batches = [bench.client.delegate_task(tasks=tasks("be brief", 3)) for _ in range(5)]
    names_all = holding(*(result.id for batch in batches for result in batch.results))
    for _ in range(PAIRS):
        bench.time(IMPORTS, "CLI", load, lambda status: require(status == 0, status))
        bench.time(TREE, "CLI", lambda: bench.command("tree"), names_all)


@scene("`status`", "`trust`", "`doctor`", "`describe`, or listing the tools", "`mcp`, to its list of tools")
def small(bench: Bench, _size: int) -> None:
    client, folder = bench.client, str(bench.work)
    pid = holding(str(client.status().pid))
    bench.measure("`status`", pid, Python=client.status, CLI=lambda: bench.command("status"))
    bench.measure("`trust`", holding(folder), Python=client.trust, CLI=lambda: bench.command("trust"))
    bench.model.script("Reply with the word OK", "OK")
    answers = holding(f"{MODEL} answers")
    bench.measure("`doctor`", answers, Python=client.check, CLI=lambda: bench.command("doctor"))
    offered = holding("delegate_task", "at most 500 tasks")
    bench.measure("`describe`, or listing the tools", offered, Python=client.describe, MCP=bench.mcp.tools)

    with ExitStack() as servers:
        bench.measure(
            "`mcp`, to its list of tools",
            offered,
            before=lambda face: servers.close(),
            MCP=lambda: servers.enter_context(bench.connect()).tools(),
        )


@scene("`install hermes`", "`demo`")
def first_steps(bench: Bench, _size: int) -> None:
    plugin = bench.home.root / "plugins/hermes-supervisor/plugin.yaml"
    bench.measure(
        "`install hermes`",
        lambda reply: require(plugin.exists(), reply),
        before=lambda face: bench.command("install", "hermes", "--remove"),
        CLI=lambda: bench.command("install", "hermes"),
    )
    bench.measure("`demo`", holding('"passed": true'), CLI=lambda: bench.command("demo", "--json"))


@scene("`shutdown`", "A first result, with no supervisor running")
def lifetime(bench: Bench, _size: int) -> None:
    client, pids = bench.client, list[int]()
    bench.measure(
        "`shutdown`",
        lambda reply: require(not alive(pids.pop()), reply),
        before=lambda face: pids.append(client.status().pid),
        Python=client.shutdown,
        CLI=lambda: bench.command("shutdown"),
    )
    bench.model.script("wake", "awake")
    label = "A first result, with no supervisor running"
    bench.delegate(label, {"goal": "wake"}, holding("awake"), before=lambda face: client.shutdown())
