// The part of Vulkan's binary interface that the tracer reads, so that a host needs no Vulkan headers.
// Each struct is Vulkan's of the same name, and a test compares their layouts.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void* Ptr;     // Any pointer, or a dispatchable handle.
typedef uint32_t U32;  // Any integer, flags or enum of 32 bits.
typedef uint64_t U64;  // A size on the device, or any other handle.
typedef int32_t Result;
typedef void (*Function)(void);
typedef Function (*Lookup)(Ptr handle, const char* name);

enum {
  SUCCESS = 0,
  INCOMPLETE = 5,
  ERROR_OUT_OF_HOST_MEMORY = -1,
  ERROR_INITIALIZATION_FAILED = -3,
  ERROR_DEVICE_LOST = -4,
  STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO = 16,
  STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO = 47,
  STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO = 48,
  STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT = 1000128004,
  STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR = 1000290000,
  PIPELINE_BIND_POINT_GRAPHICS = 0,
  PIPELINE_BIND_POINT_COMPUTE = 1,
  PIPELINE_BIND_POINT_RAY_TRACING_KHR = 1000165000,
  SHADER_STAGE_COMPUTE_BIT = 0x20,
  SHADER_STAGE_MESH_BIT_EXT = 0x80,
  SHADER_CODE_TYPE_SPIRV_EXT = 1,
  DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT = 0x1000,
  DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT = 2,
  LAYER_LINK_INFO = 0,
};

// clang-format off
typedef struct { U32 sType; const void* pNext; } BaseInStructure;

typedef struct {
  U32 sType; const void* pNext; U32 flags; Ptr pApplicationInfo;
  U32 enabledLayerCount; Ptr ppEnabledLayerNames;
  U32 enabledExtensionCount; const char** ppEnabledExtensionNames;
} InstanceCreateInfo;

typedef struct {
  U32 apiVersion; U32 driverVersion; U32 vendorID; U32 deviceID; U32 deviceType; char deviceName[256];
  U64 unread[68];
} PhysicalDeviceProperties;

typedef struct { char layerName[256]; U32 unread[66]; } LayerProperties;

typedef struct { U32 sType; const void* pNext; U64 allocationSize; U32 memoryTypeIndex; } MemoryAllocateInfo;

typedef struct {
  U32 sType; const void* pNext; U32 flags; size_t codeSize; const void* pCode;
} ShaderModuleCreateInfo;

typedef struct {
  U32 sType; const void* pNext; U32 flags; U32 stage; U32 nextStage;
  U32 codeType; size_t codeSize; const void* pCode; Ptr unread[6];
} ShaderCreateInfoEXT;

typedef struct {
  U32 sType; const void* pNext; U32 flags; U32 stage; U64 module; Ptr unread[2];
} PipelineShaderStageCreateInfo;

typedef struct {
  U32 sType; const void* pNext; U32 libraryCount; const U64* pLibraries;
} PipelineLibraryCreateInfoKHR;

typedef struct {
  U32 sType; const void* pNext; U32 flags; PipelineShaderStageCreateInfo stage;
  U64 layout; U64 basePipelineHandle; U32 basePipelineIndex;
} ComputePipelineCreateInfo;

typedef struct {
  U32 sType; const void* pNext; U32 flags; U32 stageCount; const PipelineShaderStageCreateInfo* pStages;
  Ptr unread[9]; U64 layout; U64 renderPass; U32 subpass; U64 basePipelineHandle; U32 basePipelineIndex;
} GraphicsPipelineCreateInfo;

typedef struct {
  U32 sType; const void* pNext; U32 flags; U32 stageCount; const PipelineShaderStageCreateInfo* pStages;
  U32 groupCount; Ptr pGroups; U32 maxPipelineRayRecursionDepth;
  const PipelineLibraryCreateInfoKHR* pLibraryInfo;
  Ptr unread[2]; U64 layout; U64 basePipelineHandle; U32 basePipelineIndex;
} RayTracingPipelineCreateInfoKHR;

typedef struct {
  U32 sType; const void* pNext; U32 waitSemaphoreCount; Ptr pWaitSemaphores; Ptr pWaitDstStageMask;
  U32 commandBufferCount; const Ptr* pCommandBuffers; Ptr unread[2];
} SubmitInfo;

typedef struct { U32 sType; const void* pNext; Ptr commandBuffer; U32 deviceMask; } CommandBufferSubmitInfo;

typedef struct {
  U32 sType; const void* pNext; U32 flags; U32 waitSemaphoreInfoCount; Ptr pWaitSemaphoreInfos;
  U32 commandBufferInfoCount; const CommandBufferSubmitInfo* pCommandBufferInfos; Ptr unread[2];
} SubmitInfo2;

typedef struct {
  U32 sType; const void* pNext; U32 flags; const char* pMessageIdName; U32 messageIdNumber;
  const char* pMessage; Ptr unread[6];
} DebugUtilsMessengerCallbackDataEXT;

typedef U32 (*Messenger)(U32 severity, U32 types, const DebugUtilsMessengerCallbackDataEXT* data, Ptr user);

typedef struct {
  U32 sType; const void* pNext; U32 flags; U32 messageSeverity; U32 messageType; Messenger pfnUserCallback;
  Ptr pUserData;
} DebugUtilsMessengerCreateInfoEXT;

// Between the loader and its layers. An instance's link, and its create info, start as a device's do.
typedef struct {
  void* pNext; Lookup pfnNextGetInstanceProcAddr; Lookup pfnNextGetDeviceProcAddr;
} LayerDeviceLink;

typedef struct { U32 sType; const void* pNext; U32 function; LayerDeviceLink* u; } LayerDeviceCreateInfo;

typedef Result (*NextEnumeration)(const void* link, U32* count, LayerProperties* properties);

typedef struct {
  U32 header[3]; NextEnumeration pfnNextLayer; const void* pNextLink;
} EnumerateInstanceLayerPropertiesChain;
// clang-format on

// The first struct of this type in the chain that starts at `next`.
static inline const void* in_chain(const void* next, U32 type) {
  while (next && ((const BaseInStructure*)next)->sType != type) next = ((const BaseInStructure*)next)->pNext;
  return next;
}
