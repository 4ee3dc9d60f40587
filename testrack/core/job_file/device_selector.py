"""Which devices a suite asks for."""

from typing import Annotated

from pydantic import AfterValidator, Field

from testrack.core.job_file.mapping import YamlMapping, quoted, refuse, suggestion
from testrack.core.job_file.values import LowerWord, Many, Size, Word, shaped
from testrack.core.vulkan.support import known_features

_LEAST_MEMORY_BYTES = 1 << 20


def khronos_spelling(name: str) -> str:
    spelling = next((known for known in known_features() if known.lower() == name.lower()), None)
    if spelling is None:
        remedy = suggestion(name, known_features(), "use Khronos's name, such as shaderInt8")
        refuse(f"{quoted(name)} is no Vulkan feature or extension; {remedy}")
    return spelling


def _has_a_unit(size: int) -> int:
    if size < _LEAST_MEMORY_BYTES:
        refuse(f"{size} bytes is less than any device has; give a unit, as in 6GiB")
    return size


_Feature = Annotated[Word, AfterValidator(khronos_spelling)]
_Version = Annotated[Word, shaped(r"[0-9]{1,4}(\.[0-9]{1,4}){1,2}", "write the least version, like 1.1")]


class Selector(YamlMapping):
    """A device qualifies when it meets every key."""

    name: Many[Word] = Field(default=(), description="Any of these patterns for the device's name.")
    platform: Many[LowerWord] = Field(
        default=(), description="Any of these, such as android or linux-x86_64."
    )
    driver: Many[LowerWord] = Field(default=(), description="Any of these, such as swiftshader or lavapipe.")
    gpu: Many[Word] = Field(default=(), description="Any of these patterns for, or parts of, the GPU's name.")
    hardware: bool | None = Field(
        default=None, description="True for a real GPU, false for a software driver."
    )
    api: int | None = Field(default=None, ge=1, description="The least Android API level.")
    vulkan: _Version | None = Field(default=None, description="The least Vulkan version.")
    memory: Annotated[Size, AfterValidator(_has_a_unit)] | None = Field(
        default=None, description="The least memory, such as 6GiB."
    )
    features: Many[_Feature] = Field(default=(), description="All of these Vulkan features and extensions.")
    labels: Many[Word] = Field(default=(), description="All of these labels.")
