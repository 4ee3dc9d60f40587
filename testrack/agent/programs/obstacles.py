"""Why a program or driver is missing, and what the user can do about it."""

import math
import os
import platform
import time
from collections.abc import Iterable
from pathlib import Path

from testrack.agent.programs import folders
from testrack.agent.programs.catalog import CATALOG, FOR_THE_SANDBOX, SWIFTSHADER_VARIABLE
from testrack.core.files import write_whole

_HEEDED_S = 24 * 3600


def system() -> dict[str, str]:
    """The fields of os-release."""
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {"ID": "", "PRETTY_NAME": platform.system()}


def is_debian() -> bool:
    return system()["ID"] == "debian"


def has_source(name: str) -> bool:
    return bool(CATALOG[name].conda) or is_debian()


def stands_in_the_way(name: str) -> bool:
    """Whether `testrack setup` is not enough to get it, as far as is known."""
    return not has_source(name) or os.access(_note(name), os.R_OK)


def remember(name: str, failure: str) -> None:
    write_whole(_note(name), failure, 0o644)


def forget(name: str) -> None:
    _note(name).unlink(missing_ok=True)


def failed_lately(name: str) -> bool:
    return _age_s(_note(name)) < _HEEDED_S


def explain(names: Iterable[str]) -> str:
    """A paragraph for each cause."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(_advice(name), []).append(name)
    return "\n".join(
        f"{', '.join(names)} {'are' if names[1:] else 'is'} missing{advice}"
        for advice, names in alike.items()
    )


def _advice(name: str) -> str:
    if not stands_in_the_way(name):
        return "; run `testrack setup`."
    failure = _note(name).read_text(encoding="utf-8") if os.access(_note(name), os.R_OK) else ""
    maker = "a host with a network" if CATALOG[name].conda else "Debian 12 or 13"
    ways = [f"run `testrack setup --export FILE` on {maker} and `testrack setup --from FILE` here"]
    is_for_the_sandbox = name in FOR_THE_SANDBOX and name != "adb"
    if name == "swiftshader":
        pointing = f"set {SWIFTSHADER_VARIABLE} to a folder with libvk_swiftshader.so"
        ways = ["name lavapipe as the driver", "install Chrome or Chromium", pointing, *ways]
    elif not is_for_the_sandbox:  # The system's adbd would start a service.
        ways = [*ways, "install it with the system's package manager"]
    if has_source(name):
        ways = ["mend that and run `testrack setup`", *ways]
    cause = failure or f"only Debian has such packages, and this is {system()['PRETTY_NAME']}"
    choice = f"{'; '.join(ways[:-1])}; or {ways[-1]}" if ways[1:] else ways[0]
    return f"{' for the adb sandbox' * is_for_the_sandbox}: {cause.rstrip('.')}.\n  You can {choice}."


def _note(name: str) -> Path:
    return folders.cache() / "failures" / name


def _age_s(file: Path) -> float:
    try:
        return abs(time.time() - file.stat().st_mtime)
    except OSError:
        return math.inf
