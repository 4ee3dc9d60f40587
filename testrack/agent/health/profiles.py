"""Each device's Vulkan profile: from a file, from the cache, or else by asking the driver."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path

from testrack.agent.errors import DisconnectedError
from testrack.agent.health.probe import Report
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.transport import ROOT, Completed, Transport
from testrack.core.devices import Facts
from testrack.core.errors import InputError
from testrack.core.files import write_whole
from testrack.core.vulkan.profile import NO_VULKAN, Profile, load_profile, read_profile

_PROBE_TIMEOUT_S = 60
_VKJSON = "cmd gpu vkjson"
# Up to Android 9 the service is part of SurfaceFlinger, whose death restarts all of Android but adbd.
_SERVICE_DIED = "Failure calling service gpu: Broken pipe"
_VULKANINFO = f"""
mkdir -p {ROOT} && cd {ROOT} || exit
vulkaninfo --json -o profile-$$ >&2; cat profile-$$; rm -f profile-$$
"""


def driver_answers(link: Transport, facts: Facts) -> bool:
    """Whether it reports a GPU now."""
    return _read(_ask_driver(link, facts).text) not in (None, NO_VULKAN)


def _ask_driver(link: Transport, facts: Facts) -> Completed:
    return link.run(_VULKANINFO if facts.api is None else _VKJSON, timeout_s=_PROBE_TIMEOUT_S)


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
                elif may_ask and not self.is_fatal(name, report):
                    # A driver that failed to start reads the same, so this answer is not kept.
                    if (profile := self.ask(name, link, report)) == NO_VULKAN:
                        return profile
                    self._known[key] = profile
            return self._known.get(key)

    def driver_has_answered(self, name: str, report: Report) -> bool:
        return self._known.get(_key(name, report)) is not None

    def is_fatal(self, name: str, report: Report) -> bool:
        """Whether asking has taken down a phone like this one."""
        return (self._folder / f"{_key(name, report)}.fatal").exists()

    def ask(self, name: str, link: Transport, report: Report) -> Profile | None:
        """Ask the driver now, whatever the cache holds."""
        key, facts = _key(name, report), report.facts
        note = f"`{_VKJSON}` took down {link.serial}, on {facts.os_build}\n"
        try:
            done = _ask_driver(link, facts)
        except DisconnectedError as error:
            if facts.api is not None and not error.server_down:
                write_whole(self._folder / f"{key}.fatal", note)
            raise
        if _SERVICE_DIED in done.text + done.error_text:
            write_whole(self._folder / f"{key}.fatal", note)
        if (profile := _read(done.text)) not in (None, NO_VULKAN):
            write_whole(self._folder / f"{key}.json", done.text)
        return profile

    def _cached(self, key: str) -> Profile | None:
        with suppress(FileNotFoundError):
            return _read((self._folder / f"{key}.json").read_text("utf-8", "replace"))
        return None


def _key(name: str, report: Report) -> str:
    # An Android build implies its GPU; a Linux kernel does not.
    device = name if report.facts.api is None else ""
    return hashlib.sha256(f"{device} {report.facts.digest()} {report.driver_stamp}".encode()).hexdigest()


def _read(text: str) -> Profile | None:
    with suppress(InputError):
        return read_profile(text, "the driver's report")
    return None
