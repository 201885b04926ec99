"""What makes each program dangerous. A rule takes the arguments and yields what they would do."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from child_runner.guards.options import Options
from child_runner.guards.places import Danger
from child_runner.guards.words import FOUND

# What `pgrep` and its like print.
PIDS_BY_NAME = "\ue004"


@dataclass(frozen=True)
class Writes:
    path: str


@dataclass(frozen=True)
class Sweeps:
    """Deletes or changes a whole tree."""

    path: str
    verb: str = "deletes"
    names: tuple[str, ...] = ("recursive delete", "recursive delete (long flag)")


Acts = Iterator[Danger | Writes | Sweeps]
Rule = Callable[[Sequence[str]], Acts]


def _always(reason: str, *names: str) -> Rule:
    return lambda args: iter([Danger(reason, names)])


def _unless(harmless: Sequence[str], reason: str, *names: str) -> Rule:
    return lambda args: iter(
        [] if Options(args).has(*harmless, "--help", "--version") else [Danger(reason, names)]
    )


def _with_verb(verbs: str, reason: str, *names: str) -> Rule:
    dangerous = frozenset(verbs.split())
    return lambda args: iter([Danger(reason, names)] if dangerous.intersection(args) else [])


def _rm(args: Sequence[str]) -> Acts:
    options = Options(args)
    recursive = options.has("-r", "-R", "--recursive")
    for path in filter(None, options.operands):
        yield Sweeps(path) if recursive or FOUND in path else Writes(path)


def _writes_operands(*valued: str) -> Rule:
    return lambda args: map(Writes, Options(args, valued).operands)


def _writes_option(*names: str) -> Rule:
    return lambda args: map(Writes, filter(None, [Options(args, names).value(*names)]))


def _copy(args: Sequence[str]) -> Acts:
    options = Options(args, ("-t", "--target-directory", "-m", "-S"))
    sources = options.operands
    target = options.value("-t", "--target-directory") or (sources.pop() if len(sources) > 1 else ".")
    yield Writes(target)
    for source in sources if not target.startswith("/dev/") else ():
        yield Writes(f"{target}/{os.path.basename(source)}")


def _move(args: Sequence[str]) -> Acts:
    yield from _copy(args)
    yield from map(Writes, Options(args).operands)


def _rsync(args: Sequence[str]) -> Acts:
    options = Options(args, ("-e", "--exclude", "--include", "--filter", "-f"))
    if len(options.operands) < 2 or options.has("-n", "--dry-run"):
        return
    *sources, target = options.operands
    yield Writes(target)
    if any(name.startswith("--del") for name in options.given):
        if re.match(r"[^/]+:", target):
            yield Danger("deletes files on another machine")
        for source in sources:
            yield Sweeps(f"{target}/{os.path.basename(source)}")


def _edit_in_place(args: Sequence[str]) -> Acts:
    scripts = ("-e", "--expression", "-f", "--file")
    options = Options(args, scripts)
    if options.has("-i", "--in-place"):
        yield from map(Writes, options.operands[0 if options.has(*scripts) else 1 :])


def _change_mode(args: Sequence[str]) -> Acts:
    options = Options(args)
    for path in options.operands[1:] or options.operands:
        yield Sweeps(path, "changes", ()) if options.has("-R", "--recursive") else Writes(path)


def _dd(args: Sequence[str]) -> Acts:
    return (Writes(arg[3:]) for arg in args if arg.startswith("of="))


def _disk_tool(args: Sequence[str]) -> Acts:
    if not {"-l", "--list", "print"}.intersection(args):
        yield from map(Writes, Options(args).operands)


def _kill(args: Sequence[str]) -> Acts:
    if args[:1] == ["-0"]:
        return
    if any(PIDS_BY_NAME in arg for arg in args):
        yield Danger(
            "kills processes by name", ("kill process via pgrep/pidof expansion (self-termination)",)
        )
    if "-1" in args[1:]:
        yield Danger("kills all of the user's processes")


def _crontab(args: Sequence[str]) -> Acts:
    if "-l" not in args:
        yield Danger("replaces the user's scheduled jobs")


def _git(args: Sequence[str]) -> Acts:
    verb, *rest = Options(args, ("-C", "-c", "--git-dir", "--work-tree"), in_front=True).operands or [""]
    if verb not in ("push", "reset", "clean", "branch", "checkout", "restore", "stash"):
        return
    options = Options(rest, ("-e", "-o"))
    forced = options.has("-f", "--force")
    if verb == "push" and not options.has("-n", "--dry-run"):
        signs = {operand[:1] for operand in options.operands}
        if forced or options.has("--force-with-lease", "--mirror") or "+" in signs:
            names = (
                "git force push (rewrites remote history)",
                "git force push short flag (rewrites remote history)",
            )
            yield Danger("force-pushes, which rewrites the remote's history", names)
        elif options.has("-d", "--delete", "--prune") or ":" in signs:
            yield Danger("deletes a remote branch")
    elif verb == "reset" and options.has("--hard"):
        name = "git reset --hard (destroys uncommitted changes)"
        yield Danger("does a hard reset, which discards uncommitted work", (name,))
    elif verb == "clean" and forced and not options.has("-n", "--dry-run"):
        yield Danger("deletes untracked files", ("git clean with force (deletes untracked files)",))
    elif verb == "branch" and (options.has("-D") or (forced and options.has("-d", "--delete"))):
        yield Danger("deletes a branch even if it is not merged", ("git branch force delete",))
    elif verb == "stash" and options.operands[:1] == ["clear"]:
        yield Danger("discards every stash")
    elif verb in ("checkout", "restore") and (forced or {".", "./", ":/"}.intersection(options.operands)):
        only_the_index = options.has("-S", "--staged") and not options.has("-W", "--worktree")
        if not only_the_index:
            yield Danger("discards all uncommitted work")


def _each(programs: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(programs.split(), rule)


RULES: dict[str, Rule] = {
    "rm": _rm,
    "mv": _move,
    "rsync": _rsync,
    "dd": _dd,
    "git": _git,
    "kill": _kill,
    "crontab": _crontab,
    "curl": _writes_option("-o", "--output"),
    "wget": _writes_option("-O", "--output-document"),
    "ssh-keygen": _writes_option("-f"),
    "fuser": lambda args: iter(
        [Danger("kills whatever uses a file or port")] if Options(args).has("-k") else []
    ),
    "systemctl": _with_verb(
        "stop restart kill disable mask isolate reboot poweroff halt suspend hibernate",
        "stops a service or the machine",
        "stop/restart system service",
    ),
    "service": _with_verb("stop restart", "stops a service", "stop/restart system service"),
    **_each("docker podman", _with_verb("prune", "deletes all unused containers, images or volumes")),
    **_each("cp ln install", _copy),
    **_each("sed perl", _edit_in_place),
    **_each("chmod chown chgrp", _change_mode),
    **_each("tee touch unlink shred truncate", _writes_operands("-s", "-r", "-d", "-n")),
    **_each("mkfs mke2fs mkswap wipefs fdisk sfdisk sgdisk parted blkdiscard cryptsetup", _disk_tool),
    **_each("sudo sudoedit doas su pkexec run0", _always("runs a command as another user")),
    **_each("pkill killall killall5", _unless(["-0"], "kills processes by name", "force kill processes")),
    **_each("shutdown reboot poweroff halt", _unless([], "stops the machine")),
}
