"""The value of `--virtual`."""

import re

from testrack.core.errors import InputError

MAX_DEVICES = 32

_ITEM = re.compile(r"\s*([a-z][a-z0-9_-]*)\s*(?:=\s*0*([1-9][0-9]{0,8})\s*)?")
_EXAMPLE = "swiftshader=2,lavapipe=1"


def parse_request(text: str) -> dict[str, int]:
    """How many devices of each driver `text` asks for."""
    request: dict[str, int] = {}
    for item in filter(str.strip, text.lower().split(",")):
        match = _ITEM.fullmatch(item)
        if not match:
            raise InputError(
                f'--virtual: "{item.strip()}" is not a driver with a count of 1 or more, as in {_EXAMPLE}.'
            )
        if match[1] in request:
            raise InputError(f"--virtual names {match[1]} twice; give it once, with the whole count.")
        request[match[1]] = int(match[2] or 1)
    if not request:
        raise InputError(f"--virtual names no driver; give one or more, as in {_EXAMPLE}.")
    if (total := sum(request.values())) > MAX_DEVICES:
        raise InputError(f"--virtual asks for {total} devices; the limit is {MAX_DEVICES}.")
    return request
