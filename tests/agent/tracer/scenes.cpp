// Uses Vulkan as it is told to, one word after another. It is a program, and a library for other programs.
//
// The device, and a command buffer that is being recorded, come into being when a word needs them.
// A shader's name stands for the file NAME.spv. "." prints a line that ends a step.
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace own {
#include "../../../testrack/agent/tracer/native/vulkan.h"  // For what old headers lack.
}

#define MUST(call) ((call) == VK_SUCCESS ? (void)0 : (printf("%s failed\n", #call), exit(9)))
#define TYPE(name) \
  { VK_STRUCTURE_TYPE_##name }
#define FIND(name) ((PFN_##name)vkGetDeviceProcAddr(gpu->device, #name))

namespace {

using std::string;
using std::filesystem::directory_iterator;

struct Gpu {
  VkInstance instance;
  VkDevice device;
  VkQueue queue;
  VkPipelineLayout layout;
  VkCommandPool pool;
  VkCommandBuffer commands;
  bool is_recording;
  VkBuffer buffer;
  VkDeviceMemory buffer_memory, memory;
  VkPipeline pipelines[256];
  int pipeline_count;
  VkRenderPass pass;
  VkFramebuffer frame;
} gpus[2], *gpu = gpus;

void Instance() {
  if (gpu->instance) return;
  VkApplicationInfo application = TYPE(APPLICATION_INFO);
  application.apiVersion = VK_API_VERSION_1_3;
  const char* extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  VkInstanceCreateInfo info = TYPE(INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  info.enabledExtensionCount = getenv("MESSENGER") ? 1 : 0;
  info.ppEnabledExtensionNames = &extension;
  MUST(vkCreateInstance(&info, nullptr, &gpu->instance));
  if (!getenv("MESSENGER")) return;
  VkDebugUtilsMessengerCreateInfoEXT messenger = TYPE(DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT);
  messenger.messageSeverity = 0x1100;
  messenger.messageType = 7;
  messenger.pfnUserCallback = [](auto, auto, auto data, auto) {
    return printf("heard %s\n", data->pMessageIdName), 0u;
  };
  VkDebugUtilsMessengerEXT made;
  auto create = vkGetInstanceProcAddr(gpu->instance, "vkCreateDebugUtilsMessengerEXT");
  MUST(((PFN_vkCreateDebugUtilsMessengerEXT)create)(gpu->instance, &messenger, nullptr, &made));
}

VkCommandPool Pool() {
  VkCommandPoolCreateInfo info = TYPE(COMMAND_POOL_CREATE_INFO);
  info.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  VkCommandPool pool;
  MUST(vkCreateCommandPool(gpu->device, &info, nullptr, &pool));
  return pool;
}

VkDevice Device() {
  if (gpu->device) return gpu->device;
  Instance();
  uint32_t count = 1;
  VkPhysicalDevice physical;
  vkEnumeratePhysicalDevices(gpu->instance, &count, &physical);
  const float priority = 1;
  VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  const char* extensions[] = {"VK_KHR_synchronization2", "VK_KHR_pipeline_library", "VK_EXT_graphics_pipeline_library"};
  VkPhysicalDeviceGraphicsPipelineLibraryFeaturesEXT libraries = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT, nullptr, true};
  VkPhysicalDeviceSynchronization2Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES,
                                                       &libraries, true};
  VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue, 0, nullptr, 3, extensions};
  MUST(vkCreateDevice(physical, &info, nullptr, &gpu->device));
  vkGetDeviceQueue(gpu->device, 0, 0, &gpu->queue);
  VkPipelineLayoutCreateInfo layout = TYPE(PIPELINE_LAYOUT_CREATE_INFO);
  MUST(vkCreatePipelineLayout(gpu->device, &layout, nullptr, &gpu->layout));
  gpu->pool = Pool();
  return gpu->device;
}

