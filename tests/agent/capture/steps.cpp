// Each argument is one way to bind and submit step.comp, and a "!" after it plants the fault.
// Dispatch n reads the value n, and writes over noise that is another in each process.
#include <sys/resource.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define OK(call) ((call) == VK_SUCCESS ? (void)0 : (puts(#call), exit(1)))
#define INFO(type, name, structure) Vk##type name{VK_STRUCTURE_TYPE_##structure}
#define EXTENSION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))

constexpr VkDeviceSize kValues = 64, kBytes = 4 * kValues;
constexpr auto kCompute = VK_PIPELINE_BIND_POINT_COMPUTE;
constexpr auto kAll = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr auto kSimultaneous = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
constexpr VkImageSubresourceRange kColor{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
constexpr float kTiny = 1e-30f;

VkDevice device;
VkQueue queue;
VkCommandPool pool;
VkDescriptorPool descriptors;
const char* word;
bool is_faulty;
int dispatches;

bool is(const char* name) { return !strncmp(word, name, strlen(name)) && strchr("!:", word[strlen(name)]); }

void open_device() {
  INFO(ApplicationInfo, application, APPLICATION_INFO);
  application.apiVersion = VK_API_VERSION_1_3;
  INFO(InstanceCreateInfo, info, INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  static VkInstance instance;
  OK(vkCreateInstance(&info, nullptr, &instance));
  uint32_t count = 1;
  VkPhysicalDevice physical;
  vkEnumeratePhysicalDevices(instance, &count, &physical);
  float priority = 1;
  VkDeviceQueueCreateInfo queues{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  INFO(PhysicalDeviceVulkan13Features, newest, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
  INFO(PhysicalDeviceVulkan12Features, features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  features.timelineSemaphore = features.bufferDeviceAddress = newest.synchronization2 = true;
  features.pNext = &newest;
  const char* push = "VK_KHR_push_descriptor";
  VkDeviceCreateInfo wanted{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queues, 0, nullptr, 0, &push};
  wanted.enabledExtensionCount = getenv("PUSH") != nullptr;
  OK(vkCreateDevice(physical, &wanted, nullptr, &device));
  vkGetDeviceQueue(device, 0, 0, &queue);
  INFO(CommandPoolCreateInfo, commands, COMMAND_POOL_CREATE_INFO);
  OK(vkCreateCommandPool(device, &commands, nullptr, &pool));
  VkDescriptorPoolSize sizes[10];
  for (int type = 0; type < 10; type++) sizes[type] = {VkDescriptorType(type), 4000};
  VkDescriptorPoolCreateInfo sets{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 2000, 10, sizes};
  OK(vkCreateDescriptorPool(device, &sets, nullptr, &descriptors));
}

VkDeviceMemory memory_for(VkMemoryRequirements needs) {
  VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                            uint32_t(__builtin_ctz(needs.memoryTypeBits))};
  VkDeviceMemory memory;
  OK(vkAllocateMemory(device, &info, nullptr, &memory));
  return memory;
}

VkBuffer new_buffer(VkDeviceSize size) {
  VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size};
  info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
               VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT;
  VkBuffer buffer;
  VkMemoryRequirements needs;
  OK(vkCreateBuffer(device, &info, nullptr, &buffer));
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  OK(vkBindBufferMemory(device, buffer, memory_for(needs), 0));
  return buffer;
}

VkCommandBuffer begin(VkCommandBufferUsageFlags usage = 0, bool is_secondary = false) {
  VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                  VkCommandBufferLevel(is_secondary), 1};
  INFO(CommandBufferInheritanceInfo, nothing, COMMAND_BUFFER_INHERITANCE_INFO);
  VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, usage, &nothing};
  VkCommandBuffer commands;
  OK(vkAllocateCommandBuffers(device, &one, &commands));
  OK(vkBeginCommandBuffer(commands, &info));
  return commands;
}

VkCommandBuffer ended(VkCommandBuffer commands) { return OK(vkEndCommandBuffer(commands)), commands; }

void barrier(VkCommandBuffer commands) {
  VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(commands, kAll, kAll, 0, 1, &all, 0, nullptr, 0, nullptr);
}

void submit(std::initializer_list<VkCommandBuffer> buffers) {
  INFO(SubmitInfo, info, SUBMIT_INFO);
  info.commandBufferCount = buffers.size();
  info.pCommandBuffers = buffers.begin();
  OK(vkQueueSubmit(queue, 1, &info, nullptr));
}

// An arena holds a group count, x, and y.
VkCommandBuffer feed(VkCommandBuffer commands, VkBuffer arena, bool with_fault) {
  float values[3 * kValues] = {};
  uint32_t groups[] = {1, 1, 1};
  memcpy(values, groups, sizeof groups);
  dispatches++;
  for (size_t i = 1; i < kValues; i++) values[kValues + i] = i < kValues - 8 ? dispatches : rand();
  for (size_t i = 0; i < kValues; i++) values[2 * kValues + i] = -1 - rand();
  values[kValues] = with_fault ? kTiny : 0;
  barrier(commands);
  vkCmdUpdateBuffer(commands, arena, 0, sizeof values, values);
  barrier(commands);
  return commands;
}

VkDescriptorImageInfo new_image(VkCommandBuffer commands, VkFormat format, VkImageUsageFlags usage,
                                VkImageLayout layout, VkBuffer source) {
  VkImageCreateInfo info{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, 0, VK_IMAGE_TYPE_3D, format, {4, 2, 8}, 1, 1,
                         VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL, usage};
  VkImage image;
  VkMemoryRequirements needs;
  OK(vkCreateImage(device, &info, nullptr, &image));
  vkGetImageMemoryRequirements(device, image, &needs);
  OK(vkBindImageMemory(device, image, memory_for(needs), 0));
  VkImageViewCreateInfo view{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, image, VK_IMAGE_VIEW_TYPE_3D,
                             format, {}, kColor};
  INFO(SamplerCreateInfo, sampler, SAMPLER_CREATE_INFO);
  VkDescriptorImageInfo made{nullptr, nullptr, layout};
  OK(vkCreateImageView(device, &view, nullptr, &made.imageView));
  OK(vkCreateSampler(device, &sampler, nullptr, &made.sampler));
  VkImageMemoryBarrier change{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                              VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT, VK_IMAGE_LAYOUT_UNDEFINED,
                              VK_IMAGE_LAYOUT_GENERAL, ~0u, ~0u, image, kColor};
  vkCmdPipelineBarrier(commands, kAll, kAll, 0, 0, nullptr, 0, nullptr, 1, &change);
  if (!source) return made;
  VkBufferImageCopy region{kBytes, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, info.extent};
  vkCmdCopyBufferToImage(commands, source, image, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
  change.oldLayout = VK_IMAGE_LAYOUT_GENERAL;
  change.newLayout = layout;
  vkCmdPipelineBarrier(commands, kAll, kAll, 0, 0, nullptr, 0, nullptr, 1, &change);
  return made;
}

struct Program {
  VkDescriptorType types[2];
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipeline pipeline;

  Program(const char* file, VkDescriptorType x, VkDescriptorType y) : types{x, y} {
    VkDescriptorSetLayoutBinding bindings[] = {{1, y, 1, VK_SHADER_STAGE_COMPUTE_BIT},
                                               {0, x, 1u + is("array"), VK_SHADER_STAGE_COMPUTE_BIT}};
    VkDescriptorSetLayoutCreateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr,
                                        is("push") || is("push_template"), 2, bindings};
    OK(vkCreateDescriptorSetLayout(device, &set, nullptr, &set_layout));
    VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, 8};
    VkPipelineLayoutCreateInfo sets{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1,
                                    &constants};
    OK(vkCreatePipelineLayout(device, &sets, nullptr, &layout));
    static uint32_t code[4096];
    FILE* stream = fopen(file, "rb");
    VkShaderModuleCreateInfo module{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                    fread(code, 1, sizeof code, stream), code};
    fclose(stream);
    INFO(ComputePipelineCreateInfo, info, COMPUTE_PIPELINE_CREATE_INFO);
    info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT,
                  nullptr, "main"};
    info.layout = layout;
    OK(vkCreateShaderModule(device, &module, nullptr, &info.stage.module));
    OK(vkCreateComputePipelines(device, nullptr, 1, &info, nullptr, &pipeline));
    vkDestroyShaderModule(device, info.stage.module, nullptr);
  }

  VkDescriptorSet new_set() const {
    VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, descriptors, 1,
                                     &set_layout};
    VkDescriptorSet set;
    OK(vkAllocateDescriptorSets(device, &info, &set));
    return set;
  }

  VkDescriptorUpdateTemplate new_template() const {
    VkDescriptorUpdateTemplateEntry entry{0, 0, 2, types[0], 0, sizeof(VkDescriptorBufferInfo)};
    VkDescriptorUpdateTemplateCreateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO, nullptr, 0, 1,
                                              &entry, VkDescriptorUpdateTemplateType(is("push_template")),
                                              set_layout, kCompute, layout};
    VkDescriptorUpdateTemplate made;
    OK(vkCreateDescriptorUpdateTemplate(device, &info, nullptr, &made));
    return made;
  }

  // One write for both ranges, which so runs over into binding 1.
  void bind(VkCommandBuffer commands, VkDescriptorBufferInfo* ranges, VkDescriptorImageInfo* images = nullptr,
            VkBufferView* views = nullptr) const {
    VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, nullptr, 0, 0, 2, types[0]};
    write.pBufferInfo = ranges;
    if (is("push")) return EXTENSION(vkCmdPushDescriptorSetKHR)(commands, kCompute, layout, 0, 1, &write);
    if (is("push_template"))
      return EXTENSION(vkCmdPushDescriptorSetWithTemplateKHR)(commands, new_template(), layout, 0, ranges);
    VkDescriptorSet set = write.dstSet = new_set();
    if (is("template")) vkUpdateDescriptorSetWithTemplate(device, set, new_template(), ranges);
    else if (ranges) vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    for (uint32_t i = 0; !ranges && i < 2; i++) {
      write = {write.sType, nullptr, set, i, 0, 1, types[i], images + i, nullptr, views + i};
      vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    }
    if (is("copy")) {
      VkCopyDescriptorSet copy{VK_STRUCTURE_TYPE_COPY_DESCRIPTOR_SET, nullptr, set, 0, 0, set = new_set(), 0, 0, 2};
      vkUpdateDescriptorSets(device, 0, nullptr, 1, &copy);
    }
    uint32_t offsets[] = {kBytes, 2 * kBytes};
    vkCmdBindDescriptorSets(commands, kCompute, layout, 0, 1, &set, is("dynamic") ? 2 : 0, offsets);
  }

  void prepare(VkCommandBuffer commands, int count, float fault = 0) const {
    struct { int count; float fault; } constants{count, fault};
    vkCmdBindPipeline(commands, kCompute, pipeline);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, &constants);
  }
};

