"""Which version of each file this child knows. Contents are compared, since timestamps move in ticks."""

from hashlib import sha256
from pathlib import Path

from child_runner.files.notation import printable
from child_runner.tools.base import ToolError
from child_runner.workspace import Workspace


class Versions:
    def __init__(self, workspace: Workspace) -> None:
        self._digests: dict[Path, bytes] = {}
        self._seen: set[Path] = set()

    def note(self, path: Path, data: bytes, *, seen: bool) -> None:
        """`seen` is false after a patch, which shows the child nothing of the rest of the file."""
        self._digests[path] = sha256(data).digest()
        if seen:
            self._seen.add(path)

    def forget(self, path: Path) -> None:
        self._digests.pop(path, None)
        self._seen.discard(path)

    def check(self, path: Path, data: bytes | None, *, whole: bool) -> None:
        """Refuse a write over `data` (None for no file) that could undo someone's work."""
        if path in self._digests and (data is None or sha256(data).digest() != self._digests[path]):
            problem = f"has {'been deleted' if data is None else 'changed'} since you last read or wrote it"
        elif whole and data and path not in self._seen:
            problem = "already exists and you have not read it"
        else:
            return
        raise ToolError(
            f"{printable(path)} {problem}, so nothing was written. Read it with read_file, then try again."
        )
