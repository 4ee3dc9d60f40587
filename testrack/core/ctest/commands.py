"""A device has no CMake. But tests often use `cmake -E`, whose plain forms a shell and toybox have too."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from testrack.core.ctest.listing import ROOT

_SAME = ("sleep", "touch", "cat", "rm")
_BUILT_INTO_THE_SHELL = ("true", "false", "test", "[", "pwd")
_ECHO = ("sh", "-c", 'printf "%s\\n" "$*"', "echo")
_COPY = ("sh", "-c", 'for last; do :; done; mkdir -p "$(dirname "$last")" && cp -f "$@"', "copy")
_OTHERS = {
    "echo": _ECHO,
    "make_directory": ("mkdir", "-p"),
    "remove": ("rm", "-f"),
    "remove_directory": ("rm", "-rf"),
    "rename": ("mv",),
    "copy": _COPY,
    "copy_if_different": _COPY,
    "copy_directory": ("sh", "-c", 'mkdir -p "$2" && cp -R "$1/." "$2"', "copy_directory"),
    "create_symlink": ("ln", "-sfn"),
    "compare_files": ("cmp",),
}
_PLAIN_OPTIONS = ("-f", "-r", "-R", "-rf", "-fr", "-Rf")


class Unwrapped(NamedTuple):
    """A command, and what `cmake -E env` and `cmake -E chdir` around it ask for."""

    command: tuple[str, ...]
    modifications: tuple[str, ...] = ()
    """In the form of ENVIRONMENT_MODIFICATION."""
    folder: str = "."


def unwrapped(command: Sequence[str]) -> Unwrapped:
    verb, args = _tool_call(command)
    modifications: list[str] = []
    folder = args.pop(0) if verb == "chdir" and args else "."
    while verb == "env" and args and (args[0].startswith("-") or "=" in args[0]):
        word = args.pop(0)
        name, _, value = word.partition("=")
        if word == "--":
            break
        if word == "--modify" and args:
            modifications.append(args.pop(0))
        elif name == "--unset":
            modifications.append(f"{value}=unset:")
        elif word.startswith("-"):
            return Unwrapped(tuple(command))
        else:
            modifications.append(f"{name}=set:{value}")
    if verb not in ("env", "chdir") or not args:
        return Unwrapped(tuple(command))
    inner = unwrapped(args)
    return Unwrapped(
        inner.command, (*modifications, *inner.modifications), posixpath.join(folder, inner.folder)
    )


def for_a_device(command: Sequence[str]) -> tuple[str, ...]:
    """A command that a device has in no form is left as it is."""
    verb, args = _tool_call(command)
    name = "" if command[0].startswith(ROOT) else posixpath.basename(command[0])
    if not verb and name in _BUILT_INTO_THE_SHELL:
        verb, args = name, list(command[1:])
    if verb in _BUILT_INTO_THE_SHELL:
        return ("sh", "-c", '"$@"', "sh", verb, *args)
    if name == "echo":  # The shell's own would read backslashes.
        return ("env", name, *command[1:])
    has_options = verb != "echo" and args and args[0].startswith("-") and args[0] not in _PLAIN_OPTIONS
    if has_options or (verb == "copy_directory" and len(args) != 2):
        return tuple(command)
    if verb in _SAME:
        return (verb, *args)
    return (*_OTHERS[verb], *args) if verb in _OTHERS else tuple(command)


def _tool_call(command: Sequence[str]) -> tuple[str, list[str]]:
    """The verb and the arguments of `cmake -E`. The verb is empty for any other command."""
    if len(command) > 2 and (posixpath.basename(command[0]), command[1]) == ("cmake", "-E"):
        return command[2], list(command[3:])
    return "", []
