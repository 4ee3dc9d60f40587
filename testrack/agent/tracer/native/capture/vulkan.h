// What capture needs of Vulkan's binary interface, beyond ../vulkan.h and in its manner.
#pragma once

#include "../vulkan.h"

enum {
  STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO = 5,
  STRUCTURE_TYPE_BUFFER_CREATE_INFO = 12,
  STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO = 39,
  STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO = 40,
  STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO = 42,
  STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER = 45,
  STRUCTURE_TYPE_MEMORY_BARRIER = 46,
  STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO = 1000060005,
  STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO = 1000161000,
  STRUCTURE_TYPE_DESCRIPTOR_SET_VARIABLE_DESCRIPTOR_COUNT_ALLOCATE_INFO = 1000161003,
  STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO = 1000470006,
  DESCRIPTOR_TYPE_SAMPLER = 0,
  DESCRIPTOR_TYPE_STORAGE_IMAGE = 3,
  DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER = 4,
  DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER = 5,
  DESCRIPTOR_TYPE_UNIFORM_BUFFER = 6,
  DESCRIPTOR_TYPE_STORAGE_BUFFER = 7,
  DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC = 8,
  DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC = 9,
  DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK = 1000138000,
  DESCRIPTOR_TYPE_MUTABLE_EXT = 1000351000,
  DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT = 1,
  DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT = 2,
  DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT = 4,
  DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT = 8,
  BUFFER_USAGE_TRANSFER_SRC_BIT = 1,
  BUFFER_USAGE_TRANSFER_DST_BIT = 2,
  IMAGE_USAGE_TRANSFER_SRC_BIT = 1,
  IMAGE_USAGE_SAMPLED_BIT = 4,
  IMAGE_USAGE_STORAGE_BIT = 8,
  IMAGE_TILING_LINEAR = 1,
  IMAGE_TYPE_3D = 2,
  IMAGE_VIEW_TYPE_3D = 2,
  IMAGE_ASPECT_COLOR_BIT = 1,
  IMAGE_LAYOUT_GENERAL = 1,
  IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL = 6,
  MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2,
  MEMORY_PROPERTY_HOST_COHERENT_BIT = 4,
  MEMORY_PROPERTY_HOST_CACHED_BIT = 8,
  COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT = 4,
  PIPELINE_STAGE_HOST_BIT = 0x4000,
  PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000,
  ACCESS_HOST_READ_BIT = 0x2000,
  ACCESS_MEMORY_READ_BIT = 0x8000,
  ACCESS_MEMORY_WRITE_BIT = 0x10000,
};

// clang-format off
#define CHAINED U32 sType; const void* pNext

typedef struct { U32 propertyFlags; U32 heapIndex; } MemoryType;
typedef struct { U32 memoryTypeCount; MemoryType memoryTypes[32]; U64 unread[32]; } PhysicalDeviceMemoryProperties;
typedef struct { U64 size; U64 alignment; U32 memoryTypeBits; } MemoryRequirements;

typedef struct {
  CHAINED; U32 flags; U64 size; U32 usage; U32 sharingMode; U32 queueFamilyIndexCount; Ptr pQueueFamilyIndices;
} BufferCreateInfo;
typedef struct { CHAINED; U64 usage; } BufferUsageFlags2CreateInfo;
typedef struct { CHAINED; U32 flags; U64 buffer; U32 format; U64 offset; U64 range; } BufferViewCreateInfo;

typedef struct {
  CHAINED; U32 flags; U32 imageType; U32 format; U32 extent[3]; U32 mipLevels; U32 arrayLayers; U32 samples;
  U32 tiling; U32 usage; U32 sharingMode; U32 queueFamilyIndexCount; Ptr pQueueFamilyIndices; U32 initialLayout;
} ImageCreateInfo;
typedef struct {
  U32 aspectMask; U32 baseMipLevel; U32 levelCount; U32 baseArrayLayer; U32 layerCount;
} ImageSubresourceRange;
typedef struct {
  CHAINED; U32 flags; U64 image; U32 viewType; U32 format; U32 components[4];
  ImageSubresourceRange subresourceRange;
} ImageViewCreateInfo;

