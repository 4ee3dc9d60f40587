"""Reads what a device offers from `vulkaninfo --json` or Android's `cmd gpu vkjson`."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, ConfigDict, Field, ValidationError

from testrack.core.errors import InputError
from testrack.core.record import Record
from testrack.core.vulkan.drivers import dotted, driver_name, driver_version
from testrack.core.vulkan.tables import tables

_DEVICE_TYPE_CPU = (4, "VK_PHYSICAL_DEVICE_TYPE_CPU")
# An emulator passes its host's software driver off as a virtual GPU.
_SOFTWARE_GPU = re.compile("swiftshader|llvmpipe", re.IGNORECASE)


class Profile(Record):
    """One GPU under one driver. A feature that is neither on nor off was not reported."""

    gpu: str
    driver: str
    driver_version: str = ""
    vulkan: Annotated[str, Field(pattern=r"^[0-9]+\.[0-9]+(\.[0-9]+)?$")]
    software: bool = False
    extensions: tuple[str, ...] = ()
    features_on: tuple[str, ...] = ()
    features_off: tuple[str, ...] = ()
    max_workgroup_size: tuple[int, int, int] | None = None
    max_workgroup_invocations: int | None = None

    def has_vulkan(self, least: str) -> bool:
        return _version(self.vulkan) >= _version(least)


NO_VULKAN = Profile.model_construct(gpu="none", driver="none", vulkan="0.0")
"""Of a phone that reports no GPU. Unlike a device without a profile, it is known to lack everything."""


def _version(text: str) -> list[int]:
    """Always three numbers, so that 1.1 equals 1.1.0."""
    return [int(part) for part in f"{text}.0".split(".")[:3]]


class _Reported(Record):
    """A part of a driver's report, where only Vulkan's own names count."""

    model_config = ConfigDict(validate_by_name=False)


class _Properties(_Reported):
    name: str = Field(validation_alias="deviceName")
    type: int | str = Field("", validation_alias="deviceType")
    vendor_id: int = Field(0, validation_alias="vendorID")
    api_version: int = Field(validation_alias="apiVersion", gt=0)
    driver_version: int = Field(0, validation_alias="driverVersion")
    max_size: tuple[int, int, int] | None = Field(
        None, validation_alias=AliasPath("limits", "maxComputeWorkGroupSize")
    )
    max_invocations: int | None = Field(
        None, validation_alias=AliasPath("limits", "maxComputeWorkGroupInvocations")
    )


class _Extension(_Reported):
    name: str = Field(validation_alias="extensionName")


class _Device(_Reported):
    """What has a fixed place in both kinds of report."""

    properties: _Properties = Field(
        validation_alias=AliasChoices(AliasPath("properties", "VkPhysicalDeviceProperties"), "properties")
    )
    extensions: dict[str, int] | list[_Extension] = []


class _Scattered(_Reported):
    """What moves from struct to struct between versions of Vulkan and of Android."""

    driver_id: int | str = Field("", validation_alias="driverID")
    driver_info: str = Field("", validation_alias="driverInfo")
    subgroup_operations: int | list[str] | None = Field(
        None, validation_alias=AliasChoices("supportedOperations", "subgroupSupportedOperations")
    )


def load_profile(path: Path) -> Profile:
    try:
        return read_profile(path.expanduser().read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read the profile {path}: {error.strerror}.") from error


def read_profile(report: str | bytes, name: str) -> Profile:
    """The first GPU in a vulkaninfo or vkjson report, or a saved Profile."""
    try:
        match json.loads(report) if report.strip() else {}:
            case {"gpu": _} as saved:
                return Profile.model_validate(saved)
            case {"capabilities": {"device": device}} | {"devices": [device, *_]} | [device, *_] if device:
                return _profile(device)
            case {"devices": []} | []:
                return NO_VULKAN
            case _:
                cause = "it describes no GPU"
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'its device'}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({error})"
    raise InputError(
        f"{name} is not a usable Vulkan profile: {cause}. "
        "Make one with `vulkaninfo --json -o FILE` or `adb shell cmd gpu vkjson`."
    )


def _profile(report: dict[str, Any]) -> Profile:
    device = _Device.model_validate(report)
    properties = device.properties
    members = list(_members("", report))
    scattered = _Scattered.model_validate({member: value for _, member, value in members if value})
    extensions = sorted({each if isinstance(each, str) else each.name for each in device.extensions})
    features = {
        **{feature: True for each in extensions for feature in tables().extensions.get(each, ())},
        **_features(members),
        **_subgroup_features(scattered.subgroup_operations),
    }
    driver = driver_name(scattered.driver_id, properties.vendor_id, properties.name)
    return Profile(
        gpu=properties.name,
        driver=driver,
        driver_version=driver_version(driver, scattered.driver_info, properties.driver_version),
        vulkan=dotted(properties.api_version),
        software=properties.type in _DEVICE_TYPE_CPU or bool(_SOFTWARE_GPU.search(properties.name)),
        extensions=tuple(extensions),
        features_on=tuple(sorted(name for name, on in features.items() if on)),
        features_off=tuple(sorted(name for name, on in features.items() if not on)),
        max_workgroup_size=properties.max_size,
        max_workgroup_invocations=properties.max_invocations,
    )


def _members(struct: str, members: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Every member, with its struct's name. Android renames and moves structs, but not their members."""
    for member, value in members.items():
        if isinstance(value, dict):
            yield from _members(member, value)
        else:
            yield struct, member, value


def _features(members: Iterable[tuple[str, str, Any]]) -> dict[str, bool]:
    known = tables().features
    features: dict[str, bool] = {}
    for struct, member, value in members:
        tagged = member + re.split(r"[^A-Z]", struct)[-1]
        name = tagged if tagged in known else member
        if name in known and value in (0, 1):
            # A struct that the driver did not fill in reads as all off.
            features[name] = features.get(name, False) or bool(value)
    return features


def _subgroup_features(operations: int | list[str] | None) -> dict[str, bool]:
    if operations is None:
        return {}
    bits = tables().subgroup_bits
    mask = operations if isinstance(operations, int) else sum({bits.get(name, 0) for name in operations})
    return {name: bool(mask & bit) for name, bit in bits.items() if name in tables().features}
