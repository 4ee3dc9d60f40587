// Hearing the validation layer, which lies beneath the tracer, through a messenger of the tracer's own.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tracer.h"

typedef Result (*CreateMessenger)(Ptr, const DebugUtilsMessengerCreateInfoEXT*, Ptr, U64*);
typedef void (*DestroyMessenger)(Ptr, U64, Ptr);

static U32 hear(U32 severity, U32 types, const DebugUtilsMessengerCallbackDataEXT* data, Ptr user) {
  (void)severity, (void)types, (void)user;
  char buffer[RECORD_BYTES];
  Record record = record_start(buffer, sizeof buffer, "invalid");
  record_text(&record, data->pMessageIdName);
  record_text(&record, data->pMessage);
  record_send(&record);
  return 0;  // The call goes on.
}

// The loader passes over a layer that it cannot load, or is told to leave out.
static bool leads_to_validation(const LayerDeviceLink* link) {
  for (; link; link = (const LayerDeviceLink*)link->pNext) {
    Dl_info library;
    if (dladdr((void*)link->pfnNextGetInstanceProcAddr, &library) &&
        strstr(library.dli_fname, "VkLayer_khronos_validation"))
      return true;
  }
  return false;
}

Result validated_instance_create(const LayerDeviceLink* link, const InstanceCreateInfo* info, Ptr allocator,
                                 Ptr* handle) {
  Lookup lookup = link->pfnNextGetInstanceProcAddr;
  if (!leads_to_validation(link)) {
    report("unvalidated", NULL);
    return instance_create(lookup, info, allocator, handle);
  }
  const char** extensions = (const char**)calloc(info->enabledExtensionCount + 1, sizeof(char*));
  if (!extensions) return ERROR_OUT_OF_HOST_MEMORY;
  InstanceCreateInfo wider = *info;
  wider.ppEnabledExtensionNames = extensions;
  wider.enabledExtensionCount = 1;
  extensions[0] = "VK_EXT_debug_utils";
  for (U32 i = 0; i < info->enabledExtensionCount; i++) {
    const char* name = info->ppEnabledExtensionNames[i];
    if (strcmp(name, extensions[0]) != 0) extensions[wider.enabledExtensionCount++] = name;
  }
  // In the chain, it hears of the instance's own creation and destruction.
  DebugUtilsMessengerCreateInfoEXT messenger = {STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                info->pNext,
                                                0,
                                                DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                hear,
                                                NULL};
  wider.pNext = &messenger;
  Result result = instance_create(lookup, &wider, allocator, handle);
  free((void*)extensions);
  if (result != SUCCESS) return result;
  messenger.pNext = NULL;
  CreateMessenger create = (CreateMessenger)lookup(*handle, "vkCreateDebugUtilsMessengerEXT");
  if (!create || create(*handle, &messenger, NULL, &instance_of(*handle)->messenger) != SUCCESS)
    report("unvalidated", NULL);
  return result;
}

void validation_end(Ptr handle) {
  const Instance* instance = instance_of(handle);
  if (!instance->messenger) return;
  ((DestroyMessenger)instance->lookup(handle, "vkDestroyDebugUtilsMessengerEXT"))(handle, instance->messenger,
                                                                                  NULL);
}