void Close() {
  vkDeviceWaitIdle(gpu->device);
  while (gpu->pipeline_count) vkDestroyPipeline(gpu->device, gpu->pipelines[--gpu->pipeline_count], nullptr);
  vkDestroyCommandPool(gpu->device, gpu->pool, nullptr);
  vkDestroyPipelineLayout(gpu->device, gpu->layout, nullptr);
  vkDestroyBuffer(gpu->device, gpu->buffer, nullptr);
  vkFreeMemory(gpu->device, gpu->buffer_memory, nullptr);
  vkDestroyFramebuffer(gpu->device, gpu->frame, nullptr);
  vkDestroyRenderPass(gpu->device, gpu->pass, nullptr);
  vkDestroyDevice(gpu->device, nullptr);
  vkDestroyInstance(gpu->instance, nullptr);
  *gpu = {};
}

VkCommandBuffer Allocated(VkCommandPool pool, VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
  VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool, level, 1};
  VkCommandBuffer commands;
  MUST(vkAllocateCommandBuffers(gpu->device, &info, &commands));
  return commands;
}

VkCommandBuffer Begun(VkCommandBuffer commands) {
  VkCommandBufferInheritanceInfo inheritance = TYPE(COMMAND_BUFFER_INHERITANCE_INFO);
  VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                   VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &inheritance};
  MUST(vkBeginCommandBuffer(commands, &info));
  return commands;
}

VkCommandBuffer Recording() {
  Device();
  if (!gpu->commands) gpu->commands = Allocated(gpu->pool);
  if (!gpu->is_recording) Begun(gpu->commands);
  gpu->is_recording = true;
  return gpu->commands;
}

void Submit(const string& way, uint32_t count) {
  Device();
  if (count && gpu->is_recording) MUST(vkEndCommandBuffer(gpu->commands));
  if (count) gpu->is_recording = false;
  VkSubmitInfo info = TYPE(SUBMIT_INFO);
  info.commandBufferCount = count;
  info.pCommandBuffers = &gpu->commands;
  VkCommandBufferSubmitInfo buffer = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, gpu->commands};
  VkSubmitInfo2 twice[2] = {{VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 0, nullptr, count, &buffer}};
  twice[1] = twice[0];
  if (way == "") vkQueueSubmit(gpu->queue, 1, &info, VK_NULL_HANDLE);
  if (way == "2") FIND(vkQueueSubmit2)(gpu->queue, 2, twice, VK_NULL_HANDLE);
  if (way == "2KHR") FIND(vkQueueSubmit2KHR)(gpu->queue, 2, twice, VK_NULL_HANDLE);
  vkQueueWaitIdle(gpu->queue);
}

VkDeviceMemory Memory(VkDeviceSize size) {
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, size, 0};
  VkDeviceMemory memory;
  MUST(vkAllocateMemory(Device(), &info, nullptr, &memory));
  return memory;
}

VkBuffer Buffer() {
  if (gpu->buffer) return gpu->buffer;
  VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, 256,
                             VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  MUST(vkCreateBuffer(Device(), &info, nullptr, &gpu->buffer));
  MUST(vkBindBufferMemory(gpu->device, gpu->buffer, gpu->buffer_memory = Memory(4096), 0));
  void* data;
  MUST(vkMapMemory(gpu->device, gpu->buffer_memory, 0, 256, 0, &data));
  memset(data, 0, 256);
  return gpu->buffer;
}

// The module, if it has one, is destroyed before the pipeline is used.
struct Stage {
  uint32_t code[2048];
  VkShaderModuleCreateInfo source = TYPE(SHADER_MODULE_CREATE_INFO);
  VkPipelineShaderStageCreateInfo info = TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO);

  Stage(const string& name, VkShaderStageFlagBits stage, bool is_inline = false) {
    FILE* file = fopen((name + ".spv").c_str(), "rb");
    source.codeSize = fread(code, 1, sizeof code, file);
    source.pCode = code;
    fclose(file);
    info.stage = stage;
    info.pName = "main";
    if (is_inline) info.pNext = &source;
    else MUST(vkCreateShaderModule(Device(), &source, nullptr, &info.module));
  }
  ~Stage() { vkDestroyShaderModule(gpu->device, info.module, nullptr); }
};

VkPipeline Compute(const string& name, bool is_inline = false) {
  Device();
  Stage stage(name, VK_SHADER_STAGE_COMPUTE_BIT, is_inline);
  VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, nullptr, 0, stage.info,
                                      gpu->layout};
  VkPipeline pipeline;
  MUST(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
  return pipeline;
}

