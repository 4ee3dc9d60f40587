"""What the output of a failed step says about the cause."""

import re
from collections.abc import Mapping
from itertools import takewhile

_WINDOW_BYTES = 4096
_EXCERPT_LINES = 8
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_ERROR = re.compile(
    rb"^(?:.*:\d+: (?:fatal )?error\b|(?:\S+: )?(?:fatal )?error(?:\[\w+\])?: |CMake Error"
    rb"|.*: (?:undefined reference to|multiple definition of|cannot find -l))",
    re.MULTILINE,
)
_BUILD_TOOL_CHATTER = re.compile(r"\[ *\d+[/%]|ninja: |g?make(\[\d+\])?: |FAILED: |-- ")
_CMAKE_TOO_OLD = (
    r'CMake \S+ or higher is required|Unrecognized "version"|version too new'
    r'|Policy "CMP\d+" is not known'
)
_UNKNOWN_TO_GLSLC = (
    r"extension not supported: |glslc: error: (invalid value '\S+' in '--target-|unknown argument)"
)


class Excerpt:
    """The first error in output of any length, or failing that its last lines."""

    def __init__(self) -> None:
        self._window = b""
        self.has_error = False

    def write(self, data: bytes) -> None:
        if not self.has_error:
            self._window = _COLOUR.sub(b"", self._window[-_WINDOW_BYTES:] + data)
            if error := _ERROR.search(self._window):
                self._window = self._window[error.start() :]
                self.has_error = True
        elif len(self._window) < _WINDOW_BYTES:
            self._window = _COLOUR.sub(b"", self._window + data)

    def text(self) -> str:
        window = self._window[:_WINDOW_BYTES] if self.has_error else self._window[-_WINDOW_BYTES:]
        lines = [line for line in window.decode(errors="replace").splitlines() if line.strip()]
        if not self.has_error:
            return "\n".join(lines[-_EXCERPT_LINES:])
        context = takewhile(lambda line: not _BUILD_TOOL_CHATTER.match(line), lines[1:_EXCERPT_LINES])
        return "\n".join([lines[0], *context])


def explain(message: str, tools: Mapping[str, str | None]) -> str:
    """`message` with a hint, which changes no outcome. `tools` describes each usual tool that is present."""
    text = " ".join(message.split())  # CMake wraps its messages.
    if re.search(_CMAKE_TOO_OLD, text):
        remedy = "install a newer one, or point tools.cmake at one"
        return f"{tools.get('cmake') or 'cmake'} is too old for this project; {remedy}:\n{message}"
    if re.search(_UNKNOWN_TO_GLSLC, text):
        glslc = tools.get("glslc") or "glslc"
        return f"{message}\nCheck the spelling. If it is right, set tools.glslc to one newer than {glslc}."
    for name in (name for name, found in tools.items() if not found):
        word = rf"(?<![\w./-]){re.escape(name)}(?![\w./+-])"
        if re.search(rf"{word}:? (command |was )?(not found|No such file)|not find [^.]*{word}", text, re.I):
            return f"{message}\nThis builder lacks {name}; install it, or set tools.{name}."
    return message
