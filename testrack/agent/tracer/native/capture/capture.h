// Capture lies between the tracer's hooks and what they call. docs/reference/capture.md says how it works.
//
// It has a lock of its own. That is held while it records commands, and never while anything waits.
#pragma once

#ifndef CAPTURE
#define CAPTURE
#endif

#include <stdlib.h>
#include <string.h>

#include "../tracer.h"
#include "file.h"
#include "vulkan.h"

#define BELOW(capture, name) ((__typeof__(&vk##name))(capture)->below[CALL_##name])
#define NEW(type, extra_bytes) ((type*)allocated(sizeof(type) + (extra_bytes)))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
// In a function that has `capture`.
#define REPLACE(name, hook) replace(capture, CALL_##name, (Function)(hook))

enum { MOST_SETS = 32 };

// clang-format off
typedef enum {
  KNOWN_BUFFER, KNOWN_BUFFER_VIEW, KNOWN_IMAGE, KNOWN_IMAGE_VIEW, KNOWN_SET_LAYOUT, KNOWN_PIPELINE_LAYOUT,
  KNOWN_SET, KNOWN_TEMPLATE, KNOWN_MODULE, KNOWN_PIPELINE, KNOWN_SHADER, KNOWN_POOL, KNOWN_COMMANDS,
} Known;
// clang-format on

typedef struct Chunk Chunk;

typedef struct Capture {
  Device* device;
  Ptr handle;
  Function below[CALL_COUNT];
  PhysicalDeviceMemoryProperties memory;
  void* known;    // A search tree.
  void* lasting;  // A list of allocations.
  Chunk* chunk;   // The one that is being filled.
  struct Pool* pools;
} Capture;

// What a descriptor points to, and how to copy it.
typedef struct {
  Resource resource;
  U64 handle;  // Of the buffer or image. 0 where there is none.
  U32 layout;
  U32 layers;
} Descriptor;

typedef struct {
  U32 number, type, count, flags;
  U32 first;  // Among the set's descriptors.
} Binding;

typedef struct {
  U32 count;
  Binding* bindings;  // By number.
} SetLayout;

typedef struct {
  const SetLayout* layout;
  U32 count;
  Descriptor* descriptors;
} Set;

typedef struct {
  U32 size, variable_count;
  U32* code;
  Variable* variables;
  U32 entry;  // Its offset in the file, once it is there.
} Shader;

typedef struct {
  Shader* shader;
  U32 specialization;
} Program;

// Host memory for one site: a word that the device sets when it is done, and then the copies.
typedef struct {
  Chunk* chunk;
  U64 buffer;
  U32 offset, size;
  char* bytes;
} Block;
enum { BLOCK_ALIGNMENT = 64 };

typedef struct Site {
  struct Site* next;
  Dispatch dispatch;
  Block block;
  U32 depth;  // How often the block was copied on.
  char push[PUSH_BYTES];
} Site;  // Its resources follow.

typedef struct {
  U64 handle;
  Set* pushed;
  U32* offsets;
} BoundSet;

typedef struct Commands {
  struct Commands* next;  // In its pool.
  struct Pool* pool;
  Ptr handle;
  bool is_simultaneous;
  Program program;
  BoundSet sets[MOST_SETS];
  char push[PUSH_BYTES];
  U32 push_bytes;
  Site *sites, *last_site;
  struct Commands* sequels;  // Capture's own, each submitted once after this one.
  U64 own_pool;              // Of a sequel.
} Commands;

static inline Resource* resources_of(const Site* site) { return (Resource*)(site + 1); }
static inline U32 aligned(U32 size) { return (size + BLOCK_ALIGNMENT - 1) & ~(U32)(BLOCK_ALIGNMENT - 1); }
static inline U32 copies_of(const Resource* resource) { return resource->access & WRITES ? 2 : 1; }

// state.c. All that follows needs the lock, but for `capture_of` and `enter`, which takes it.
Capture* capture_of(Ptr handle);
Capture* enter(Ptr handle);
void capture_lock(void);
void leave(void);
void replace(Capture* capture, int call, Function hook);
void* allocated(size_t size);
void* lasting(Capture* capture, size_t size);  // As long as the device.
void* remember(Capture* capture, Known kind, U64 handle, size_t size);
void* recall(Capture* capture, Known kind, U64 handle);
void forget(Capture* capture, Known kind, U64 handle);

// resources.c
void hook_resources(Capture* capture);
Descriptor buffer_range(Capture* capture, U32 type, U64 buffer, U64 offset, U64 range);
Descriptor described(Capture* capture, U32 type, const void* info);
bool is_image(U32 type);
bool is_alive(Capture* capture, const Descriptor* descriptor);

// layouts.c
void hook_layouts(Capture* capture);
const Binding* binding_of(const SetLayout* layout, U32 number);
const SetLayout* set_layout_of(Capture* capture, U64 pipeline_layout, U32 set);
Set* new_set(const SetLayout* layout);

// updates.c
void hook_updates(Capture* capture);
void write_set(Capture* capture, Set* set, const WriteDescriptorSet* write);
void write_by_template(Capture* capture, Set* set, U64 update, const void* data);
bool is_for_compute(Capture* capture, U64 update);

// binding.c
void hook_binding(Capture* capture);
void unbind(Commands* commands);
U32 bound_descriptors(Capture* capture, const Commands* commands, const Variable* variable,
                      Descriptor* found);

// reflection.c, programs.c
U32 find_variables(const U32* code, U32 words, Variable** found);
void hook_programs(Capture* capture);
U32 module_entry(Shader* shader);

// staging.c
Block block_take(Capture* capture, U32 size, U32 depth);
void block_release(Capture* capture, const Block* block);
void staging_end(Capture* capture);
void barrier(const Capture* capture, Ptr commands);
void copy_out(const Capture* capture, Ptr commands, const Descriptor* from, const Block* to, U32 place);
void mark_done(const Capture* capture, Ptr commands, const Site* sites);

// dispatches.c
void hook_dispatches(Capture* capture);

// buffers.c
void hook_buffers(Capture* capture);
Commands* commands_of(Capture* capture, Ptr handle);
Site* site_copy(const Site* site);
void add_site(Commands* commands, Site* site);
Commands* sequel_of(Capture* capture, Commands* commands, U32 first_execution);
void buffers_end(Capture* capture);

// submissions.c, harvest.c
void hook_submissions(Capture* capture);
void await_site(const Site* site);
void abandon(const Block* block);
void harvest_locked(void);
