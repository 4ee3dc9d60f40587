// What the tracer's files share. One lock guards all state, and is never held across a call down.
#pragma once

#include "channel.h"
#include "vulkan.h"

// Programs link to the stand-in's hooks by name. The layer's are found only through a `Lookup`.
#ifdef STAND_IN
#define HOOK EXPORTED
#else
#define HOOK
#endif

#define RETURNS_OWN Result
#define RETURNS_USE Result
#define RETURNS_WAIT Result
#define RETURNS_OWN_VOID void
#define RETURNS_USE_VOID void
#define RETURNS_DISPATCH void
#define RETURNS_DRAW void
#define RETURNS_RAYS void
#define RETURNS_COMMAND void
#define RETURNS_PASS void

#define CALL(kind, name, ...) HOOK RETURNS_##kind vk##name(__VA_ARGS__);
#include "calls.h"

enum {
#define CALL(kind, name, ...) CALL_##name,
#include "calls.h"
  CALL_COUNT
};

// What a hook calls down to: the next layer, or the real loader.
#define NEXT(device, name) ((__typeof__(&vk##name))(device)->next[CALL_##name])

// A SPIR-V module, and how many commands used it.
typedef struct {
  U32 sha256[8];
  U64 size;
  U32 id_bound;
  U64 body_hash;  // The first bits of the SHA-256 of what follows its declarations.
  U64 count;
} Module;

// Each module once, in the order of their last use.
typedef struct {
  Module* each;
  size_t count;
  size_t room;
} Modules;

typedef struct {
  bool has_commands;
  U64 dispatches;
  U64 draws;
  Modules modules;
} Work;

// A command buffer binds a shader object for each stage, numbered by the stage's bit, or else a pipeline.
enum { STAGE_SLOTS = 8, GRAPHICS_SLOT = STAGE_SLOTS, COMPUTE_SLOT, RAYS_SLOT, SLOTS };
typedef enum {
  NO_SHADERS = 0,
  COMPUTE_SHADERS = 1 << COMPUTE_SLOT | SHADER_STAGE_COMPUTE_BIT,
  GRAPHICS_SHADERS = 1 << GRAPHICS_SLOT | (2 * SHADER_STAGE_MESH_BIT_EXT - 1 - SHADER_STAGE_COMPUTE_BIT),
  RAY_SHADERS = 1 << RAYS_SLOT,
} Shaders;

typedef enum { MEMORY, SHADER_MODULE, SHADER_OBJECT, PIPELINE, COMMAND_BUFFER } Kind;

// What is known of one handle.
typedef struct Object {
  struct Object* next;
  Kind kind;
  U64 handle;
  U64 size;          // Of memory.
  Work work;         // Of a command buffer. The other kinds have only its modules.
  U64 bound[SLOTS];  // By a command buffer.
} Object;

typedef struct {
  Object** buckets;
  size_t bucket_count;
  size_t count;
} Objects;

// The loader starts every dispatchable object with a pointer that is the same for a whole instance or device.
typedef struct Keyed {
  struct Keyed* next;
  Ptr key;
} Keyed;

typedef struct {
  Keyed keyed;
  Ptr handle;
  Lookup lookup;
  // Once the instance is made, the lookup may lead back to the first layer. So these are found before that.
  Result (*enumerate_devices)(Ptr instance, Ptr count, Ptr found);
  void (*get_properties)(Ptr physical, PhysicalDeviceProperties* properties);
  void (*get_memory)(Ptr physical, Ptr properties);
  void (*destroy)(Ptr instance, Ptr allocator);
  U64 messenger;
} Instance;

typedef struct {
  Keyed keyed;
  Lookup lookup;
  Function next[CALL_COUNT];
  PhysicalDeviceProperties properties;
  Objects objects;
  U64 memory_bytes;
  struct Capture* capture;
} Device;

// objects.c: call these with the lock. Out of memory, they report that the trace is incomplete.
Object* object_find(const Objects* objects, Kind kind, U64 handle);
Object* object_renew(Objects* objects, Kind kind, U64 handle);
void object_forget(Objects* objects, Kind kind, U64 handle);
void objects_free(Objects* objects);
void modules_add(Modules* modules, const Module* module, U64 count);
void modules_add_all(Modules* modules, const Object* holder);

// devices.c
void lock(void);
void unlock(void);
extern Device unknown_device;  // Stands for any device that was not made through the tracer.
Instance* instance_of(Ptr handle);
Device* device_of(Ptr handle);
Device* locked_device_of(Ptr handle);
Result instance_create(Lookup lookup, const InstanceCreateInfo* info, Ptr allocator, Ptr* handle);
void instance_destroy(Ptr handle, Ptr allocator);
Result device_create(Function create, Lookup lookup, Ptr physical, Ptr info, Ptr allocator, Ptr* handle);
Record device_record(const Device* device, char* buffer, size_t room, const char* kind);
Device* used(Device* device);
Result checked(Result result);

// commands.c
enum { MODULE_FIELDS_BYTES = 144 };
void record_module(Record* record, const Module* module);
Device* recorded(Ptr buffer, Shaders shaders);

// hooks.c
typedef struct {
  const char* name;
  size_t length;
  Function function;
} Hook;
extern const Hook HOOKS[CALL_COUNT];
Function hooked(const char* name, Function next);

// layer.c or stand_in.c: what a hook calls down to, given what the device's `Lookup` found.
Function next_function(const Hook* hook, Function found);

// validation.c
Result validated_instance_create(const LayerDeviceLink* link, const InstanceCreateInfo* info, Ptr allocator,
                                 Ptr* handle);
void validation_end(Ptr handle);

// capture/: only a tracer that is built for capturing has it.
#ifdef CAPTURE
void capture_start(Device* device, Ptr physical, Ptr handle);
void capture_end(Device* device);
void harvest(void);
#else
#define capture_start(...)
#define capture_end(...)
#define harvest()
#endif

// sha256.c
void sha256(const void* data, size_t size, U32 digest[8]);