VkPipeline Kept(VkPipeline pipeline) { return gpu->pipelines[gpu->pipeline_count++] = pipeline; }

void Dispatch(VkCommandBuffer commands, VkPipeline pipeline) {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdDispatch(commands, 1, 1, 1);
}

VkPipeline Graphics(const void* next, VkPipelineCreateFlags flags,
                    std::vector<VkPipelineShaderStageCreateInfo> stages) {
  VkPipelineVertexInputStateCreateInfo input = TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
  VkPipelineInputAssemblyStateCreateInfo assembly = TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
  assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
  const VkViewport area = {0, 0, 1, 1, 0, 1};
  const VkRect2D scissor = {{0, 0}, {1, 1}};
  VkPipelineViewportStateCreateInfo viewport = {
      VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &area, 1, &scissor};
  VkPipelineRasterizationStateCreateInfo raster = TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
  raster.lineWidth = 1;
  VkPipelineMultisampleStateCreateInfo samples = TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
  samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
  VkGraphicsPipelineCreateInfo info = {VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                       next,
                                       flags,
                                       uint32_t(stages.size()),
                                       stages.data(),
                                       &input,
                                       &assembly,
                                       nullptr,
                                       &viewport,
                                       &raster,
                                       &samples};
  info.layout = gpu->layout;
  info.renderPass = gpu->pass;
  VkPipeline pipeline;
  MUST(vkCreateGraphicsPipelines(gpu->device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
  return Kept(pipeline);
}

void Draw(bool from_libraries) {
  VkCommandBuffer commands = Recording();
  VkSubpassDescription subpass = {};
  VkRenderPassCreateInfo pass = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, nullptr, 0, 0, nullptr, 1, &subpass};
  if (!gpu->pass) MUST(vkCreateRenderPass(gpu->device, &pass, nullptr, &gpu->pass));
  VkFramebufferCreateInfo frame = {
      VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, nullptr, 0, gpu->pass, 0, nullptr, 1, 1, 1};
  if (!gpu->frame) MUST(vkCreateFramebuffer(gpu->device, &frame, nullptr, &gpu->frame));
  Stage vertex("vertex", VK_SHADER_STAGE_VERTEX_BIT), fragment("fragment", VK_SHADER_STAGE_FRAGMENT_BIT);
  VkPipeline pipeline;
  if (from_libraries) {
    VkGraphicsPipelineLibraryCreateInfoEXT front = {VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT,
                                                    nullptr, 3};
    VkGraphicsPipelineLibraryCreateInfoEXT back = {front.sType, nullptr, 12};
    const VkPipeline parts[] = {Graphics(&front, VK_PIPELINE_CREATE_LIBRARY_BIT_KHR, {vertex.info}),
                                Graphics(&back, VK_PIPELINE_CREATE_LIBRARY_BIT_KHR, {fragment.info})};
    VkPipelineLibraryCreateInfoKHR link = {VK_STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR, nullptr, 2, parts};
    pipeline = Graphics(&link, 0, {});
  } else {
    pipeline = Graphics(nullptr, 0, {vertex.info, fragment.info});
  }
  VkRenderPassBeginInfo begin = {
      VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, nullptr, gpu->pass, gpu->frame, {{0, 0}, {1, 1}}};
  vkCmdBeginRenderPass(commands, &begin, VK_SUBPASS_CONTENTS_INLINE);
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
  vkCmdDraw(commands, 3, 1, 0, 0);
  vkCmdEndRenderPass(commands);
}

// For calls that faults.cpp answers in the driver's place.
template <typename... Arguments>
void Call(const string& name, Arguments... arguments) {
  ((void (*)(Arguments...))vkGetDeviceProcAddr(Device(), name.c_str()))(arguments...);
}

void BindObject(const string& name) {
  const uint32_t bit = name == "vertex" ? 1 : name == "fragment" ? 16 : 32;
  VkCommandBuffer commands = Recording();
  Stage stage(name, VkShaderStageFlagBits(bit), true);
  own::ShaderCreateInfoEXT info = {1000482002, nullptr,        0, bit, 0, 1, stage.source.codeSize,
                                   stage.code, {(void*)"main"}};
  uint64_t shader;
  Call("vkCreateShadersEXT", gpu->device, 1, &info, nullptr, &shader);
  Call("vkCmdBindShadersEXT", commands, 1, &bit, &shader);
}

void BindRays(const string& name) {
  Stage stage(name, VK_SHADER_STAGE_RAYGEN_BIT_KHR);
  VkRayTracingPipelineCreateInfoKHR info = {VK_STRUCTURE_TYPE_RAY_TRACING_PIPELINE_CREATE_INFO_KHR, nullptr, 0, 1,
                                            &stage.info};
  VkPipeline pipeline;
  Call("vkCreateRayTracingPipelinesKHR", gpu->device, uint64_t(0), uint64_t(0), 1, &info, nullptr, &pipeline);
  vkCmdBindPipeline(Recording(), VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, pipeline);
}

// Each of four threads makes its own pipeline, memory and command buffer of 50 dispatches.
void Threads(const string& name) {
  Device();
  VkCommandPool pools[4];
  VkCommandBuffer buffers[4];
  VkPipeline pipelines[4];
  std::thread threads[4];
  for (int i = 0; i < 4; i++) {
    threads[i] = std::thread([&, i] {
      buffers[i] = Begun(Allocated(pools[i] = Pool()));
      pipelines[i] = Compute(name);
      for (int k = 0; k < 50; k++) Dispatch(buffers[i], pipelines[i]), vkFreeMemory(gpu->device, Memory(64), nullptr);
      MUST(vkEndCommandBuffer(buffers[i]));
    });
  }
  for (std::thread& thread : threads) thread.join();
  VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 4, buffers};
  MUST(vkQueueSubmit(gpu->queue, 1, &info, VK_NULL_HANDLE));
  vkQueueWaitIdle(gpu->queue);
  for (int i = 0; i < 4; i++) Kept(pipelines[i]), vkDestroyCommandPool(gpu->device, pools[i], nullptr);
}

