"""Each device's Vulkan profile: from a file, from the cache, or else by asking the driver."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path

from device_agent.errors import DisconnectedError
from device_agent.health.probe import Report
from device_agent.health.settings import DeviceSettings
from device_agent.transport import ROOT, Transport
from jobs.devices import Facts
from jobs.errors import InputError
from jobs.files import write_whole
from jobs.vulkan.profile import Profile, load_profile, read_profile

_PROBE_TIMEOUT_S = 60
_VKJSON = "cmd gpu vkjson"
_VULKANINFO = f"""
mkdir -p {ROOT} && cd {ROOT} || exit
vulkaninfo --json -o profile-$$ >/dev/null 2>&1; cat profile-$$; rm -f profile-$$
"""


def ask_driver(link: Transport, facts: Facts) -> str | None:
    """The driver's report, if it gives a usable one."""
    script = _VULKANINFO if facts.api is None else _VKJSON
    text = link.run(script, timeout_s=_PROBE_TIMEOUT_S).text
    return text if _read(text) else None


class Profiles:
    """Shared by all devices. `KEY.json` in the folder is a report; `KEY.fatal` says never to ask for one."""

    def __init__(self, folder: Path, settings: DeviceSettings) -> None:
        self._folder = folder
        self._overrides = {
            name: load_profile(each.profile) for name, each in settings.overrides.items() if each.profile
        }
        self._known: dict[str, Profile | None] = {}
        self._turns: dict[str, threading.Lock] = {}

    def of(self, name: str, link: Transport, report: Report, *, may_ask: bool) -> Profile | None:
        if name in self._overrides:
            return self._overrides[name]
        key = _key(name, report)
        # Like phones take turns, so that a fatal probe takes down only one of them.
        with self._turns.setdefault(key, threading.Lock()):
            if key not in self._known:
                if profile := self._cached(key):
                    self._known[key] = profile
                elif may_ask and not (self._folder / f"{key}.fatal").exists():
                    self._known[key] = self._ask(key, link, report.facts)
            return self._known.get(key)

    def driver_has_answered(self, name: str, report: Report) -> bool:
        return self._known.get(_key(name, report)) is not None

    def _cached(self, key: str) -> Profile | None:
        with suppress(FileNotFoundError):
            return _read((self._folder / f"{key}.json").read_text("utf-8", "replace"))
        return None

    def _ask(self, key: str, link: Transport, facts: Facts) -> Profile | None:
        try:
            text = ask_driver(link, facts)
        except DisconnectedError as error:
            if facts.api is not None and not error.server_down:
                note = f"`{_VKJSON}` took down {link.serial}, on {facts.os_build}\n"
                write_whole(self._folder / f"{key}.fatal", note)
            raise
        if text is None:
            return None
        write_whole(self._folder / f"{key}.json", text)
        return _read(text)


def _key(name: str, report: Report) -> str:
    # An Android build implies its GPU; a Linux kernel does not.
    device = name if report.facts.api is None else ""
    return hashlib.sha256(f"{device} {report.facts.digest()} {report.driver_stamp}".encode()).hexdigest()


def _read(text: str) -> Profile | None:
    with suppress(InputError):
        return read_profile(text, "the driver's report")
    return None