typedef struct {
  U32 binding; U32 descriptorType; U32 descriptorCount; U32 stageFlags; Ptr pImmutableSamplers;
} DescriptorSetLayoutBinding;
typedef struct {
  CHAINED; U32 flags; U32 bindingCount; const DescriptorSetLayoutBinding* pBindings;
} DescriptorSetLayoutCreateInfo;
typedef struct { CHAINED; U32 bindingCount; const U32* pBindingFlags; } DescriptorSetLayoutBindingFlagsCreateInfo;
typedef struct { CHAINED; U32 flags; U32 setLayoutCount; const U64* pSetLayouts; Ptr unread[2]; } PipelineLayoutCreateInfo;
typedef struct { CHAINED; U64 descriptorPool; U32 descriptorSetCount; const U64* pSetLayouts; } DescriptorSetAllocateInfo;
typedef struct {
  CHAINED; U32 descriptorSetCount; const U32* pDescriptorCounts;
} DescriptorSetVariableDescriptorCountAllocateInfo;

typedef struct { U64 sampler; U64 imageView; U32 imageLayout; } DescriptorImageInfo;
typedef struct { U64 buffer; U64 offset; U64 range; } DescriptorBufferInfo;
typedef struct {
  CHAINED; U64 dstSet; U32 dstBinding; U32 dstArrayElement; U32 descriptorCount; U32 descriptorType;
  const DescriptorImageInfo* pImageInfo; const DescriptorBufferInfo* pBufferInfo; const U64* pTexelBufferView;
} WriteDescriptorSet;
typedef struct {
  CHAINED; U64 srcSet; U32 srcBinding; U32 srcArrayElement; U64 dstSet; U32 dstBinding; U32 dstArrayElement;
  U32 descriptorCount;
} CopyDescriptorSet;
typedef struct {
  U32 dstBinding; U32 dstArrayElement; U32 descriptorCount; U32 descriptorType; size_t offset; size_t stride;
} DescriptorUpdateTemplateEntry;
typedef struct {
  CHAINED; U32 flags; U32 descriptorUpdateEntryCount; const DescriptorUpdateTemplateEntry* pDescriptorUpdateEntries;
  U32 templateType; U64 descriptorSetLayout; U32 pipelineBindPoint; U64 pipelineLayout; U32 set;
} DescriptorUpdateTemplateCreateInfo;

typedef struct {
  CHAINED; U32 stageFlags; U64 layout; U32 firstSet; U32 descriptorSetCount; const U64* pDescriptorSets;
  U32 dynamicOffsetCount; const U32* pDynamicOffsets;
} BindDescriptorSetsInfo;
typedef struct { CHAINED; U64 layout; U32 stageFlags; U32 offset; U32 size; const void* pValues; } PushConstantsInfo;
typedef struct {
  CHAINED; U32 stageFlags; U64 layout; U32 set; U32 descriptorWriteCount; const WriteDescriptorSet* pDescriptorWrites;
} PushDescriptorSetInfo;
typedef struct {
  CHAINED; U64 descriptorUpdateTemplate; U64 layout; U32 set; const void* pData;
} PushDescriptorSetWithTemplateInfo;

typedef struct { U32 constantID; U32 offset; size_t size; } SpecializationMapEntry;
typedef struct {
  U32 mapEntryCount; const SpecializationMapEntry* pMapEntries; size_t dataSize; const char* pData;
} SpecializationInfo;

typedef struct { CHAINED; U32 flags; U32 queueFamilyIndex; } CommandPoolCreateInfo;
typedef struct { CHAINED; U64 commandPool; U32 level; U32 commandBufferCount; } CommandBufferAllocateInfo;
typedef struct { CHAINED; U32 flags; Ptr pInheritanceInfo; } CommandBufferBeginInfo;

typedef struct { CHAINED; U32 srcAccessMask; U32 dstAccessMask; } MemoryBarrier;
typedef struct {
  CHAINED; U32 srcAccessMask; U32 dstAccessMask; U32 oldLayout; U32 newLayout; U32 srcQueueFamilyIndex;
  U32 dstQueueFamilyIndex; U64 image; ImageSubresourceRange subresourceRange;
} ImageMemoryBarrier;
typedef struct { U64 srcOffset; U64 dstOffset; U64 size; } BufferCopy;
typedef struct {
  U64 bufferOffset; U32 bufferRowLength; U32 bufferImageHeight; U32 imageSubresource[4]; U32 imageOffset[3];
  U32 imageExtent[3];
} BufferImageCopy;
// clang-format on
