// What is known of each handle of a device.
//
// Only memory is forgotten before its device ends. Any other entry waits for its handle to be given out
// again: a driver may give equal objects one handle, and then destroying one of them does not end the other.
#include <stdlib.h>
#include <string.h>

#include "tracer.h"

enum { FIRST_BUCKETS = 256 };

static void* checked_allocation(void* allocation) {
  if (!allocation) report("exhausted", NULL);
  return allocation;
}

// The link that points to the object, or the null one at the end of its bucket.
static Object** place_of(const Objects* objects, Kind kind, U64 handle) {
  Object** place = &objects->buckets[(handle * 0x9e3779b97f4a7c15U >> 32) & (objects->bucket_count - 1)];
  while (*place && ((*place)->handle != handle || (*place)->kind != kind)) place = &(*place)->next;
  return place;
}

static bool grow(Objects* objects) {
  Objects old = *objects;
  size_t count = old.bucket_count ? 2 * old.bucket_count : (size_t)FIRST_BUCKETS;
  Object** buckets = (Object**)checked_allocation(calloc(count, sizeof(Object*)));
  if (!buckets) return false;
  objects->buckets = buckets;
  objects->bucket_count = count;
  for (size_t i = 0; i < old.bucket_count; i++) {
    for (Object *object = old.buckets[i], *next; object; object = next) {
      next = object->next;
      object->next = NULL;
      *place_of(objects, object->kind, object->handle) = object;
    }
  }
  free((void*)old.buckets);
  return true;
}

Object* object_find(const Objects* objects, Kind kind, U64 handle) {
  return objects->buckets ? *place_of(objects, kind, handle) : NULL;
}

// A blank entry in place of what the handle had.
Object* object_renew(Objects* objects, Kind kind, U64 handle) {
  object_forget(objects, kind, handle);
  if (!handle || (objects->count >= objects->bucket_count && !grow(objects))) return NULL;
  Object* object = (Object*)checked_allocation(calloc(1, sizeof(Object)));
  if (!object) return NULL;
  object->kind = kind;
  object->handle = handle;
  objects->count++;
  return *place_of(objects, kind, handle) = object;
}

static void remove_at(Objects* objects, Object** place) {
  Object* object = *place;
  *place = object->next;
  objects->count--;
  free(object->work.modules.each);
  free(object);
}

void object_forget(Objects* objects, Kind kind, U64 handle) {
  Object** place = objects->buckets ? place_of(objects, kind, handle) : NULL;
  if (place && *place) remove_at(objects, place);
}

void objects_free(Objects* objects) {
  for (size_t i = 0; i < objects->bucket_count; i++) {
    while (objects->buckets[i]) remove_at(objects, &objects->buckets[i]);
  }
  free((void*)objects->buckets);
}

static bool is_same(const Module* one, const Module* other) {
  return one->sha256[0] == other->sha256[0] && !memcmp(one->sha256, other->sha256, sizeof one->sha256);
}

void modules_add(Modules* modules, const Module* module, U64 count) {
  size_t behind = modules->count;
  while (behind && !is_same(&modules->each[behind - 1], module)) behind--;
  if (behind) {
    count += modules->each[behind - 1].count;
    memmove(&modules->each[behind - 1], &modules->each[behind], (modules->count - behind) * sizeof(Module));
    modules->count--;
  } else if (modules->count == modules->room) {
    size_t room = 2 * modules->room + 1;
    Module* each = (Module*)checked_allocation(realloc(modules->each, room * sizeof(Module)));
    if (!each) return;
    modules->each = each;
    modules->room = room;
  }
  modules->each[modules->count] = *module;
  modules->each[modules->count++].count = count;
}

void modules_add_all(Modules* modules, const Object* holder) {
  for (size_t i = 0; holder && i < holder->work.modules.count; i++) {
    modules_add(modules, &holder->work.modules.each[i], holder->work.modules.each[i].count);
  }
}
