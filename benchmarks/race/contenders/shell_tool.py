"""The barest shell tool, for the libraries that leave it to their user."""

import asyncio


async def terminal(command: str) -> str:
    """Run a shell command and return its output."""
    process = await asyncio.create_subprocess_shell(
        command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return output.decode()
