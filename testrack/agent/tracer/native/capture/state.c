// The start and end of a device's capture, and what it knows of each handle.
#include <pthread.h>
#include <search.h>

#include "capture.h"

typedef struct {
  U64 handle;
  U64 kind;
} Key;  // What is known follows it.

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void capture_lock(void) { pthread_mutex_lock(&mutex); }
void leave(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void start(void) { pthread_atfork(capture_lock, leave, leave); }

Capture* capture_of(Ptr handle) { return device_of(handle)->capture; }

Capture* enter(Ptr handle) {
  Capture* capture = capture_of(handle);
  capture_lock();
  return capture;
}

void* allocated(size_t size) {
  void* memory = calloc(1, size + 1);
  if (memory) return memory;
  report("exhausted", NULL);
  abort();
}

void* lasting(Capture* capture, size_t size) {
  U64* link = NEW(U64, size);
  memcpy(link, (void*)&capture->lasting, sizeof(void*));
  capture->lasting = link;
  return link + 1;
}

static int compare(const void* one, const void* other) { return memcmp(one, other, sizeof(Key)); }

void* recall(Capture* capture, Known kind, U64 handle) {
  Key key = {handle, (U64)kind};
  Key** found = (Key**)tfind(&key, &capture->known, compare);
  return found ? *found + 1 : NULL;
}

void forget(Capture* capture, Known kind, U64 handle) {
  Key* known = (Key*)recall(capture, kind, handle);
  if (!known) return;
  tdelete(known - 1, &capture->known, compare);
  free(known - 1);
}

// Zeroed memory, in place of what the handle had.
void* remember(Capture* capture, Known kind, U64 handle, size_t size) {
  forget(capture, kind, handle);
  Key* key = NEW(Key, size);
  key->handle = handle;
  key->kind = kind;
  if (!tsearch(key, &capture->known, compare)) abort();
  return key + 1;
}

void replace(Capture* capture, int call, Function hook) {
  if (capture->below[call]) capture->device->next[call] = hook;
}

void capture_start(Device* device, Ptr physical, Ptr handle) {
  capture_lock();
  bool is_open = file_open();
  leave();
  if (!is_open) return;
  Capture* capture = device->capture = NEW(Capture, 0);
  capture->device = device;
  capture->handle = handle;
  memcpy((void*)capture->below, (void*)device->next, sizeof capture->below);
  instance_of(physical)->get_memory(physical, &capture->memory);
  hook_resources(capture);
  hook_layouts(capture);
  hook_updates(capture);
  hook_binding(capture);
  hook_programs(capture);
  hook_dispatches(capture);
  hook_buffers(capture);
  hook_submissions(capture);
}

void capture_end(Device* device) {
  Capture* capture = device ? device->capture : NULL;
  if (!capture) return;
  capture_lock();
  buffers_end(capture);
  staging_end(capture);
  tdestroy(capture->known, free);
  for (void *link = capture->lasting, *next; link; link = next) {
    next = *(void**)link;
    free(link);
  }
  free(capture);
  leave();
}
