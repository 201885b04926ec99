"""Describe what a child's branch changed."""

import os
import re
from itertools import groupby

from child_runner.files.diffs import capped
from child_runner.files.notation import printable
from hermes_supervisor.worktrees.git import Git
from hermesctl.protocol.events import FileChange
from hermesctl.protocol.requests import Origin
from hermesctl.protocol.results import Worktree
from hermesctl.protocol.wire import DelegationError

ALL_DIFFS_CHARS = 4_000_000

# A file past the threshold counts as binary, so git neither loads nor prints it.
_COMPARE = ("-c", "core.bigFileThreshold=16m", "diff-tree", "-r", "--no-ext-diff", "--no-textconv")


def diff(worktree: Worktree, origin: Origin) -> str:
    if not worktree.branch:
        return ""
    git = Git(worktree.repository, origin)
    return git.run(*_COMPARE, "-p", "-M", worktree.base, tip_of(worktree, git)).decode(errors="replace")


def tip_of(worktree: Worktree, git: Git) -> str:
    if tip := git.commit(f"refs/heads/{worktree.branch}"):
        return tip
    raise DelegationError(f"The branch {worktree.branch} is no longer in {worktree.repository}.", "not_found")


def file_changes(git: Git, base: str, tip: str, folder: str) -> tuple[FileChange, ...]:
    counts = git.fields(*_COMPARE, "--no-renames", "-z", "--numstat", base, tip)
    patch = git.run(*_COMPARE, "--no-renames", "-p", base, tip).decode(errors="replace")
    # A file that became a link has two sections under the same heading.
    sections = groupby(re.split(r"(?m)^(?=diff --git )", patch)[1:], lambda text: text.partition("\n")[0])
    changes = []
    room = ALL_DIFFS_CHARS
    for count, (_, parts) in zip(counts, sections, strict=True):
        added, removed, name = count.split("\t", 2)
        text = capped("".join(parts)) if room > 0 else ""
        room -= len(text)
        lines = (0, 0) if added == "-" else (int(added), int(removed))
        changes.append(FileChange(printable(os.path.join(folder, name)), *lines, text))
    return tuple(changes)
