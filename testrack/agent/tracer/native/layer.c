// The way in on Linux: an implicit layer. Its manifest names the three functions that are exported here.
#include <stdlib.h>
#include <string.h>

#include "tracer.h"

#define LAYER_NAME "VK_LAYER_TESTRACK_tracer"

Function next_function(const Hook* hook, Function found) {
  (void)hook;
  return found;
}

// Each layer takes the first link off the loader's list.
static const LayerDeviceLink* take_link(const void* info, U32 type) {
  LayerDeviceCreateInfo* links = (LayerDeviceCreateInfo*)in_chain(info, type);
  while (links->function != LAYER_LINK_INFO) links = (LayerDeviceCreateInfo*)in_chain(links->pNext, type);
  const LayerDeviceLink* link = links->u;
  links->u = (LayerDeviceLink*)link->pNext;
  return link;
}

static Result create_instance(const InstanceCreateInfo* info, Ptr allocator, Ptr* handle) {
  const LayerDeviceLink* link = take_link(info, STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  if (getenv("TESTRACK_VALIDATE")) return validated_instance_create(link, info, allocator, handle);
  return instance_create(link->pfnNextGetInstanceProcAddr, info, allocator, handle);
}

static void destroy_instance(Ptr handle, Ptr allocator) {
  validation_end(handle);
  instance_destroy(handle, allocator);
}

// A driver may load further parts of itself only now.
static Result enumerate_devices(Ptr handle, Ptr count, Ptr found) {
  Result result = instance_of(handle)->enumerate_devices(handle, count, found);
  report("instance", NULL);
  return result;
}

static Result create_device(Ptr physical, Ptr info, Ptr allocator, Ptr* handle) {
  const LayerDeviceLink* link = take_link(info, STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  Function create = link->pfnNextGetInstanceProcAddr(instance_of(physical)->handle, "vkCreateDevice");
  return device_create(create, link->pfnNextGetDeviceProcAddr, physical, info, allocator, handle);
}

EXPORTED Function testrack_device_lookup(Ptr handle, const char* name) {
  if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)testrack_device_lookup;
  const Device* device = device_of(handle);
  return device->lookup ? hooked(name, device->lookup(handle, name)) : NULL;
}

EXPORTED Function testrack_instance_lookup(Ptr handle, const char* name) {
  if (!strcmp(name, "vkGetInstanceProcAddr")) return (Function)testrack_instance_lookup;
  if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)testrack_device_lookup;
  if (!strcmp(name, "vkCreateInstance")) return (Function)create_instance;
  if (!strcmp(name, "vkDestroyInstance")) return (Function)destroy_instance;
  if (!strcmp(name, "vkEnumeratePhysicalDevices")) return (Function)enumerate_devices;
  if (!strcmp(name, "vkCreateDevice")) return (Function)create_device;
  const Instance* instance = instance_of(handle);
  return instance ? instance->lookup(handle, name) : NULL;
}

// A program that lists the layers gets the list that it would get without the tracer.
EXPORTED Result testrack_list_layers(const EnumerateInstanceLayerPropertiesChain* chain, U32* count,
                                     LayerProperties* listed) {
  U32 total = 0;
  Result result = chain->pfnNextLayer(chain->pNextLink, &total, NULL);
  if (result != SUCCESS) return result;
  LayerProperties* all = (LayerProperties*)calloc(total + 1, sizeof(LayerProperties));
  if (!all) return ERROR_OUT_OF_HOST_MEMORY;
  result = chain->pfnNextLayer(chain->pNextLink, &total, all);
  U32 kept = 0;
  for (U32 i = 0; result >= SUCCESS && i < total; i++) {
    if (!strcmp(all[i].layerName, LAYER_NAME)) continue;
    if (!listed) kept++;
    else if (kept < *count) listed[kept++] = all[i];
    else result = INCOMPLETE;
  }
  *count = kept;
  free(all);
  return result;
}
