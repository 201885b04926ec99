"""What a command would print, for following it through pipes and substitutions."""

import os
from collections.abc import Sequence

from child_runner.guards.options import Options
from child_runner.guards.programs import PIDS_BY_NAME
from child_runner.guards.words import FOUND, UNKNOWN, UNSEEN, blurred
from child_runner.guards.wrappers import found_paths

# Stands for the name that `mktemp` makes up.
FRESH_NAME = "tmp.XXXXXXXXXX"

_FILTERS = ("grep", "egrep", "sort", "uniq", "head", "tail")


def output_of(program: str, args: Sequence[str], stdin: str, cwd: str) -> str:
    match program:
        case "curl" | "wget" | "nc" | "ncat" | "http" | "https":
            return UNSEEN
        case "base64" | "base32" | "xxd" | "openssl" if Options(args).has("-d", "--decode", "-r"):
            return UNSEEN
        case "pgrep" | "pidof" | "lsof" | "ps" if not {"-P", "-p", "--ppid"}.intersection(args):
            return UNKNOWN + PIDS_BY_NAME
        case "echo":
            return " ".join(args[1:] if args and args[0] in ("-n", "-e") else args)
        case "printf" if args:
            lines = args[1:] if args[0] in ("%s", "%s\\n", "%s\\0") else [args[0].replace("%", blurred(args))]
            return "\n".join(lines).replace("\\n", "\n")
        case "cat" | "tee" if program == "tee" or not args:
            return stdin or UNKNOWN
        case "find":
            return "\n".join(found_paths(args))
        case "pwd":
            return cwd
        case "which" if args:
            return args[-1]
        case "realpath" if len(args) == 1:
            return os.path.join(cwd, args[0], "")
        case "mktemp":
            return _temporary_path(args)
    if program in _FILTERS and FOUND in stdin:
        return stdin
    return blurred([stdin, *args]) + (PIDS_BY_NAME if PIDS_BY_NAME in stdin else "")


def _temporary_path(args: Sequence[str]) -> str:
    options = Options(args, ("-p", "--suffix"))
    folder = options.value("-p", "--tmpdir")
    if not folder and options.operands and not options.has("-t", "--tmpdir"):
        folder = os.path.dirname(options.operands[0]) or "."
    return f"{folder or '/tmp'}/{FRESH_NAME}"
