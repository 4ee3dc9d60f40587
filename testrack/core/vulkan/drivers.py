"""Names a Vulkan driver and its version the way people do."""

import re

from testrack.core.vulkan.tables import tables

_NAME_BY_ID = {
    "AMD_OPEN_SOURCE": "amdvlk",
    "ARM_PROPRIETARY": "mali",
    "IMAGINATION_OPEN_SOURCE_MESA": "pvr",
    "IMAGINATION_PROPRIETARY": "powervr",
    "INTEL_OPEN_SOURCE_MESA": "anv",
    "MESA_LLVMPIPE": "lavapipe",
    "QUALCOMM_PROPRIETARY": "adreno",
    "SAMSUNG_PROPRIETARY": "xclipse",
}
_NAME_BY_GPU_WORD = {"swiftshader": "swiftshader", "llvmpipe": "lavapipe", "turnip": "turnip", "radv": "radv"}
_NAME_BY_VENDOR = {
    0x1002: "amd",
    0x1010: "powervr",
    0x10DE: "nvidia",
    0x13B5: "mali",
    0x144D: "xclipse",
    0x14E4: "broadcom",
    0x5143: "adreno",
    0x8086: "intel",
}
# "Mesa 22.3.6 (LLVM 15.0.6)", Arm's "v1.r32p1-01eac0", NVIDIA's "580.178.04", Imagination's "1.13@5776728".
_VERSION_IN_INFO = re.compile(r"(?<=Mesa )\d\S*|\br\d+p\d+|^\d+\.\d[\d.@]*")
_VERSION_IN_BRACKETS = re.compile(r" ?\b\d+(\.\d+)+[^\s,()]*(?=[^()]*\))")


def gpu_model(gpu: str) -> str:
    """A GPU's name without the versions that a driver puts in brackets, as in "llvmpipe (LLVM 15.0.6)"."""
    return _VERSION_IN_BRACKETS.sub("", gpu)


def driver_name(driver_id: int | str, vendor_id: int, gpu: str) -> str:
    """vulkaninfo names the driver's id, vkjson numbers it, and Android before 10 has none."""
    known = tables().drivers.get(driver_id, "") if isinstance(driver_id, int) else driver_id
    if match := re.fullmatch(r"VK_DRIVER_ID_(\w+?)(_KHR)?", known):
        plain = re.sub(r"^MESA_|^GOOGLE_|_PROPRIETARY.*", "", match[1]).lower().replace("_", "-")
        return _NAME_BY_ID.get(match[1], plain)
    by_gpu = (name for word, name in _NAME_BY_GPU_WORD.items() if word in gpu.lower())
    return next(by_gpu, _NAME_BY_VENDOR.get(vendor_id, "unknown"))


def driver_version(driver: str, info: str, packed: int) -> str:
    if match := _VERSION_IN_INFO.search(info):
        return match[0]
    if driver == "nvidia":
        return f"{packed >> 22}.{packed >> 14 & 0xFF}.{packed >> 6 & 0xFF:02}"
    if driver == "powervr":
        return str(packed)
    return dotted(packed)


def dotted(packed: int) -> str:
    """A version in Vulkan's own packing."""
    return f"{packed >> 22}.{packed >> 12 & 0x3FF}.{packed & 0xFFF}"
