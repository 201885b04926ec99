"""Makes a child the keeper of everything below it, even when the layers above are killed outright."""

import contextlib
import os
import signal

import setproctitle

from child_runner import kernel
from hermes_supervisor.processes import family
from hermes_supervisor.processes.sweep import run_blocking, sweep_own
from hermesctl.protocol.ancestry import CHILD_TITLE


def stand_guard(fork_server: int) -> None:
    def die_if_orphaned(*_: object) -> None:
        if os.getppid() != fork_server:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            try:
                run_blocking(sweep_own())
            finally:
                os._exit(1)

    os.setsid()
    setproctitle.setproctitle(f"{CHILD_TITLE} (spare)")
    kernel.become_subreaper()
    signal.signal(signal.SIGCHLD, _reap_adopted)
    # SIGCONT wakes a paused child, and its handler runs inside a long regex. A watcher thread does neither.
    signal.signal(signal.SIGCONT, die_if_orphaned)
    kernel.signal_on_parent_death(signal.SIGCONT)
    die_if_orphaned()


def _reap_adopted(*_: object) -> None:
    """Reaping a process that this one started would turn its exit status into 0."""
    me = os.getpid()
    for pid in family.children(me):
        process = None if pid in kernel.started else family.look(pid)
        if process and process.session != me and family.is_dead(process):
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
