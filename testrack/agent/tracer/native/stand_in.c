// The way in on Android, whose loader takes no layer from a shell: a libvulkan.so that comes before the
// system's.
//
// It is linked to the system's by its full path, REAL_LOADER. So programs find there all that is not hooked.
#include <dlfcn.h>
#include <string.h>

#include "tracer.h"

typedef Result (*CreateDevice)(Ptr, Ptr, Ptr, Ptr*);
typedef void (*DestroyInstance)(Ptr, Ptr);

HOOK Result vkCreateInstance(const InstanceCreateInfo* info, Ptr allocator, Ptr* handle);
HOOK void vkDestroyInstance(Ptr handle, Ptr allocator);
HOOK Result vkCreateDevice(Ptr physical, Ptr info, Ptr allocator, Ptr* handle);
HOOK Function vkGetInstanceProcAddr(Ptr handle, const char* name);
HOOK Function vkGetDeviceProcAddr(Ptr handle, const char* name);

static void* loader;
static Lookup real_instance_lookup;
static Lookup real_device_lookup;

static Function real(const char* name) {
  Function found = (Function)dlsym(loader, name);
  if (!found) dlerror();  // Or the program would find an error that is not its own.
  return found;
}

// A loader that names its own exported functions gets the hooks, which come first. And a program can call an
// exported function that the device's lookup does not offer.
Function next_function(const Hook* hook, Function found) {
  return found && found != hook->function ? found : real(hook->name);
}

static Function instance_lookup(Ptr handle, const char* name) {
  Function exported = real(name);
  return exported ? exported : real_instance_lookup(handle, name);
}

__attribute__((constructor)) static void start(void) {
  loader = dlopen(REAL_LOADER, RTLD_NOW);
  real_instance_lookup = (Lookup)real("vkGetInstanceProcAddr");
  real_device_lookup = (Lookup)real("vkGetDeviceProcAddr");
  for (int i = 0; i < CALL_COUNT; i++) unknown_device.next[i] = real(HOOKS[i].name);
  report("stand-in", NULL);
}

Result vkCreateInstance(const InstanceCreateInfo* info, Ptr allocator, Ptr* handle) {
  return instance_create(instance_lookup, info, allocator, handle);
}

void vkDestroyInstance(Ptr handle, Ptr allocator) {
  if (instance_of(handle)) instance_destroy(handle, allocator);
  else ((DestroyInstance)real("vkDestroyInstance"))(handle, allocator);
}

Result vkCreateDevice(Ptr physical, Ptr info, Ptr allocator, Ptr* handle) {
  Function create = real("vkCreateDevice");
  if (!instance_of(physical)) return ((CreateDevice)create)(physical, info, allocator, handle);
  return device_create(create, real_device_lookup, physical, info, allocator, handle);
}

Function vkGetDeviceProcAddr(Ptr handle, const char* name) {
  if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)vkGetDeviceProcAddr;
  Function next = real_device_lookup(handle, name);
  return device_of(handle) == &unknown_device ? next : hooked(name, next);
}

Function vkGetInstanceProcAddr(Ptr handle, const char* name) {
  Function next = real_instance_lookup(handle, name);
  if (!next || (handle && !instance_of(handle))) return next;
  if (!strcmp(name, "vkGetInstanceProcAddr")) return (Function)vkGetInstanceProcAddr;
  if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)vkGetDeviceProcAddr;
  if (!strcmp(name, "vkCreateInstance")) return (Function)vkCreateInstance;
  if (!strcmp(name, "vkDestroyInstance")) return (Function)vkDestroyInstance;
  if (!strcmp(name, "vkCreateDevice")) return (Function)vkCreateDevice;
  return hooked(name, next);
}
