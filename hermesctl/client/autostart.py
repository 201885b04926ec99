"""Start the supervisor for a home, through systemd where its unit is installed."""

import fcntl
import os
import subprocess
import sys

from hermesctl.client.connection import Connection, NotRunning
from hermesctl.protocol.ancestry import below_an_agent
from hermesctl.protocol.home import Home, private
from hermesctl.protocol.wire import DelegationError

_KEPT = ("HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "NOTIFY_SOCKET", "JOURNAL_STREAM")


def daemon_command(home: Home) -> list[str]:
    # -P: a file in the current folder must not be imported in place of ours.
    return [sys.executable, "-P", "-m", "hermes_supervisor", str(home.root)]


def daemon_environment() -> dict[str, str]:
    """No key, and nothing else of the first caller's that later callers would inherit."""
    kept = {name: value for name, value in os.environ.items() if name in _KEPT or "WATCHDOG_" in name}
    return kept | {"PATH": os.defpath, "PYTHONUTF8": "1"}


def refuse_below_an_agent() -> None:
    if below_an_agent(os.getpid()):
        raise DelegationError("An agent's commands cannot start a supervisor.", "forbidden")


def start(home: Home) -> Connection:
    refuse_below_an_agent()
    try:
        with open(home.folder() / "start.lock", "w", opener=private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                return Connection(home)
            except NotRunning:
                _launch(home)
                return Connection(home)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DelegationError(f"Cannot start the supervisor: {error}", "unavailable") from error


def _launch(home: Home) -> None:
    if home.service_marker.exists():
        unit = home.service_marker.read_text().strip()
        command, env = ["systemctl", "--user", "start", "--", unit], None
        advice = f" See `systemctl --user status {unit}`, or run `hermesctl install service --remove`."
    else:
        command, env, advice = [*daemon_command(home), "--detach"], daemon_environment(), ""
    # The daemon lets go of its output once it listens, and prints only to say why it cannot.
    done = subprocess.run(
        command, env=env, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
    )
    if done.returncode or (env and done.stderr):
        raise DelegationError(f"Cannot start the supervisor: {done.stderr.strip()}{advice}", "unavailable")
