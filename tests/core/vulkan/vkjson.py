"""What `cmd gpu vkjson` prints on each release of Android, for a made-up GPU with most features on."""

import json

ADRENO = {
    "name": "Adreno (TM) 740",
    "vendor": 0x5143,
    "id": 8,
    "info": "Driver Build: 69e13475cb, I1df7ad3aa9",
}
MALI = {"name": "Mali-G78", "vendor": 0x13B5, "id": 9, "info": "v1.r32p1-01eac0.ab5309d622697df1"}

STORAGE_16 = {
    "storageBuffer16BitAccess": 1,
    "uniformAndStorageBuffer16BitAccess": 1,
    "storageInputOutput16": 0,
}
STORAGE_8 = {"storageBuffer8BitAccess": 1, "uniformAndStorageBuffer8BitAccess": 1, "storagePushConstant8": 0}
POINTERS = {"variablePointers": 1, "variablePointersStorageBuffer": 1}
ARITHMETIC = {"shaderFloat16": 1, "shaderInt8": 1}
DOT_PRODUCT = {"shaderIntegerDotProduct": 1}
BASIC_VOTE_ARITHMETIC = 0b111
EXTENSIONS = [
    "VK_KHR_8bit_storage",
    "VK_KHR_cooperative_matrix",
    "VK_KHR_driver_properties",
    "VK_KHR_shader_float16_int8",
    "VK_KHR_shader_integer_dot_product",
]


def vkjson(android=14, vulkan=(1, 3, 128), gpu=ADRENO):
    """The report of that release of Android, such as 14, for a driver of that version of Vulkan."""
    device = _device(android, vulkan, gpu)
    instance = {"apiVersion": _packed(1, 1, 0), "devices": [device], "extensions": [], "layers": []}
    if android >= 13:
        instance["_comment"] = "vkjson is deprecated"
    report = [device] if android < 9 else instance
    # Android writes every number, Boolean and enumerant as a double.
    return json.dumps(json.loads(json.dumps(report), parse_int=float), indent="\t")


def _packed(major, minor, patch):
    return major << 22 | minor << 12 | patch


def _device(android, vulkan, gpu):
    driver = {"driverID": gpu["id"], "driverInfo": gpu["info"], "driverName": gpu["name"]}
    subgroup = {"subgroupSize": 64, "supportedOperations": BASIC_VOTE_ARITHMETIC}
    core11 = {"features": STORAGE_16 | POINTERS, "properties": {"subgroupSupportedOperations": 0b111}}
    matrix = {"cooperativeMatrixFeaturesKHR": {"cooperativeMatrix": 1}}
    dot_product = {"shaderIntegerDotProductFeaturesKHR": DOT_PRODUCT}
    # The first release of Android and the first version of Vulkan that have each block.
    blocks = [
        (9, (1, 1), "subgroupProperties", subgroup),
        (9, (1, 1), "16bitStorageFeatures" if android < 16 else "bit16StorageFeatures", STORAGE_16),
        (9, (1, 1), "variablePointerFeatures" if android < 16 else "variablePointersFeatures", POINTERS),
        (10, (1, 0), "VK_KHR_driver_properties", {"driverPropertiesKHR": driver}),
        (11, (1, 0), "VK_KHR_shader_float16_int8", {"shaderFloat16Int8FeaturesKHR": ARITHMETIC}),
        (13, (1, 2), "core12", {"features": ARITHMETIC | STORAGE_8, "properties": driver}),
        (
            13,
            (1, 3),
            "core13",
            {"features": DOT_PRODUCT, "properties": {"maxBufferSize": "0x0000000040000000"}},
        ),
        (15, (1, 4), "core14", {"features": {"shaderSubgroupRotate": 1}, "properties": {}}),
        (16, (1, 2), "core11", core11),
        (16, (1, 0), "VK_KHR_8bit_storage", {"bit8StorageFeaturesKHR": STORAGE_8}),
        (16, (1, 0), "VK_KHR_shader_integer_dot_product", dot_product),
        (16, (1, 0), "VK_KHR_cooperative_matrix", matrix),
    ]
    return {
        "properties": {
            "apiVersion": _packed(*vulkan),
            "deviceName": gpu["name"],
            "deviceType": 1,
            "driverVersion": _packed(512, 676, 32),
            "vendorID": gpu["vendor"],
            "limits": {
                "maxComputeWorkGroupInvocations": 1024,
                "maxComputeWorkGroupSize": [1024, 1024, 64],
                "nonCoherentAtomSize": "0x0000000000000001",
            },
        },
        "features": {"shaderInt16": 1, "shaderInt64": 0, "shaderFloat64": 0},
        "extensions": [{"extensionName": name, "specVersion": 1} for name in EXTENSIONS],
        "formats": [[37, {"bufferFeatures": 88, "linearTilingFeatures": 0, "optimalTilingFeatures": 7555}]],
        "layers": [],
        "queues": [{"queueCount": 3, "queueFlags": 7}],
        **{key: block for since, core, key, block in blocks if android >= since and vulkan >= core},
    }
