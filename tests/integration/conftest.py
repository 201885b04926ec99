"""These tests run other products, so only `make integration` collects them."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from benchmarks.race.environments import raise_loopback

collect_ignore_glob = [] if os.environ.get("HERMES_TEST_PEERS") else ["*.py"]


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these with `make integration`."
    raise_loopback()


@pytest.fixture
def launch(rig):
    """Start a peer in a process group of its own, which is killed at the end of the test."""
    started = []

    def start(*command, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, start_new_session=True, **(streams | options)))
        return started[-1]

    yield start
    for process in started:
        with process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
