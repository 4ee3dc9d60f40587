// A layer that answers some calls in the driver's place: those that it lacks, and those that are to fail.
//
//   FAKED=" vkQueueWaitIdle vkCmdDraw "   these do nothing, and report a lost device while LOST is set
//   FATAL=vkQueueSubmit                   this one crashes
#include <vulkan/vk_layer.h>

#include <cstdlib>
#include <string>

namespace {

using std::string;

PFN_vkGetInstanceProcAddr next_for_instance;
PFN_vkGetDeviceProcAddr next_for_device;
VkInstance the_instance;
uint64_t handles;

template <typename Links>
auto TakeLink(const void* info, VkStructureType type) {
  auto links = (Links*)info;
  while (links->sType != type || links->function != VK_LAYER_LINK_INFO) links = (Links*)links->pNext;
  auto link = links->u.pLayerInfo;
  links->u.pLayerInfo = link->pNext;
  return link;
}

VkResult CreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator, VkInstance* made) {
  next_for_instance = TakeLink<VkLayerInstanceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
                          ->pfnNextGetInstanceProcAddr;
  const VkResult result = ((PFN_vkCreateInstance)next_for_instance(nullptr, "vkCreateInstance"))(info, allocator, made);
  the_instance = *made;
  return result;
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info, const VkAllocationCallbacks* allocator,
                      VkDevice* made) {
  next_for_device =
      TakeLink<VkLayerDeviceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)->pfnNextGetDeviceProcAddr;
  if (getenv("LOST")) return VK_ERROR_DEVICE_LOST;
  return ((PFN_vkCreateDevice)next_for_instance(the_instance, "vkCreateDevice"))(physical, info, allocator, made);
}

VkResult Fake() { return getenv("LOST") ? VK_ERROR_DEVICE_LOST : VK_SUCCESS; }
VkResult CreateShaders(void*, uint32_t, void*, void*, uint64_t* made) { return *made = ++handles, VK_SUCCESS; }
VkResult CreateRays(void*, uint64_t, uint64_t, uint32_t, void*, void*, uint64_t* made) {
  return *made = ++handles, VK_SUCCESS;
}

string Env(const char* name) { return getenv(name) ? getenv(name) : ""; }

}  // namespace

extern "C" PFN_vkVoidFunction ForDevice(VkDevice device, const char* name) {
  if (name == string("vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)ForDevice;
  if (name == string("vkCreateShadersEXT")) return (PFN_vkVoidFunction)CreateShaders;
  if (name == string("vkCreateRayTracingPipelinesKHR")) return (PFN_vkVoidFunction)CreateRays;
  if (name == Env("FATAL")) return abort;
  if (Env("FAKED").find(string(" ") + name + " ") != string::npos) return (PFN_vkVoidFunction)Fake;
  return next_for_device(device, name);
}

extern "C" PFN_vkVoidFunction ForInstance(VkInstance instance, const char* name) {
  if (name == string("vkGetInstanceProcAddr")) return (PFN_vkVoidFunction)ForInstance;
  if (name == string("vkCreateInstance")) return (PFN_vkVoidFunction)CreateInstance;
  if (name == string("vkCreateDevice")) return (PFN_vkVoidFunction)CreateDevice;
  return next_for_instance(instance, name);
}
