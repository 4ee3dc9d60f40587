#include "gpu/device.h"

#include <cstring>
#include <stdexcept>
#include <vector>

namespace engine {
namespace {

constexpr uint64_t kSubmitTimeoutNs = 60'000'000'000;
constexpr const char* kInt8Extension = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME;

std::string describe(VkResult result) {
  switch (result) {
    case VK_TIMEOUT:
      return "VK_TIMEOUT";
    case VK_ERROR_DEVICE_LOST:
      return "VK_ERROR_DEVICE_LOST";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "VK_ERROR_OUT_OF_DEVICE_MEMORY";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "VK_ERROR_INCOMPATIBLE_DRIVER (no Vulkan 1.1 driver was found)";
    default:
      return "VkResult " + std::to_string(result);
  }
}

VkPhysicalDevice first_gpu(VkInstance instance) {
  uint32_t count = 1;
  VkPhysicalDevice gpu;
  if (vkEnumeratePhysicalDevices(instance, &count, &gpu) < 0 || count == 0) {
    throw std::runtime_error("Vulkan found no GPU");
  }
  return gpu;
}

uint32_t compute_queue_family(VkPhysicalDevice gpu) {
  uint32_t count;
  vkGetPhysicalDeviceQueueFamilyProperties(gpu, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(gpu, &count, families.data());
  for (uint32_t i = 0; i < count; ++i) {
    if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) return i;
  }
  throw std::runtime_error("the GPU has no compute queue");
}

bool has_extension(VkPhysicalDevice gpu, const char* name) {
  uint32_t count;
  VK_CHECK(vkEnumerateDeviceExtensionProperties, gpu, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  VK_CHECK(vkEnumerateDeviceExtensionProperties, gpu, nullptr, &count, extensions.data());
  for (const VkExtensionProperties& extension : extensions) {
    if (std::strcmp(extension.extensionName, name) == 0) return true;
  }
  return false;
}

}  // namespace

void check(VkResult result, const char* call) {
  if (result != VK_SUCCESS) throw std::runtime_error(call + (" failed: " + describe(result)));
}

Device::Instance::Instance() {
  VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO};
  application.apiVersion = VK_API_VERSION_1_1;
  VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  info.pApplicationInfo = &application;
  VK_CHECK(vkCreateInstance, &info, nullptr, &handle);
}

Device::Device() : gpu_(first_gpu(instance_.handle)), queue_family_(compute_queue_family(gpu_)) {
  // The last instance unloads the driver, and NVIDIA's fails to load after about 30 times.
  static const Instance keeps_the_driver_loaded;
  vkGetPhysicalDeviceProperties(gpu_, &properties_);
  if (properties_.apiVersion < VK_API_VERSION_1_1) {
    throw std::runtime_error(name() + " does not support Vulkan 1.1");
  }

  VkPhysicalDeviceShaderFloat16Int8Features small_types{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceFeatures2 offered{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  if (has_extension(gpu_, kInt8Extension)) offered.pNext = &small_types;
  vkGetPhysicalDeviceFeatures2(gpu_, &offered);
  has_int8_ = small_types.shaderInt8;
  has_image_array_indexing_ = offered.features.shaderStorageImageArrayDynamicIndexing;

  const float priority = 1;
  VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO};
  queue.queueFamilyIndex = queue_family_;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  VkPhysicalDeviceFeatures enabled{};
  enabled.shaderStorageImageArrayDynamicIndexing = has_image_array_indexing_;
  VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  info.pEnabledFeatures = &enabled;
  if (has_int8_) {
    info.pNext = &small_types;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &kInt8Extension;
  }
  VK_CHECK(vkCreateDevice, gpu_, &info, nullptr, &device_);
  vkGetDeviceQueue(device_, queue_family_, 0, &queue_);
}

Device::~Device() { vkDestroyDevice(device_, nullptr); }

Memory Device::allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags flags) const {
  VkPhysicalDeviceMemoryProperties offered;
  vkGetPhysicalDeviceMemoryProperties(gpu_, &offered);
  for (uint32_t type = 0; type < offered.memoryTypeCount; ++type) {
    const bool allowed = needs.memoryTypeBits & (1u << type);
    if (!allowed || (offered.memoryTypes[type].propertyFlags & flags) != flags) continue;
    VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
    Memory memory(device_);
    VK_CHECK(vkAllocateMemory, device_, &info, nullptr, memory.address());
    return memory;
  }
  throw std::runtime_error(name() + " has no suitable type of memory");
}

void Device::submit_and_wait(VkCommandBuffer commands) const {
  VkFenceCreateInfo fence_info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  Owned<VkFence, vkDestroyFence> done(device_);
  VK_CHECK(vkCreateFence, device_, &fence_info, nullptr, done.address());
  VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO};
  submit.commandBufferCount = 1;
  submit.pCommandBuffers = &commands;
  VK_CHECK(vkQueueSubmit, queue_, 1, &submit, done);
  VK_CHECK(vkWaitForFences, device_, 1, done.address(), VK_TRUE, kSubmitTimeoutNs);
}

}  // namespace engine
