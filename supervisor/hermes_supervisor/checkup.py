"""The checks behind `hermesctl doctor`: `python -m hermes_supervisor.checkup HOME`.

It reads an Origin and writes findings, as JSON. It is a program of its own so that it holds up no event loop,
and runs where the supervisor cannot.
"""

import os
import queue
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from child_runner import kernel
from child_runner.masking import Masker
from child_runner.providers.client import ModelClient
from child_runner.providers.seam import Fault, ProviderError, UserTurn
from child_runner.settings import Settings
from child_runner.terminal import sandbox
from hermes_supervisor.config import load_config
from hermes_supervisor.models.routes import Target, delegation_choice, resolve
from hermesctl.protocol.home import Home
from hermesctl.protocol.requests import Origin
from hermesctl.protocol.verbs import Finding
from hermesctl.protocol.wire import DelegationError

_ENDPOINT_SECONDS = 20
_LOW_DISK_BYTES = 100 * 1024 * 1024
_REMEDIES: dict[Fault, str] = {
    "auth": "Put a valid key where the line above says that this one came from.",
    "billing": "Add credit to the account, or raise its spending limit.",
    "rate_limit": "Wait, or add keys to the pool.",
    "transient": "Check that the server is up, and check base_url and the proxy variables.",
}


class _Answered(Exception):
    pass


def model_findings(home: Home, origin: Origin, seconds: float = _ENDPOINT_SECONDS) -> Iterator[Finding]:
    try:
        config = load_config(home, origin.env)
    except DelegationError as error:
        yield Finding("config", "problem", str(error), "Correct it. The key and endpoint are checked then.")
        return
    mask = Masker(config.settings.secrets).mask
    for warning in config.warnings:
        yield Finding("config", "warning", mask(warning), "Correct it. An edit applies from the next call.")
    if not config.warnings:
        yield Finding("config", "ok", f"{config.path}{'' if config.path.exists() else ' is absent'}")
    for finding in _programs(config.settings):
        yield msgspec.structs.replace(finding, detail=mask(finding.detail))
    try:
        target = resolve(config, [delegation_choice(config)]).targets[0]
    except DelegationError as error:
        yield Finding(
            "model, key", "problem", mask(str(error)), "Then run this again, to check the endpoint."
        )
        return
    yield Finding("model, key", "ok", mask(target.explanation))
    finding = _endpoint(target, config.settings.network, seconds)
    yield msgspec.structs.replace(finding, detail=mask(finding.detail))


def _programs(settings: Settings) -> Iterator[Finding]:
    """Hooks and MCP servers whose program is missing. None is run."""
    path = settings.env.get("PATH", os.defpath)
    remedy = "Install it, make it executable (chmod +x), or correct `command` in config.yaml."
    for event, hooks in msgspec.structs.asdict(settings.hooks).items():
        for hook in hooks:
            if not shutil.which(hook.argv[0], path=path):
                yield Finding("hook", "problem", f"The {event} hook {hook.argv[0]} cannot be run.", remedy)
    for server in settings.mcp_servers:
        if server.command and not shutil.which(server.command, path=server.env.get("PATH", path)):
            yield Finding("mcp server", "warning", f"{server.name}: {server.command} cannot be run.", remedy)


def _endpoint(target: Target, network: Mapping[str, str], seconds: float) -> Finding:
    """A real request, dropped at its first token: nothing less proves the key, the model and the API."""
    outcome: queue.Queue[ProviderError | None] = queue.Queue()

    def enough(_token: str) -> None:
        raise _Answered

    def ask() -> None:
        client = ModelClient(target.endpoint, network, "This is a connection test.", ())
        try:
            client.complete([UserTurn("Reply with the word OK.")], next(iter(target.keys), None), enough)
        except ProviderError as error:
            outcome.put(error)
            return
        except _Answered:
            client.close()
        outcome.put(None)

    threading.Thread(target=ask, daemon=True).start()
    try:
        error = outcome.get(timeout=seconds)
    except queue.Empty:
        error = ProviderError("transient", f"No answer within {seconds:g} s.")
    if error is None:
        return Finding("endpoint", "ok", f"{target.endpoint.model} answers")
    remedy = _REMEDIES.get(error.fault, "Check the model's name, base_url and api_mode in config.yaml.")
    return Finding("endpoint", "warning" if error.fault == "rate_limit" else "problem", str(error), remedy)


def machine_findings(origin: Origin) -> Iterator[Finding]:
    try:
        os.close(os.pidfd_open(os.getpid()))
        kernel.become_subreaper()
        yield Finding("kernel", "ok", f"Linux {os.uname().release}, with pidfds and subreapers")
    except OSError as error:
        remedy = "Use Linux 5.3 or later. In a container, allow pidfd_open and prctl."
        yield Finding("kernel", "problem", f"Processes cannot be watched: {error.strerror}.", remedy)
    try:
        for end in os.openpty():
            os.close(end)
    except OSError as error:
        remedy = "Mount /dev/pts, or raise the sysctl kernel.pty.max."
        yield Finding("kernel", "problem", f"No PTY can be opened: {error.strerror}.", remedy)
    if sandbox.available():
        yield Finding("sandbox", "ok", f"Landlock ABI {kernel.landlock_abi()}, and seccomp")
    else:
        remedy = "Use Linux 5.13 or later on x86_64 or aarch64, with landlock in the lsm= boot option."
        yield Finding("sandbox", "warning", "Read-only agents cannot run commands.", remedy)
    path = origin.env.get("PATH", os.defpath)
    if bash := shutil.which("bash", path=f"/bin:/usr/bin:{path}"):
        yield Finding("bash", "ok", bash)
    else:
        yield Finding("bash", "problem", "Not found, so agents have no terminal.", "Install bash.")
    if git := shutil.which("git", path=path):
        yield Finding("git", "ok", git)
    else:
        detail = "Not on the PATH, so agents have no search_files and no worktrees."
        yield Finding("git", "warning", detail, "Install git.")


def file_findings(state: Path) -> Iterator[Finding]:
    if not os.access(state, os.R_OK | os.W_OK | os.X_OK):
        yield Finding("files", "problem", f"Cannot use {state}.", "Make it a folder that is yours, mode 700.")
        return
    if (free := shutil.disk_usage(state).free) < _LOW_DISK_BYTES:
        remedy = "Free some space. `hermesctl prune` removes old history."
        yield Finding("files", "warning", f"Only {free >> 20} MiB are free for {state}.", remedy)
    for path in sorted(state.glob("archive.db.corrupt-*")):
        if not path.name.endswith(("-wal", "-shm")):
            remedy = "`sqlite3 FILE .recover` may salvage its history. Then delete it."
            yield Finding("archive", "warning", f"A corrupt archive was set aside as {path}.", remedy)
    for path in sorted(state.glob("unstored-*.json")):
        detail = f"Results that the archive could not take are in {path}."
        yield Finding("archive", "warning", detail, "Take what you need from it. Then delete it.")


if __name__ == "__main__":
    place, caller = Home(sys.argv[1]), msgspec.json.decode(sys.stdin.buffer.read(), type=Origin)
    findings = [*model_findings(place, caller), *machine_findings(caller), *file_findings(place.state)]
    sys.stdout.buffer.write(msgspec.json.encode(findings))
