"""The passes that a run makes over a suite, and the devices that can share each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from testrack.core.errors import TestrackError
from testrack.core.job_file.job import Job, Suite
from testrack.core.vulkan.drivers import gpu_model
from testrack.messages.submission import Place, Selection
from testrack.server.scheduling.eligibility import Candidate, Fit, GroupPlan, fits


class NoDeviceError(TestrackError):
    """No device in service meets any of `fits`."""

    def __init__(self, *fits: Fit) -> None:
        self.fits = fits


@dataclass(frozen=True)
class Pass:
    name: str
    plan: GroupPlan
    devices: Sequence[Candidate]
    pin: str | None = None
    """The one device that is to make it."""


def builds_for(
    job: Job,
    suite: Suite,
    selections: Sequence[Selection],
    devices: Sequence[Candidate],
    named: str | None = None,
) -> list[str | None]:
    """The suite's builds that have devices to run on. None stands for prebuilt files."""
    by_build = fits(job, suite, named)
    served = [name for name, fit in by_build.items() if takers(suite, fit, selections, devices)]
    if unserved := [
        by_build[name] for name in required_builds(job, suite, selections) if name not in served and not named
    ]:
        raise NoDeviceError(*unserved)
    if not served:
        raise NoDeviceError(*by_build.values())
    if driver := suite.reference_driver:
        served += [name for name, fit in by_build.items() if fit.on_driver(driver).among(devices)]
    return list(dict.fromkeys(served))


def required_builds(job: Job, suite: Suite, selections: Sequence[Selection]) -> list[str]:
    are_binding = all(selection.as_in_job for selection in selections)
    return [name for name in suite.build if job.builds[name].required and are_binding]


def nothing_to_compare(suite: Suite, passes: Sequence[Pass]) -> str | None:
    if (driver := suite.reference_driver) and len(passes) == 1:
        return f"has no device to compare with {driver}; add one with another driver"
    return None


def takers(
    suite: Suite, fit: Fit, selections: Sequence[Selection], devices: Sequence[Candidate]
) -> list[Candidate]:
    narrowed = (
        [_narrowed(suite, fit, selection) for selection in selections if _is_for(selection, fit)]
        if selections
        else [fit]
    )
    return [device for each in narrowed for device in each.among(devices)]


def require_takers(
    job: Job, suite: Suite, selections: Sequence[Selection], devices: Sequence[Candidate]
) -> None:
    """A rerun must not pass for want of the GPU on which a test failed."""
    for selection in (selection for selection in selections if selection.is_bound):
        wanted = [
            _narrowed(suite, fit, selection) for fit in fits(job, suite).values() if _is_for(selection, fit)
        ]
        if not any(fit.among(devices) for fit in wanted):
            raise NoDeviceError(*wanted)


def passes_over(
    suite: Suite, plans: Sequence[GroupPlan], selections: Sequence[Selection], devices: Sequence[Candidate]
) -> list[Pass]:
    """`plans` has one for each of the suite's builds. The reference driver's pass, if any, is the first."""
    if any(selection.is_bound for selection in selections):
        asked = [
            (plan, selection) for plan in plans for selection in selections if _is_for(selection, plan.fit)
        ]
        passes = [each for plan, selection in asked for each in _as_selected(suite, plan, selection, devices)]
    else:
        passes = [each for plan in plans for each in _divided(suite, plan, plan.fit.among(devices))]
    if not passes:
        raise NoDeviceError(*(plan.fit for plan in plans))
    driver = suite.reference_driver
    return _with_reference(driver, passes, plans, devices) if driver else passes


def _divided(suite: Suite, plan: GroupPlan, devices: Sequence[Candidate]) -> list[Pass]:
    each = suite.once_per
    if each is None:
        return [Pass("", plan, devices)] if devices else []
    if each == "device":
        return [Pass(device.name, plan, [device], pin=device.name) for device in devices]
    members: dict[str, list[Candidate]] = {}
    for device in devices:
        members.setdefault(getattr(device.facts, each), []).append(device)
    return [
        Pass(value, plan.model_copy(update={"fit": plan.fit.like({each: value})}), like)
        for value, like in members.items()
    ]


def _as_selected(
    suite: Suite, plan: GroupPlan, selection: Selection, devices: Sequence[Candidate]
) -> list[Pass]:
    fit = _narrowed(suite, plan.fit, selection)
    plan, like = plan.model_copy(update={"fit": fit, "tests": selection.tests}), fit.among(devices)
    if not (selection.place and like):
        platform = selection.platform if len(suite.build) > 1 else None
        divided = _divided(suite, plan, like)
        return [replace(each, name=" ".join(filter(None, [platform, each.name]))) for each in divided]
    if selection.peers:
        return [Pass(selection.place.group, plan, like)]
    plan = plan.model_copy(update={"movable": True, "capture": selection.capture})
    return [Pass(selection.place.group, plan, like, pin=selection.place.device)]


def _is_for(selection: Selection, fit: Fit) -> bool:
    return selection.platform in (None, fit.platform)


def _narrowed(suite: Suite, fit: Fit, selection: Selection) -> Fit:
    if not (place := selection.place):
        return fit
    if all(each.driver == suite.reference_driver for each in (place, *selection.peers)):
        fit = fit.on_driver(place.driver)  # The reference need not be among the suite's own devices.
    if selection.peers:
        return fit.model_copy(update={"alike": tuple(map(_likeness, selection.peers))})
    return fit.like(_likeness(place))


def _likeness(place: Place) -> dict[str, str]:
    return {"platform": place.platform, "driver": place.driver, "gpu_model": gpu_model(place.gpu)}


def _with_reference(
    driver: str, passes: list[Pass], plans: Sequence[GroupPlan], devices: Sequence[Candidate]
) -> list[Pass]:
    """The reference driver's pass is added if the suite would not have made it."""
    for each in passes:
        if each.devices[0].facts.driver == driver and each.plan.tests == plans[0].tests:
            reference = replace(each, plan=each.plan.model_copy(update={"is_reference": True}))
            return [reference, *(other for other in passes if other is not each)]
    for plan in plans:
        fit = plan.fit.on_driver(driver)
        if like := fit.among(devices):
            return [Pass(driver, plan.model_copy(update={"fit": fit, "is_reference": True}), like), *passes]
    raise NoDeviceError(*(plan.fit.on_driver(driver) for plan in plans))
