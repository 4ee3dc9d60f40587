// Prints the nanoseconds that one call takes: `tracing record` for vkCmdDispatch, `tracing submit` for a
// vkQueueSubmit of one tiny dispatch, with the wait for its fence.
#include <vulkan/vulkan.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

int main(int, char** argv) {
  VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  VkInstance instance;
  if (vkCreateInstance(&instance_info, nullptr, &instance)) return 1;
  uint32_t count = 1;
  VkPhysicalDevice physical;
  vkEnumeratePhysicalDevices(instance, &count, &physical);
  const float priority = 1;
  VkDeviceQueueCreateInfo queue_info = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  VkDeviceCreateInfo device_info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue_info};
  VkDevice device;
  if (vkCreateDevice(physical, &device_info, nullptr, &device)) return 1;
  VkQueue queue;
  vkGetDeviceQueue(device, 0, 0, &queue);

  static uint32_t code[1024];
  const size_t size = fread(code, 1, sizeof code, fopen("empty.spv", "rb"));
  VkShaderModuleCreateInfo module_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, size, code};
  VkComputePipelineCreateInfo pipeline_info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
  pipeline_info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT};
  pipeline_info.stage.pName = "main";
  vkCreateShaderModule(device, &module_info, nullptr, &pipeline_info.stage.module);
  VkPipelineLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO};
  vkCreatePipelineLayout(device, &layout_info, nullptr, &pipeline_info.layout);
  VkPipeline pipeline;
  if (vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &pipeline_info, nullptr, &pipeline)) return 1;

  VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                       VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
  VkCommandBufferAllocateInfo buffer_info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO};
  buffer_info.commandBufferCount = 1;
  vkCreateCommandPool(device, &pool_info, nullptr, &buffer_info.commandPool);
  VkCommandBuffer commands;
  vkAllocateCommandBuffers(device, &buffer_info, &commands);
  VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VkFence fence;
  vkCreateFence(device, &fence_info, nullptr, &fence);

  const bool submits = argv[1] == std::string("submit");
  constexpr int kRounds = 21, kCalls = 1000;
  double times[kRounds];
  for (double& time : times) {
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    vkBeginCommandBuffer(commands, &begin);
    auto started = std::chrono::steady_clock::now();
    for (int i = 0; i < (submits ? 1 : kCalls); ++i) {
      vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
      vkCmdDispatch(commands, 1, 1, 1);
    }
    time = (std::chrono::steady_clock::now() - started).count();
    vkEndCommandBuffer(commands);
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    for (int i = 0; i < (submits ? kCalls : 1); ++i) {
      if (vkQueueSubmit(queue, 1, &submit, fence) || vkWaitForFences(device, 1, &fence, true, UINT64_MAX)) return 1;
      vkResetFences(device, 1, &fence);
    }
    if (submits) time = (std::chrono::steady_clock::now() - started).count();
  }
  std::sort(times, times + kRounds);
  printf("call_ns: %f\n", times[kRounds / 2] / kCalls);
}
