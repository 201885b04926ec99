"""The barest shell tool, for the libraries that leave it to their user."""

import asyncio
import subprocess


async def terminal(command: str) -> str:
    """Run a shell command and return its output."""
    # A pooled thread is a little faster than asyncio's own subprocesses.
    done = await asyncio.to_thread(
        subprocess.run,
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return str(done.stdout.decode())
