import json
import re

import pytest

from testrack.core.errors import InputError
from testrack.core.vulkan.drivers import driver_name, driver_version, gpu_model
from testrack.core.vulkan.profile import NO_VULKAN, read_profile
from testrack.core.vulkan.support import feature, known_features
from tests.core.vulkan.vkjson import MALI, vkjson


def test_the_software_drivers_are_read_from_vulkaninfo(real_profiles):
    for driver, profile in real_profiles.items():
        assert (profile.driver, profile.software) == (driver, True)
        assert re.fullmatch(r"1\.[3-9]\.\d+", profile.vulkan)
        assert re.match(r"[1-9]\d*\.\d+\.\d+", profile.driver_version)
        assert "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT" in profile.features_on


def test_an_extension_whose_struct_an_old_vulkaninfo_lacks_leaves_its_features_unknown():
    properties = {"deviceName": "NVIDIA T4", "vendorID": 0x10DE, "apiVersion": 1 << 22 | 3 << 12 | 250}
    device = {
        "extensions": {"VK_KHR_cooperative_matrix": 2},
        "features": {"VkPhysicalDeviceVulkan12Features": {"shaderInt8": True}},
        "properties": {
            "VkPhysicalDeviceProperties": properties | {"deviceType": "VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU"},
            "VkPhysicalDeviceDriverProperties": {"driverInfo": "550.54.14"},
        },
    }
    profile = read_profile(json.dumps({"capabilities": {"device": device}}), "t4")
    assert (profile.driver, profile.driver_version, profile.vulkan) == ("nvidia", "550.54.14", "1.3.250")
    assert (profile.gpu, profile.software) == ("NVIDIA T4", False)
    assert [feature(name, profile) for name in ("shaderInt8", "cooperativeMatrix")] == [
        "supported",
        "unknown",
    ]


def test_a_hardware_driver_is_read_from_vulkaninfo(pytestconfig):
    sample = pytestconfig.rootpath.parent / "shared/samples/vulkaninfo_nvidia_h100.json"
    if not sample.exists():
        pytest.skip("no sample of an NVIDIA report")
    profile = read_profile(sample.read_text(), "h100")
    assert (profile.gpu, profile.software) == ("NVIDIA H100 80GB HBM3", False)
    assert (profile.driver, profile.driver_version, profile.vulkan) == ("nvidia", "580.178.04", "1.4.312")
    assert feature("shaderInt8", profile) == "supported"
    # The driver has the extension, but that vulkaninfo is older than its struct.
    assert feature("cooperativeMatrix", profile) == "unknown"


@pytest.mark.parametrize(
    ("android", "vulkan", "name", "support"),
    [
        (7, (1, 0, 3), "shaderInt16", "supported"),
        (7, (1, 0, 3), "shaderInt64", "unsupported"),
        (7, (1, 0, 3), "storageBuffer16BitAccess", "unsupported"),
        (7, (1, 0, 3), "VK_SUBGROUP_FEATURE_VOTE_BIT", "unsupported"),
        (9, (1, 1, 87), "storageBuffer16BitAccess", "supported"),
        (9, (1, 1, 87), "VK_SUBGROUP_FEATURE_VOTE_BIT", "supported"),
        (9, (1, 1, 87), "VK_SUBGROUP_FEATURE_BALLOT_BIT", "unsupported"),
        (10, (1, 1, 128), "shaderInt8", "unknown"),
        (11, (1, 1, 128), "shaderInt8", "supported"),
        (12, (1, 2, 128), "storageBuffer8BitAccess", "unknown"),
        (13, (1, 2, 128), "storageBuffer8BitAccess", "supported"),
        (13, (1, 2, 128), "storagePushConstant8", "unsupported"),
        (13, (1, 2, 128), "shaderIntegerDotProduct", "unknown"),
        (13, (1, 3, 128), "shaderIntegerDotProduct", "supported"),
        (15, (1, 1, 128), "storageBuffer8BitAccess", "unknown"),
        (15, (1, 4, 305), "shaderSubgroupRotate", "supported"),
        (16, (1, 1, 128), "storageBuffer8BitAccess", "supported"),
        (16, (1, 1, 128), "variablePointers", "supported"),
        (16, (1, 3, 128), "cooperativeMatrix", "supported"),
        (16, (1, 3, 128), "cooperativeMatrixNV", "unsupported"),
    ],
)
def test_each_shape_of_vkjson_tells_what_it_can(android, vulkan, name, support):
    profile = read_profile(vkjson(android, vulkan), "phone")
    assert feature(name, profile) == support
    assert (profile.driver, profile.driver_version, profile.software) == ("adreno", "512.676.32", False)
    assert profile.vulkan == ".".join(map(str, vulkan))
    assert (profile.max_workgroup_size, profile.max_workgroup_invocations) == ((1024, 1024, 64), 1024)


