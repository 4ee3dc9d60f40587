import pytest

from testrack.core.devices import Facts
from testrack.core.job_file.device_matching import mismatch
from testrack.core.job_file.job import Selector
from testrack.core.vulkan.profile import Profile

PHONE = Facts(
    platform="android-arm64-v8a",
    abis=["arm64-v8a"],
    api=33,
    memory_bytes=6 << 30,
    labels=["Lab"],
    profile=Profile(
        gpu="Mali-G710",
        driver="mali",
        vulkan="1.3.0",
        features_on=["shaderInt8"],
        features_off=["shaderFloat64"],
    ),
)
UNPROBED = Facts(platform="linux-x86_64", abis=["x86_64"])
SOFTWARE = UNPROBED.model_copy(
    update={"profile": Profile(gpu="llvmpipe", driver="lavapipe", vulkan="1.3.230", software=True)}
)


@pytest.mark.parametrize(
    ("facts", "keys", "reason"),
    [
        (PHONE, {}, None),
        (PHONE, {"name": "PIXEL-*", "platform": "Android", "driver": ["adreno", " Mali "]}, None),
        (PHONE, {"gpu": "g710", "labels": "lab", "features": "SHADERINT8", "hardware": True}, None),
        (PHONE, {"gpu": "mali-g7*", "api": 33, "memory": "6GiB", "vulkan": "1.3.0"}, None),
        (PHONE, {"gpu": "Mali-G7?"}, "its GPU is Mali-G710, not Mali-G7?"),
        (PHONE, {"name": ["a", "b"]}, "its name is Pixel-7, not a or b"),
        (PHONE, {"platform": "linux"}, "its platform is android-arm64-v8a, not linux"),
        (
            PHONE,
            {"api": 34, "labels": ["lab", "usb"]},
            "it lacks the label usb; its API level is 33, below 34",
        ),
        (PHONE, {"memory": "8GiB"}, "it has 6 GiB of memory, below 8 GiB"),
        (PHONE, {"vulkan": "1.10"}, "its Vulkan version is 1.3.0, below 1.10"),
        (PHONE, {"features": ["shaderInt8", "shaderFloat64"]}, "it lacks shaderFloat64"),
        (PHONE, {"hardware": False}, "its driver, mali, is not software"),
        (SOFTWARE, {"hardware": True}, "its driver, lavapipe, is not hardware"),
        (SOFTWARE, {"api": 26}, "it is not Android, and API level 26 is needed"),
        (UNPROBED, {"hardware": True}, "its driver is unknown, and hardware is needed"),
        (UNPROBED, {"driver": "mali"}, "its driver is unknown, not mali"),
        (UNPROBED, {"features": "shaderInt8", "vulkan": "1.1"}, None),
    ],
)
def test_a_device_qualifies_or_is_told_why_not(facts, keys, reason):
    assert mismatch(Selector(**keys), facts, "Pixel-7") == reason
