"""A device has no CMake. But fixtures often use `cmake -E`, whose plain forms toybox has too."""

from collections.abc import Sequence

_SAME = ("true", "false", "sleep", "touch", "cat", "rm", "env")
_OTHERS = {
    "echo": ("sh", "-c", 'print -r -- "$*"', "echo"),
    "make_directory": ("mkdir", "-p"),
    "remove": ("rm", "-f"),
    "remove_directory": ("rm", "-rf"),
    "rename": ("mv",),
    "copy": ("cp",),
    "copy_if_different": ("cp",),
    "copy_directory": ("sh", "-c", 'mkdir -p "$2" && cp -R "$1/." "$2"', "copy_directory"),
    "compare_files": ("cmp",),
    "chdir": ("sh", "-c", 'cd "$1" && shift && exec "$@"', "chdir"),
}
_PLAIN_OPTIONS = ("-f", "-r", "-R", "-rf", "-fr", "-Rf")


def without_cmake(command: Sequence[str]) -> tuple[str, ...]:
    """Any other command is left as it is."""
    if list(command[:2]) != ["cmake", "-E"] or len(command) < 3:
        return tuple(command)
    verb, args = command[2], command[3:]
    has_options = verb != "echo" and args and args[0].startswith("-") and args[0] not in _PLAIN_OPTIONS
    if has_options or (verb == "copy_directory" and len(args) != 2):
        return tuple(command)
    if verb in _SAME:
        return (verb, *args)
    return (*_OTHERS[verb], *args) if verb in _OTHERS else tuple(command)
