"""Whether a device is one that a suite asks for."""

from collections.abc import Iterator

from testrack.core.devices import Facts
from testrack.core.job_file.job import Selector
from testrack.core.job_file.patterns import matches, names_gpu
from testrack.core.vulkan.drivers import gpu_model
from testrack.core.vulkan.profile import Profile
from testrack.core.vulkan.support import Support, feature

_GIB = 1 << 30


def mismatch(selector: Selector, facts: Facts, name: str) -> str | None:
    """Why the device does not qualify, or None if it does."""
    reasons = (
        *_identity(selector, facts, name),
        *_system(selector, facts),
        *_vulkan(selector, facts.profile),
    )
    return "; ".join(reasons) or None


def is_named(pattern: str, name: str, driver: str, gpu: str) -> bool:
    """As by `--device`."""
    is_exact = pattern.lower() == exact_pattern(driver, gpu).lower()
    return is_exact or _names(name, pattern) or _names(driver, pattern) or names_gpu(gpu, pattern)


def exact_pattern(driver: str, gpu: str) -> str:
    """A GPU's name alone can be part of another's, as Mali-G71 is of Mali-G710."""
    return f"{driver}:{gpu_model(gpu)}"


def _identity(selector: Selector, facts: Facts, name: str) -> Iterator[str]:
    for what, actual, patterns, fits in (
        ("name", name, selector.name, _names),
        ("platform", facts.platform, selector.platform, _names_platform),
        ("driver", facts.driver, selector.driver, _names),
        ("GPU", facts.gpu, selector.gpu, names_gpu),
    ):
        if patterns and not any(fits(actual, pattern) for pattern in patterns):
            yield f"its {what} is {actual}, not {' or '.join(patterns)}"
    labels = {label.lower() for label in facts.labels}
    yield from (f"it lacks the label {label}" for label in selector.labels if label.lower() not in labels)


def _system(selector: Selector, facts: Facts) -> Iterator[str]:
    if selector.api and facts.api is None:
        yield f"it is not Android, and API level {selector.api} is needed"
    elif selector.api and facts.api is not None and facts.api < selector.api:
        yield f"its API level is {facts.api}, below {selector.api}"
    if selector.memory and facts.memory_bytes < selector.memory:
        yield f"it has {facts.memory_bytes / _GIB:.4g} GiB of memory, below {selector.memory / _GIB:.4g} GiB"


def _vulkan(selector: Selector, profile: Profile | None) -> Iterator[str]:
    """What is unknown qualifies, except that hardware or software must be proven."""
    if selector.hardware is not None:
        wanted = "hardware" if selector.hardware else "software"
        if profile is None:
            yield f"its driver is unknown, and {wanted} is needed"
        elif profile.software == selector.hardware:
            yield f"its driver, {profile.driver}, is not {wanted}"
    if selector.vulkan and profile and not profile.has_vulkan(selector.vulkan):
        yield f"its Vulkan version is {profile.vulkan}, below {selector.vulkan}"
    for name in selector.features:
        if feature(name, profile) is Support.UNSUPPORTED:
            yield f"it lacks {name}"


def _names(actual: str, pattern: str) -> bool:
    return matches(actual.lower(), pattern.lower())


def _names_platform(platform: str, pattern: str) -> bool:
    return matches(platform, pattern) or platform.startswith(f"{pattern}-")
