"""What several commands take, and how they speak to the user."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

JobFile = Annotated[Path, Argument(metavar="JOB", help="The job file.", show_default=False)]
Virtual = Annotated[
    str | None, Option(metavar="DRIVER=N,...", help="Use only these virtual devices, such as swiftshader=2.")
]
Direct = Annotated[
    bool, Option("--direct", help="Use virtual devices that are plain processes on this host, without adb.")
]
NoSandbox = Annotated[bool, Option("--no-sandbox", help="As --direct, but attached devices come first.")]
Server = Annotated[str | None, Option(metavar="URL", help="Use this farm. The token is in TESTRACK_TOKEN.")]
FarmUrl = Annotated[
    str, Option(metavar="URL", envvar="TESTRACK_URL", help="The farm. The token is in TESTRACK_TOKEN.")
]
Suites = Annotated[list[str] | None, Option(metavar="NAME", help="Only this suite. Can be repeated.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Config = Annotated[
    Path | None,
    Option(metavar="FILE", envvar="TESTRACK_CONFIG", help="The settings of a farm, or of devices."),
]
DEFAULT_OUT = Path("testrack-results")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
