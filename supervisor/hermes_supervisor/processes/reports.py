"""What the fork server tells the supervisor. A request to fork is just the new child's token."""

import msgspec

from hermesctl.protocol.results import KilledProcess


class Forked(msgspec.Struct, tag=True):
    """Comes with the child's pidfd."""

    token: bytes
    pid: int


class NotForked(msgspec.Struct, tag=True):
    token: bytes
    error: str


class Exited(msgspec.Struct, tag=True):
    """Sent once whatever the child left behind is dead too. A negative `status` is a signal."""

    token: bytes
    status: int
    killed: list[KilledProcess]


Report = Forked | NotForked | Exited
