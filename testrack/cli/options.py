"""What several commands take, and how they speak to the user."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from testrack.core.errors import InputError, TestrackError
from testrack.core.job_file.loading import load_job
from testrack.messages import runs
from testrack.messages.submission import LABEL_CHARS

JOB_FILE = "testrack.yaml"


def suite_names(context: Context, incomplete: str) -> list[str]:
    """For the shell's completion."""
    with suppress(TestrackError, OSError):
        path = Path(context.params.get("job") or next(iter(context.args), "."))
        suites = load_job(path / JOB_FILE if path.is_dir() else path, [""]).job.suites
        return [name for name in suites if name.startswith(incomplete)]
    return []


JobFile = Annotated[Path, Argument(metavar="JOB", help="The job file.", show_default=False)]
Args = Annotated[
    list[str] | None,
    Argument(metavar="[-- ARGUMENTS]", help="Further arguments for the programs.", show_default=False),
]
Virtual = Annotated[
    str | None,
    Option(
        metavar="DRIVER=N,...",
        help="Use only these virtual devices, such as swiftshader=2.",
        autocompletion=lambda: ["swiftshader", "lavapipe"],
    ),
]
Device = Annotated[
    str | None, Option(metavar="PATTERN", help="Use only devices with this name, driver or GPU.")
]
Env = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Can be repeated.")]
Timeout = Annotated[str | None, Option(metavar="TIME", help="The limit for each test, such as 30s or 5m.")]
Direct = Annotated[
    bool, Option("--direct", help="Use virtual devices that are plain processes on this host, without adb.")
]
NoSandbox = Annotated[bool, Option("--no-sandbox", help="As --direct, but attached devices come first.")]
Server = Annotated[str | None, Option(metavar="URL", help="Use this farm. The token is in TESTRACK_TOKEN.")]
FarmUrl = Annotated[
    str, Option(metavar="URL", envvar="TESTRACK_URL", help="The farm. The token is in TESTRACK_TOKEN.")
]
RunsFrom = Annotated[
    str | None, Option(metavar="URL", envvar="TESTRACK_URL", help="A farm; by default, this machine's runs.")
]
Suites = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Only this suite. Can be repeated.", autocompletion=suite_names),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Config = Annotated[
    Path | None,
    Option(metavar="FILE", envvar="TESTRACK_CONFIG", help="The settings of a farm, or of devices."),
]
DEFAULT_OUT = Path(runs.DEFAULT_OUT)


def pattern(option: str, text: str | None) -> str | None:
    if text is not None and not 0 < len(text := text.strip()) <= LABEL_CHARS:
        raise InputError(f"{option} takes a driver, a GPU or a device's name, such as swiftshader")
    return text


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
