"""Time the file tools on a large tree and on large files. It needs about 450 MB of temporary space."""

import os
import statistics
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from child_runner.settings import Settings
from child_runner.tools.base import Tool, ToolError
from child_runner.tools.patch import Patch
from child_runner.tools.read_file import ReadFile
from child_runner.tools.search_files import SearchFiles
from child_runner.workspace import Workspace
from hermesctl.protocol.home import Home


def report(workspace: Workspace, label: str, calls: Iterable[Tool]) -> None:
    times = []
    for call in calls:
        start = time.perf_counter()
        try:
            call.run(workspace)
        except ToolError as error:
            if "The nearest match" not in str(error):
                raise
        times.append(time.perf_counter() - start)
    print(f"| {label} | {statistics.median(times) * 1000:.0f} |")


def source(lines: int) -> str:
    return "".join(f"value_{n} = compute({n})\n" for n in range(lines))


def measure(workspace: Workspace) -> None:
    work, small = workspace.workdir, source(40)
    for folder in range(1000):
        (work / str(folder)).mkdir(parents=True)
        for file in range(100):
            (work / f"{folder}/{file}.py").write_text(small)
    report(workspace, "Search 100,000 files of 1 KB, no match", [SearchFiles(r"no\w+such")] * 3)
    report(workspace, "The same, stopping at 50 matches", [SearchFiles("compute")] * 3)
    report(workspace, "The same by name, no match", [SearchFiles("*.rs", "files")] * 3)
    for lines in (500, 50_000, 500_000):
        name = f"{lines}.py"
        (work / name).write_text(source(lines))
        report(workspace, f"Patch a file of {lines:,} lines", (Patch(name, f"({n})", "()") for n in range(3)))
        report(workspace, "The same, failing", [Patch(name, "value_400 = compte(400)", "")] * 3)
    os.truncate(work / name, 5 << 30)
    report(workspace, "Read the first page of a sparse 5 GB file", [ReadFile(name)] * 3)


if __name__ == "__main__":
    with TemporaryDirectory() as top:
        settings = Settings(env={"PATH": os.environ["PATH"]}, secrets={"KEY": "not-a-real-key"})
        measure(Workspace("agent", "session", Home(top), Path(top, "work"), settings))
