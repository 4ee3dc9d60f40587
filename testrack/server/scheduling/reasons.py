"""Why a device qualifies for a suite or does not, and why a run waits, in words."""

from collections.abc import Sequence

from testrack.core.devices import Device, State
from testrack.messages.devices import FarmDevice
from testrack.server.scheduling.eligibility import Candidate, Fit, Requirement

_MOST_NAMED = 8
_LONGEST_REASON_CHARS = 200


def objection(wanted: Sequence[Fit], device: Device) -> str | None:
    """None if the device meets one of `wanted`, and is in service or expected back by itself."""
    if misfit := _misfit(wanted, device):
        return misfit
    if isinstance(device, FarmDevice) and device.drained is not None:
        return f"it is drained: {device.drained[:_LONGEST_REASON_CHARS]}"
    return None if device.health.state is State.WAITING else delay(device)


def delay(device: Device) -> str | None:
    health = device.health
    return None if health.state is State.READY else f"it is {health.state}: {health.reason}"


def unmet_choices(wanted: Sequence[Fit], devices: Sequence[Candidate]) -> list[str]:
    """The names, platforms, drivers and GPUs that a selector lists, and that no qualifying device has."""
    choices = [choice for fit in wanted for choice in fit.choices()]
    met = {label for label, fit in choices if fit.among(devices)}
    return list(dict.fromkeys(label for label, _ in choices if label not in met))


def why_none(wanted: Sequence[Fit], devices: Sequence[Device], needs: Requirement | None = None) -> str:
    """If some devices could run the tests, only what keeps them from it matters."""

    def misfit(device: Device) -> str | None:
        lack = needs.objection(device.name, device.facts) if needs and device.facts else None
        return _misfit(wanted, device) or lack

    unknown = [device for device in devices if not device.facts]
    known = [device for device in devices if device.facts]
    able = [device for device in known if not misfit(device)]
    by_reason: dict[str, list[str]] = {}
    for device in sorted([*(able or known), *unknown], key=lambda each: each.health.state is State.GONE):
        reason = misfit(device) or objection(wanted, device) or delay(device)
        by_reason.setdefault(reason or "it is not one that can run these tests", []).append(device.name)
    parts = [f"{some(names[0], len(names))}: {reason}" for reason, names in by_reason.items()]
    return "; ".join(parts[:_MOST_NAMED]) or "none is attached"


def some(first: str, count: int) -> str:
    return f"{first} and {count - 1} more" if count > 1 else first


def priority(own: int, aged: int) -> str:
    return f"priority {own}" + (f", raised to {aged} by waiting" if aged > own else "")


def _misfit(wanted: Sequence[Fit], device: Device) -> str | None:
    reasons = [fit.objection(device.name, device.facts) for fit in wanted] if device.facts else [None]
    return None if None in reasons else " and ".join(dict.fromkeys(map(str, reasons)))
