"""Whether a device will do for a test that needs some modules and features. If that is unknown, it will."""

from collections.abc import Iterable

from testrack.core.vulkan.profile import Profile
from testrack.core.vulkan.spirv import Needs
from testrack.core.vulkan.support import Support, check, feature

Modules = Iterable[tuple[str, Needs]]


def objection(device: str, profile: Profile | None, modules: Modules, features: Iterable[str]) -> str | None:
    for module, needs in modules:
        if (finding := check(needs, profile)).support is Support.UNSUPPORTED:
            return f"{device} cannot run {module}: {finding.reason}"
    for name in features:
        if feature(name, profile) is Support.UNSUPPORTED:
            return f"{device} lacks {name}"
    return None


def doubt(profile: Profile | None, modules: Modules, features: Iterable[str]) -> str | None:
    """Why it is not certain that a device without objections will do."""
    for module, needs in modules:
        if (finding := check(needs, profile)).support is Support.UNKNOWN:
            return f"support for {module} is unknown: {finding.reason}"
    for name in features:
        if feature(name, profile) is Support.UNKNOWN:
            return f"support for {name} is unknown"
    return None
