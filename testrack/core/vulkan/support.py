"""Decides whether a device can run a module, and says why not."""

import math
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from functools import cache

from testrack.core.record import Record
from testrack.core.vulkan.profile import NO_VULKAN, Profile
from testrack.core.vulkan.spirv import Needs, Workgroup
from testrack.core.vulkan.tables import tables

# The Vulkan specification gives these in prose ("Versions and Formats"), not in its registry.
_SPIRV_VERSIONS = {
    "1.0": ["Vulkan 1.0"],
    "1.1": ["Vulkan 1.1"],
    "1.2": ["Vulkan 1.1"],
    "1.3": ["Vulkan 1.1"],
    "1.4": ["Vulkan 1.2", "VK_KHR_spirv_1_4"],
    "1.5": ["Vulkan 1.2"],
    "1.6": ["Vulkan 1.3"],
}


class Support(StrEnum):
    SUPPORTED = "supported"
    UNSUPPORTED = "unsupported"
    UNKNOWN = "unknown"


class Finding(Record):
    support: Support
    reason: str = ""
    """Follows "DEVICE cannot run MODULE: "; empty when the module is supported."""


_MET = Finding(support=Support.SUPPORTED)


def check(needs: Needs, profile: Profile | None) -> Finding:
    """A module needs everything that it declares, so the worst finding decides."""
    if profile is None:
        return _unknown("the device has no Vulkan profile")
    if profile == NO_VULKAN:
        return _unsupported("the device has no Vulkan")
    findings = list(_findings(needs, profile))
    for support in (Support.UNSUPPORTED, Support.UNKNOWN):
        if reasons := [finding.reason for finding in findings if finding.support is support]:
            return Finding(support=support, reason="; ".join(reasons))
    return _MET


def feature(name: str, profile: Profile | None) -> Support:
    """Whether a device has a feature or an extension, named in any letter case."""
    if profile is None:
        return Support.UNKNOWN
    return _meets(_spellings().get(name.strip().lower(), name), profile).support


def known_features() -> Collection[str]:
    """The names that `feature` takes, as Khronos spells them."""
    return _spellings().values()


@cache
def _spellings() -> dict[str, str]:
    return {name.lower(): name for name in (*tables().features, *tables().extensions)}


def _findings(needs: Needs, profile: Profile) -> Iterator[Finding]:
    enables = tables().enables
    yield _needs_any(f"SPIR-V {needs.spirv}", _SPIRV_VERSIONS[needs.spirv], profile)
    for name in (*needs.capabilities, *needs.extensions):
        if name in enables:
            yield _needs_any(name, enables[name], profile)
        elif name in needs.capabilities:
            yield _unsupported(f"it needs {name}, which Vulkan does not allow")
        else:
            yield _unknown(f"it needs {name}, which Testrack's tables do not know")
    for number in needs.unknown_capabilities:
        yield _unknown(f"it needs capability {number}, which Testrack's tables do not know")
    for workgroup in needs.workgroups:
        yield _fits(workgroup, profile)


def _needs_any(need: str, requirements: Sequence[str], profile: Profile) -> Finding:
    findings = [_meets(requirement, profile) for requirement in requirements]
    if any(finding.support is Support.SUPPORTED for finding in findings):
        return _MET
    doubts = [finding for finding in findings if finding.support is Support.UNKNOWN]
    reason = f"it needs {need}, and " + " and ".join(finding.reason for finding in doubts or findings)
    return _unknown(reason) if doubts else _unsupported(reason)


def _meets(requirement: str, profile: Profile) -> Finding:
    if requirement.startswith("Vulkan "):
        if profile.has_vulkan(requirement.removeprefix("Vulkan ")):
            return _MET
        return _unsupported(f"the device's Vulkan {profile.vulkan} is older than {requirement}")
    if requirement in profile.features_on or requirement in profile.extensions:
        return _MET
    if requirement in profile.features_off:
        return _unsupported(f"{requirement} is off")
    gates = tables().features.get(requirement)
    if not gates:
        return _unsupported(f"{requirement} is missing")
    if any(_meets(gate, profile).support is Support.SUPPORTED for gate in gates):
        return _unknown(f"the device's report leaves out {requirement}")
    return _unsupported(f"{requirement} is missing (it comes with {' or '.join(gates)})")


def _fits(workgroup: Workgroup, profile: Profile) -> Finding:
    # A specialization constant can be set as low as 1.
    least = [size or 1 for size in workgroup]
    need = "it needs a workgroup of " + "x".join(str(size or "?") for size in workgroup)
    sizes, invocations = profile.max_workgroup_size, profile.max_workgroup_invocations
    if invocations is not None and math.prod(least) > invocations:
        return _unsupported(f"{need}, and maxComputeWorkGroupInvocations is {invocations}")
    if sizes is not None and any(size > limit for size, limit in zip(least, sizes, strict=False)):
        return _unsupported(f"{need}, and maxComputeWorkGroupSize is {'x'.join(map(str, sizes))}")
    if sizes is None or invocations is None:
        return _unknown(f"{need}, and the device's report leaves out its limits")
    return _MET


def _unsupported(reason: str) -> Finding:
    return Finding(support=Support.UNSUPPORTED, reason=reason)


def _unknown(reason: str) -> Finding:
    return Finding(support=Support.UNKNOWN, reason=reason)