def test_a_feature_is_not_taken_for_another_vendors_of_the_same_name():
    profile = read_profile(vkjson(16).replace("MatrixFeaturesKHR", "MatrixFeaturesNV"), "phone")
    assert feature("cooperativeMatrixNV", profile) == "supported"
    assert feature("cooperativeMatrix", profile) == "unknown"


def test_an_extension_gives_the_core_feature_that_it_became():
    report = vkjson(11, (1, 1, 0)).replace("VK_KHR_cooperative_matrix", "VK_KHR_draw_indirect_count")
    assert feature("drawIndirectCount", read_profile(report, "phone")) == "supported"


def test_the_driver_id_and_its_own_version_are_read_from_vkjson():
    profile = read_profile(vkjson(gpu=MALI | {"vendor": 0}), "phone")
    assert (profile.gpu, profile.driver, profile.driver_version) == ("Mali-G78", "mali", "r32p1")


@pytest.mark.parametrize(
    ("driver_id", "vendor", "gpu", "name"),
    [
        (18, 0x5143, "Adreno (TM) 650", "turnip"),
        ("VK_DRIVER_ID_MESA_RADV_KHR", 0x1002, "AMD Radeon", "radv"),
        ("", 0x1010, "PowerVR Rogue GE8320", "powervr"),
        ("", 0x1AE0, "SwiftShader Device (LLVM 10.0.0)", "swiftshader"),
        (9999, 0x13B5, "Mali-G52", "mali"),
        ("", 1, "Novel GPU", "unknown"),
    ],
)
def test_drivers_have_short_names(driver_id, vendor, gpu, name):
    assert driver_name(driver_id, vendor, gpu) == name


@pytest.mark.parametrize(
    ("driver", "info", "packed", "version"),
    [
        ("nvidia", "", 2435612928, "580.178.04"),
        ("radv", "Mesa 24.1.0-devel (git-1a2b3c)", 0, "24.1.0-devel"),
        ("powervr", "1.13@5776728", 5776728, "1.13@5776728"),
        ("powervr", "", 5776728, "5776728"),
    ],
)
def test_driver_versions_read_as_their_vendors_write_them(driver, info, packed, version):
    assert driver_version(driver, info, packed) == version


def test_a_saved_profile_and_a_report_saved_on_windows_read_the_same():
    profile = read_profile(vkjson(), "phone")
    assert read_profile(profile.model_dump_json(), "saved") == profile
    for encoding in ("utf-8-sig", "utf-16"):
        assert read_profile(vkjson().replace("\n", "\r\n").encode(encoding), "windows") == profile


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "describes no GPU"),
        ("{}\n", "describes no GPU"),
        ('{"devices": [{}]}', "describes no GPU"),
        ("42", "describes no GPU"),
        ("[7]", "its device: Input should be"),
        ("cmd: Can't find service: gpu", "not JSON"),
        pytest.param(vkjson()[:500], "not JSON", id="cut short"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        pytest.param(vkjson().replace("deviceName", "name"), "deviceName: Field required", id="no name"),
        (json.dumps({"gpu": "x", "driver": "x", "vulkan": "new"}), "vulkan: String should match"),
    ],
)
def test_an_unusable_report_is_refused_by_name_and_cause(text, cause):
    with pytest.raises(InputError, match=f"^pixel.json is not a usable Vulkan profile: .*{cause}"):
        read_profile(text, "pixel.json")


def test_a_software_driver_behind_an_emulator_is_no_hardware():
    properties = {"deviceName": "GFXStream (SwiftShader Device)", "deviceType": 3.0, "apiVersion": 4198400.0}
    assert read_profile(json.dumps([{"properties": properties}]), "emulator").software


@pytest.mark.parametrize("report", ['{"devices": [], "layers": []}', "[\n]\n"])
def test_a_phone_without_vulkan_lacks_every_feature(report):
    profile = read_profile(report, "phone")
    assert read_profile(profile.model_dump_json(), "saved") == profile == NO_VULKAN
    assert {feature(name, profile) for name in known_features()} == {"unsupported"}


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM, 256 bits)"),
        ("llvmpipe (LLVM 21.1.0-rc2, 128 bits)", "llvmpipe (LLVM, 128 bits)"),
        ("SwiftShader Device (LLVM 10.0.0)", "SwiftShader Device (LLVM)"),
        ("AMD Radeon RX 6800 (RADV NAVI21)", "AMD Radeon RX 6800 (RADV NAVI21)"),
        ("Adreno (TM) 740", "Adreno (TM) 740"),
        ("V3D 7.1.7", "V3D 7.1.7"),
    ],
)
def test_a_gpus_model_lacks_only_the_versions_of_its_software(name, model):
    assert gpu_model(name) == model
