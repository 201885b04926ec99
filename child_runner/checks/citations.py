"""Find the `path:line` citations in a report that point at nothing."""

import itertools
import os
import re
from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

from child_runner.workspace import Workspace

_CITATION = re.compile(r"(?<![\w./@+~:-])([\w./@+~-]{1,300}+):(\d{1,9})(?![\d]|\.\d)")
_NOT_PLAIN = re.compile(r"[^\w.@+~-]")
_EXTENSION = re.compile(r"\.([A-Za-z]\w{0,9})$")
_HOST_ENDINGS = {"com", "org", "net", "io", "dev", "ai", "co", "edu", "gov", "local", "internal", "test"}
_MOST_CITATIONS = 200
_MOST_FILES = 200_000
_MOST_BYTES = 64 * 1024 * 1024


def false_citations(report: str, workspace: Workspace) -> list[str]:
    """When in doubt, a citation passes: a false alarm would teach the parent to ignore these."""
    cited = dict.fromkeys(match.groups() for match in _CITATION.finditer(report))
    files = _Files(workspace)
    return [
        f"{path}:{line}"
        for path, line in itertools.islice(cited, _MOST_CITATIONS)
        if files.could_be_a_path(path) and not files.has(path, int(line))
    ]


class _Files:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def could_be_a_path(self, text: str) -> bool:
        if extension := _EXTENSION.search(text):
            return "/" in text or extension[1] not in _HOST_ENDINGS
        return os.path.isfile(self._workspace.resolve(text))

    def has(self, cited: str, line: int) -> bool:
        if _has_line(self._workspace.resolve(cited), line):
            return True
        # Reports often give a file's name, or the end of its path. A space or a bracket cuts a path too.
        if self._by_name is None:
            return True
        ending = cited.removeprefix("./").removeprefix(".../")
        return any(
            path.endswith(ending)
            and not _plain_end(path.removesuffix(ending))
            and _has_line(Path(path), line)
            for path in self._by_name[os.path.basename(cited)]
        )

    @cached_property
    def _by_name(self) -> defaultdict[str, list[str]] | None:
        index: defaultdict[str, list[str]] = defaultdict(list)
        count = 0
        for folder, folders, names in os.walk(self._workspace.workdir):
            folders[:] = [name for name in folders if name != ".git"]
            if (count := count + len(names) + 1) > _MOST_FILES:
                return None
            for name in names:
                index[_plain_end(name)].append(f"{folder}/{name}")
        return index


def _plain_end(text: str) -> str:
    """As much of its last name as a citation can hold."""
    return _NOT_PLAIN.split(text)[-1]


def _has_line(path: Path, line: int) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            ended, last = 0, b"\n"
            for piece in iter(partial(file.read, 1 << 16), b""):
                ended, last = ended + piece.count(b"\n"), piece[-1:]
                if ended >= line or file.tell() > _MOST_BYTES:
                    return True
            return ended + (last != b"\n") >= line
    except OSError:
        return True