// Children make a call each, while a thread of their parent is nearly always inside the tracer.
void Forks() {
  VkDevice device = Device();
  bool is_over = false;
  std::thread busy([&] {
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED)) vkFreeMemory(device, VK_NULL_HANDLE, nullptr);
  });
  for (int i = 0; i < 20; i++) {
    if (!fork()) vkFreeMemory(device, VK_NULL_HANDLE, nullptr), _exit(0);
    wait(nullptr);
  }
  __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
  busy.join();
}

void ListLayers() {
  VkLayerProperties layers[64];
  uint32_t count;
  vkEnumerateInstanceLayerProperties(&count, nullptr);
  for (uint32_t room : {count, count / 2}) {
    printf("%u layers, result %d:", count, vkEnumerateInstanceLayerProperties(&room, layers));
    for (uint32_t i = 0; i < room; i++) printf(" %s", layers[i].layerName);
  }
}

// Starts `true` in each way there is, with `environment`.
void Start(const string& way, char** environment) {
  static char* arguments[] = {(char*)"true", nullptr};
  char** before = std::exchange(environ, environment);
  pid_t child;
  if (way == "posix_spawn") posix_spawn(&child, "/bin/true", nullptr, nullptr, arguments, environment);
  if (way == "posix_spawnp") posix_spawnp(&child, "true", nullptr, nullptr, arguments, environment);
  if (way == "system" && system("true")) puts("it failed");
  if (way == "popen") pclose(popen("true", "r"));
  if (way == "clone") {  // As a death test does, on one page of stack.
    char* pages = (char*)mmap(nullptr, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE);
    clone([](void*) { return execv("/bin/true", arguments); }, pages + 8192, SIGCHLD, nullptr);
  }
  if (way.find("exec") == 0 && !fork()) {
    if (way == "execl") execl("/bin/true", "true", "", nullptr);
    if (way == "execlp") execlp("true", "true", "", nullptr);
    if (way == "execle") environ = before, execle("/bin/true", "true", "", nullptr, environment);
    if (way == "execv") execv("/bin/true", arguments);
    if (way == "execvp") execvp("true", arguments);
    _exit(1);
  }
  environ = before;
  int status = 0;
  if (wait(&status) > 0 && status) puts("it failed");
}

