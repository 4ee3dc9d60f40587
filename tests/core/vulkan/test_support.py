import pytest

from testrack.core.vulkan.profile import Profile, read_profile
from testrack.core.vulkan.spirv import Needs, read_module
from testrack.core.vulkan.support import Finding, check, feature, known_features
from tests.core.vulkan.shaders import assembled, int8
from tests.core.vulkan.vkjson import vkjson


def phone(android=14, vulkan=(1, 3, 128)):
    return read_profile(vkjson(android, vulkan), "phone")


def test_each_software_driver_runs_a_module_that_the_other_cannot(real_profiles):
    swiftshader, lavapipe = real_profiles["swiftshader"], real_profiles["lavapipe"]
    quantize = read_module("a.spv", int8())
    gather = read_module("b.spv", assembled("OpCapability StorageBufferArrayNonUniformIndexing"))

    assert check(quantize, lavapipe) == check(gather, swiftshader) == Finding(support="supported")
    assert check(quantize, swiftshader) == Finding(
        support="unsupported", reason="it needs Int8, and shaderInt8 is off"
    )
    assert check(gather, lavapipe).support == "unsupported"


@pytest.mark.parametrize(
    ("needs", "support", "reason"),
    [
        (Needs(capabilities=["GroupNonUniformArithmetic", "DotProduct"]), "supported", ""),
        (Needs(capabilities=["GroupNonUniformQuad"]), "unsupported", "VK_SUBGROUP_FEATURE_QUAD_BIT is off"),
        (Needs(capabilities=["StorageImageReadWithoutFormat"]), "supported", ""),
        (Needs(capabilities=["CooperativeMatrixKHR"]), "unknown", "report leaves out cooperativeMatrix"),
        (Needs(capabilities=["CooperativeMatrixNV"]), "unsupported", "comes with VK_NV_cooperative_matrix"),
        (Needs(capabilities=["CooperativeMatrixReductionsNV"]), "unsupported", "VK_NV_cooperative_matrix2"),
        (Needs(capabilities=["DenormPreserve"]), "unknown", "shaderDenormPreserveFloat16"),
        (Needs(capabilities=["Kernel"]), "unsupported", "Kernel, which Vulkan does not allow"),
        (Needs(capabilities=["Float64", "Int64"]), "unsupported", "shaderFloat64 is off; it needs Int64"),
        (Needs(unknown_capabilities=[99999]), "unknown", "capability 99999"),
        (Needs(unknown_capabilities=[99999], capabilities=["Int64"]), "unsupported", "shaderInt64 is off"),
        (Needs(extensions=["SPV_KHR_8bit_storage"]), "supported", ""),
        (Needs(extensions=["SPV_KHR_ray_query"]), "unsupported", "VK_KHR_ray_query is missing"),
        (Needs(extensions=["SPV_XYZ_novel"]), "unknown", "SPV_XYZ_novel"),
        (Needs(workgroups=[(32, 32, 1), (None, None, 64)]), "supported", ""),
        (
            Needs(workgroups=[(32, 33, 1)]),
            "unsupported",
            "32x33x1, and maxComputeWorkGroupInvocations is 1024",
        ),
        (
            Needs(workgroups=[(None, 1, 65)]),
            "unsupported",
            "?x1x65, and maxComputeWorkGroupSize is 1024x1024x64",
        ),
    ],
)
def test_a_finding_names_the_need_and_what_the_device_lacks(needs, support, reason):
    finding = check(needs, phone())
    assert finding.support == support
    assert reason in finding.reason


def test_a_promoted_feature_counts_without_its_extensions_name():
    device = phone(9, (1, 1, 0))
    assert "VK_KHR_16bit_storage" not in device.extensions
    assert check(Needs(capabilities=["StorageBuffer16BitAccess"]), device).support == "supported"


@pytest.mark.parametrize(
    ("vulkan", "extensions", "newest"),
    [
        ("1.0.3", [], 0),
        ("1.1.0", [], 3),
        ("1.1.0", ["VK_KHR_spirv_1_4"], 4),
        ("1.2.0", [], 5),
        ("1.3.0", [], 6),
        ("1.10.0", [], 6),
    ],
)
def test_a_device_takes_spirv_up_to_the_version_its_vulkan_allows(vulkan, extensions, newest):
    device = Profile(gpu="gpu", driver="driver", vulkan=vulkan, extensions=extensions)
    taken = [minor for minor in range(7) if check(Needs(spirv=f"1.{minor}"), device).support == "supported"]
    assert taken == list(range(newest + 1))


def test_nothing_is_known_without_a_profile_or_its_limits():
    bare = Profile(gpu="gpu", driver="driver", vulkan="1.3.0")
    assert check(Needs(), None).support == feature("shaderInt8", None) == "unknown"
    assert check(Needs(workgroups=[(8, 8, 1)]), bare).support == "unknown"


def test_features_and_extensions_are_selected_in_any_letter_case():
    assert feature("SHADERINT8", phone()) == feature(" vk_khr_8bit_storage", phone()) == "supported"
    assert feature("shaderint64", phone()) == feature("VK_KHR_ray_query", phone()) == "unsupported"


def test_a_misspelt_feature_is_not_known():
    assert {"shaderInt8", "VK_KHR_8bit_storage"} <= set(known_features())
    assert "shaderInt9" not in known_features()
