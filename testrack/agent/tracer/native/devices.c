// Instances, devices and their memory.
#include <pthread.h>
#include <stdlib.h>

#include "tracer.h"

typedef Result (*CreateInstance)(const InstanceCreateInfo*, Ptr, Ptr*);
typedef Result (*CreateDevice)(Ptr, Ptr, Ptr, Ptr*);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Keyed* instances;
static Keyed* devices;
static U64 memory_bytes;  // Of all devices.
Device unknown_device;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor(101))) static void start(void) {
  channel_open();
  pthread_atfork(lock, unlock, unlock);  // Or a child could be born with the lock held by nobody.
}

static Keyed** place_of(Keyed** list, Ptr handle) {
  while (*list && !(handle && (*list)->key == *(Ptr*)handle)) list = &(*list)->next;
  return list;
}

static void enlist(Keyed** list, Keyed* keyed, Ptr handle) {
  lock();
  keyed->key = *(Ptr*)handle;
  keyed->next = *list;
  *list = keyed;
  channel_hold(devices != NULL);
  unlock();
}

static Keyed* delist(Keyed** list, Ptr handle) {
  lock();
  Keyed** place = place_of(list, handle);
  Keyed* keyed = *place;
  if (keyed) *place = keyed->next;
  channel_hold(devices != NULL);
  unlock();
  return keyed;
}

Instance* instance_of(Ptr handle) {
  lock();
  Keyed* keyed = *place_of(&instances, handle);
  unlock();
  return (Instance*)keyed;
}

Device* locked_device_of(Ptr handle) {
  lock();
  Keyed* keyed = *place_of(&devices, handle);
  return keyed ? (Device*)keyed : &unknown_device;
}

Device* device_of(Ptr handle) {
  Device* device = locked_device_of(handle);
  unlock();
  return device;
}

// Each record about a device tells how much memory the process holds, so freeing needs none of its own.
Record device_record(const Device* device, char* buffer, size_t room, const char* kind) {
  Record record = record_start(buffer, room, device == &unknown_device ? "unknown" : kind);
  record_text(&record, device->properties.deviceName);
  record_number(&record, __atomic_load_n(&memory_bytes, __ATOMIC_RELAXED));
  return record;
}

Device* used(Device* device) {
  char buffer[384];
  Record record = device_record(device, buffer, sizeof buffer, "use");
  record_send(&record);
  return device;
}

Result checked(Result result) {
  if (result == ERROR_DEVICE_LOST) report("lost", NULL);
  harvest();
  return result;
}

// "instance" also tells the agent that the drivers which the process has loaded so far are watched.
Result instance_create(Lookup lookup, const InstanceCreateInfo* info, Ptr allocator, Ptr* handle) {
  Instance* instance = (Instance*)calloc(1, sizeof(Instance));
  if (!instance) return ERROR_OUT_OF_HOST_MEMORY;
  report("instance", NULL);
  Result result = ((CreateInstance)lookup(NULL, "vkCreateInstance"))(info, allocator, handle);
  report("instance", NULL);
  if (result != SUCCESS) {
    free(instance);
    return result;
  }
  instance->handle = *handle;
  instance->lookup = lookup;
#define FIND(member, name) instance->member = (__typeof__(instance->member))lookup(*handle, name)
  FIND(enumerate_devices, "vkEnumeratePhysicalDevices");
  FIND(get_properties, "vkGetPhysicalDeviceProperties");
  FIND(get_memory, "vkGetPhysicalDeviceMemoryProperties");
  FIND(destroy, "vkDestroyInstance");
  enlist(&instances, &instance->keyed, *handle);
  return result;
}

void instance_destroy(Ptr handle, Ptr allocator) {
  Instance* instance = (Instance*)delist(&instances, handle);
  instance->destroy(handle, allocator);
  free(instance);
}

Result device_create(Function create, Lookup lookup, Ptr physical, Ptr info, Ptr allocator, Ptr* handle) {
  Device* device = (Device*)calloc(1, sizeof(Device));
  if (!device) return ERROR_OUT_OF_HOST_MEMORY;
  instance_of(physical)->get_properties(physical, &device->properties);
  used(device);
  Result result = checked(((CreateDevice)create)(physical, info, allocator, handle));
  report("instance", NULL);
  if (result != SUCCESS) {
    free(device);
    return result;
  }
  device->lookup = lookup;
  for (int i = 0; i < CALL_COUNT; i++)
    device->next[i] = next_function(&HOOKS[i], lookup(*handle, HOOKS[i].name));
  capture_start(device, physical, *handle);
  enlist(&devices, &device->keyed, *handle);
  return result;
}

void vkDestroyDevice(Ptr handle, Ptr allocator) {
  Device* device = (Device*)delist(&devices, handle);
  capture_end(device);
  NEXT(device ? device : &unknown_device, DestroyDevice)(handle, allocator);
  if (!device) return;
  lock();  // ThreadSanitizer must see that this follows the other threads' changes.
  __atomic_sub_fetch(&memory_bytes, device->memory_bytes, __ATOMIC_RELAXED);
  objects_free(&device->objects);
  free(device);
  unlock();
}

Result vkAllocateMemory(Ptr handle, const MemoryAllocateInfo* info, Ptr allocator, U64* memory) {
  Device* device = device_of(handle);
  Result result = NEXT(device, AllocateMemory)(handle, info, allocator, memory);
  lock();
  Object* object = result == SUCCESS ? object_renew(&device->objects, MEMORY, *memory) : NULL;
  if (object) {
    object->size = info->allocationSize;
    device->memory_bytes += object->size;
    __atomic_add_fetch(&memory_bytes, object->size, __ATOMIC_RELAXED);
  }
  unlock();
  used(device);
  return checked(result);
}

void vkFreeMemory(Ptr handle, U64 memory, Ptr allocator) {
  Device* device = locked_device_of(handle);
  const Object* object = object_find(&device->objects, MEMORY, memory);
  if (object) {
    device->memory_bytes -= object->size;
    __atomic_sub_fetch(&memory_bytes, object->size, __ATOMIC_RELAXED);
    object_forget(&device->objects, MEMORY, memory);
  }
  unlock();
  NEXT(device, FreeMemory)(handle, memory, allocator);
}