VkCommandBuffer step(VkCommandBuffer commands, VkBuffer arena) {
  auto x = is("dynamic") ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, y = x;
  if (is("image")) x = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, y = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
  if (is("texels")) x = VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, y = VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
  const char* file = is("image") ? "image.spv" : is("texels") ? "texels.spv" : is("array") ? "array.spv" : "step.spv";
  Program program(is("address") ? "address.spv" : file, x, y);
  VkDescriptorBufferInfo ranges[] = {{arena, kBytes, kBytes}, {arena, 2 * kBytes, VK_WHOLE_SIZE}};
  VkDescriptorImageInfo images[2];
  VkBufferView views[2];
  if (is("dynamic")) ranges[0] = ranges[1] = {arena, 0, kBytes};
  if (is("image")) {
    images[0] = new_image(commands, strstr(word, ":packed") ? VK_FORMAT_B10G11R11_UFLOAT_PACK32 : VK_FORMAT_R32_SFLOAT,
                          VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
                          VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, arena);
    images[1] = new_image(commands, VK_FORMAT_R16G16B16A16_SFLOAT, VK_IMAGE_USAGE_STORAGE_BIT,
                          VK_IMAGE_LAYOUT_GENERAL, nullptr);
  }
  for (int i = 0; is("texels") && i < 2; i++) {
    VkBufferViewCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO, nullptr, 0, arena, VK_FORMAT_R32_SFLOAT,
                                ranges[i].offset, ranges[i].range};
    OK(vkCreateBufferView(device, &info, nullptr, &views[i]));
  }
  program.bind(commands, is("image") || is("texels") ? nullptr : ranges, images, views);
  program.prepare(commands, kValues);
  if (is("indirect")) vkCmdDispatchIndirect(commands, arena, 0);
  else vkCmdDispatch(commands, is("idle") ? 0 : is("wide") ? 2 : 1, 1, 1);
  return commands;
}

