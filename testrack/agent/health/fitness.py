"""Whether a device can run tests, and if not, why and what to do about it."""

from testrack.agent.health.probe import Vitals
from testrack.agent.health.settings import DeviceSettings
from testrack.core.devices import Facts

MIN_API = 26
_THROTTLED, _SEVERELY_THROTTLED = 2, 3  # Android's thermal statuses.
# Without these margins a device would go in and out of service with every batch.
_EXTRA_CHARGE_PERCENT = 5
_EXTRA_COOLING_C = 2

_REMEDIES = {
    "unauthorized": "unlock it and allow USB debugging from this computer",
    "no permissions": "add a udev rule for it, join the plugdev group, and plug it in again",
    "offline": "plug it in again or restart it",
}


def explain(adb_state: str) -> str:
    """Why adb lists a device but cannot use it."""
    state = adb_state.partition(" (")[0].partition(";")[0]
    return f"{state}: {_REMEDIES.get(state, 'start Android on it, with USB debugging on')}"


def too_old(facts: Facts) -> str | None:
    if facts.api is not None and facts.api < MIN_API:
        return f"API level {facts.api} is too old: update it to Android 8 (API {MIN_API}) or later"
    return None


def needs_rest(vitals: Vitals, settings: DeviceSettings, *, resting: bool = False) -> str | None:
    """What the device should be waiting for, if anything."""
    enough_percent = min(settings.min_battery_percent + _EXTRA_CHARGE_PERCENT, 100)
    cool_c = settings.max_temperature_c - _EXTRA_COOLING_C
    min_percent = enough_percent if resting else settings.min_battery_percent
    max_c = cool_c if resting else settings.max_temperature_c
    if vitals.booting:
        return "booting"
    if vitals.battery_percent is not None and vitals.battery_percent < min_percent:
        return f"charging: the battery is at {vitals.battery_percent}%, and needs {enough_percent}%"
    if vitals.temperature_c is not None and vitals.temperature_c > max_c:
        return f"cooling: the temperature is {vitals.temperature_c:g} °C, and must fall to {cool_c:g} °C"
    if vitals.thermal_status >= _SEVERELY_THROTTLED:
        return f"cooling: Android reports severe throttling (thermal status {vitals.thermal_status})"
    return None


def is_hot(vitals: Vitals, settings: DeviceSettings) -> bool:
    """Whether timings say more about the heat than about the code."""
    return vitals.thermal_status >= _THROTTLED or (vitals.temperature_c or 0) > settings.max_temperature_c
