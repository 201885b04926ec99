"""Delegate work to supervised LLM sub-agents."""

from typing import TYPE_CHECKING

from hermesctl.protocol.wire import RELEASE, DelegationError

if TYPE_CHECKING:
    from hermesctl.client import AsyncClient, Client, delegate_task
    from hermesctl.protocol.events import Approval, Event
    from hermesctl.protocol.requests import Parent
    from hermesctl.protocol.results import Batch, Result

__version__ = RELEASE
__all__ = [
    "Approval",
    "AsyncClient",
    "Batch",
    "Client",
    "DelegationError",
    "Event",
    "Parent",
    "Result",
    "delegate_task",
]

# Loaded at first use: the fork server imports this package too, and every child pays for what it holds.
_MODULES = {
    "Approval": "protocol.events",
    "AsyncClient": "client",
    "Batch": "protocol.results",
    "Client": "client",
    "Event": "protocol.events",
    "Parent": "protocol.requests",
    "Result": "protocol.results",
    "delegate_task": "client",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)
