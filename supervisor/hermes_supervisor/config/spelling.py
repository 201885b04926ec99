"""Tell a misspelt key from one that belongs to another program."""

import difflib
from collections.abc import Collection


def likely_meant(name: str, known: Collection[str], cutoff: float = 0.85) -> str | None:
    plain = name.lower().replace("-", "_").replace(" ", "_")
    return next(iter(difflib.get_close_matches(plain, known, 1, cutoff)), None)