void Act(const string& word, const string& value) {
  if (word == ".") puts("<step>"), fflush(stdout);
  else if (word == "gpu") gpu = &gpus[atoi(value.c_str())];
  else if (word == "instance") Instance();
  else if (word == "device") Device();
  else if (word == "close") Close();
  else if (word == "begin") Recording();
  else if (word == "dispatch") Dispatch(Recording(), Kept(Compute(value)));
  else if (word == "inline") Dispatch(Recording(), Kept(Compute(value, true)));
  else if (word == "pipeline") Kept(Compute(value));
  else if (word == "again") vkCmdDispatch(Recording(), 1, 1, 1);
  else if (word == "base") vkCmdDispatchBase(Recording(), 0, 0, 0, 1, 1, 1);
  else if (word == "indirect") vkCmdDispatchIndirect(Recording(), Buffer(), 0);
  else if (word == "fill") vkCmdFillBuffer(Recording(), Buffer(), 0, 4, 0);
  else if (word == "draw") Draw(value == "libraries");
  else if (word == "object") BindObject(value);
  else if (word == "rays") BindRays(value);
  else if (word == "record") Call(value, Recording(), 0, 0, 0, 0, 0, 0, 0);
  else if (word == "call") Call(value, Device(), 0, 0, 0, 0, 0, 0, 0);
  else if (word == "submit") Submit(value, 1);
  else if (word == "signal") Submit(value, 0);
  else if (word == "reset") vkResetCommandBuffer(gpu->commands, 0), gpu->is_recording = false;
  else if (word == "reset_pool") vkResetCommandPool(gpu->device, gpu->pool, 0), gpu->is_recording = false;
  else if (word == "free")
    vkFreeCommandBuffers(gpu->device, gpu->pool, 1, &gpu->commands), gpu->commands = nullptr, gpu->is_recording = false;
  else if (word == "destroy") vkDestroyPipeline(gpu->device, gpu->pipelines[--gpu->pipeline_count], nullptr);
  else if (word == "allocate") gpu->memory = Memory(atoi(value.c_str()));
  else if (word == "release") vkFreeMemory(gpu->device, gpu->memory, nullptr);
  else if (word == "threads") Threads(value);
  else if (word == "forks") Forks();
  else if (word == "layers") ListLayers();
  else if (word == "secondary") {
    VkCommandBuffer primary = Recording(), secondary = Begun(Allocated(gpu->pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY));
    Dispatch(secondary, Kept(Compute(value)));
    MUST(vkEndCommandBuffer(secondary));
    const VkCommandBuffer twice[] = {secondary, secondary};
    vkCmdExecuteCommands(primary, 2, twice);
  } else if (word == "invalid") {  // Harmless, but forbidden.
    VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0x100};
    VkFence fence;
    if (vkCreateFence(Device(), &info, nullptr, &fence) == VK_SUCCESS) vkDestroyFence(gpu->device, fence, nullptr);
  } else if (word == "set") setenv(value.substr(0, value.find(':')).c_str(), value.c_str() + value.find(':') + 1, 1);
  else if (word == "unset") unsetenv(value.c_str());
  else if (word == "load") dlopen(getenv(value.c_str()), RTLD_NOW) || puts(dlerror());
  else if (word == "start") Start(value, environ);
  else if (word == "start_bare") Start(value, (char**)calloc(1, sizeof(char*)));
  else if (word == "next_descriptor") printf("%d\n", open("/dev/null", O_RDONLY));
  else if (word == "descriptors") printf("%zd\n", std::distance(directory_iterator("/proc/self/fd"), {}));
  else if (word == "replace_descriptors")
    for (int descriptor = 3; descriptor < 64; descriptor++) dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), descriptor);
  else if (word == "use_up_descriptors")
    while (dup(0) >= 0) continue;
  else if (word == "close_all")
    for (int descriptor = 0; descriptor < 64; descriptor++) close(descriptor);
  else printf("no such word: %s\n", word.c_str()), exit(9);
}

}  // namespace

extern "C" void play(const char* scene) {
  const string words = string(scene) + " ";
  for (size_t start = 0, end; (end = words.find(' ', start)) != string::npos; start = end + 1) {
    const string word = words.substr(start, end - start);
    const size_t colon = word.find(':');
    if (!word.empty()) Act(word.substr(0, colon), colon == string::npos ? "" : word.substr(colon + 1));
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) play(argv[i]);
}