// The work waits for a value that the host signals only afterwards.
void submit_before_signal(VkCommandBuffer commands) {
  VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr, VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  VkSemaphoreSubmitInfo wait{VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, nullptr, 1, kAll};
  OK(vkCreateSemaphore(device, &info, nullptr, &wait.semaphore));
  VkCommandBufferSubmitInfo buffer{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, commands};
  VkSubmitInfo2 work{VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 1, &wait, 1, &buffer};
  OK(vkQueueSubmit2(queue, 1, &work, nullptr));
  VkSemaphoreSignalInfo signal{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, wait.semaphore, 1};
  if (is("hang")) pause();
  OK(vkSignalSemaphore(device, &signal));
}

// model:COUNT:VALUES:FAULTY is a chain of dispatches over the ranges of one arena, in one command buffer.
// With ":open" after it, each output is bound to the arena's end, as llama.cpp does.
void model() {
  int count, values, faulty;
  sscanf(word, "model:%d:%d:%d", &count, &values, &faulty);
  VkDeviceSize size = 4ull * values;
  VkBuffer arena = new_buffer(size * (count + 1));
  Program program("model.spv", VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
  VkCommandBuffer commands = begin();
  vkCmdFillBuffer(commands, arena, 0, size, 0);
  for (int i = 0; i < count; i++) {
    VkDescriptorBufferInfo ranges[] = {{arena, i * size, size}, {arena, (i + 1) * size, size}};
    if (strstr(word, ":open")) ranges[1].range = VK_WHOLE_SIZE;
    barrier(commands);
    program.bind(commands, ranges);
    program.prepare(commands, values, i + 1 == faulty ? kTiny : 0);
    vkCmdDispatch(commands, values / 64, 1, 1);
  }
  submit({ended(commands)});
}

// The ways that run a command buffer twice have their fault in the second.
void play() {
  if (is("crash")) abort();
  if (is("model")) return model();
  VkBuffer arena = new_buffer(3 * kBytes);
  auto fed = [&](bool with_fault) { return feed(begin(), arena, with_fault); };
  if (is("replay")) {
    VkCommandBuffer commands = ended(step(begin(), arena));
    submit({ended(fed(false)), commands});
    OK(vkQueueWaitIdle(queue));
    submit({ended(fed(is_faulty)), commands});
  } else if (is("simultaneous")) {
    VkCommandBuffer commands = ended(step(begin(kSimultaneous), arena));
    submit({ended(fed(false)), commands, ended(fed(is_faulty)), commands});
  } else if (is("secondary")) {
    VkCommandBuffer inner = ended(step(begin(kSimultaneous, true), arena)), outer = fed(false);
    vkCmdExecuteCommands(outer, 1, &inner);
    vkCmdExecuteCommands(feed(outer, arena, is_faulty), 1, &inner);
    submit({ended(outer)});
  } else if (is("timeline") || is("hang")) {
    submit({ended(fed(is_faulty))});
    submit_before_signal(ended(step(begin(kSimultaneous), arena)));
  } else {
    submit({ended(step(fed(is_faulty), arena))});
  }
}

int main(int count, char** words) {
  srand(getpid());
  open_device();
  for (int i = 1; i < count; i++) {
    is_faulty = strchr(word = words[i], '!');
    if (is("wait")) OK(vkQueueWaitIdle(queue));
    else play();
  }
  OK(vkDeviceWaitIdle(device));
  vkDestroyCommandPool(device, pool, nullptr);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("peak_kib: %ld\n", usage.ru_maxrss);
  if (getenv("CLOSE")) vkDestroyDevice(device, nullptr);
}
