// Around each dispatch that is wanted: copies of what it reads and writes, and then of what it wrote.
#include "capture.h"

typedef struct {
  Capture* capture;
  Ptr handle;
  Site* site;
  Descriptor* descriptors;
} Opened;

static bool can_be_written(U32 type) {
  return type == DESCRIPTOR_TYPE_STORAGE_IMAGE || type == DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER ||
         type == DESCRIPTOR_TYPE_STORAGE_BUFFER || type == DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC ||
         type == DESCRIPTOR_TYPE_MUTABLE_EXT;
}

// Of all the variables that share this one's binding. 0 unless it is the first of them.
static U32 access_of(const Shader* shader, U32 index) {
  const Variable* variables = shader->variables;
  U32 access = 0;
  for (U32 i = 0; i < shader->variable_count; i++) {
    if (variables[i].set != variables[index].set || variables[i].binding != variables[index].binding)
      continue;
    if (i < index) return 0;
    access |= variables[i].access;
  }
  return access;
}

// Without `found`, it only counts.
static U32 gather(Capture* capture, const Commands* commands, const Shader* shader, Descriptor* found) {
  U32 count = 0;
  for (U32 i = 0; shader && i < shader->variable_count; i++) {
    U32 access = access_of(shader, i), first = count;
    if (access)
      count += bound_descriptors(capture, commands, &shader->variables[i], found ? found + count : NULL);
    for (U32 k = first; found && k < count; k++) {
      Resource* resource = &found[k].resource;
      resource->set = shader->variables[i].set;
      resource->binding = shader->variables[i].binding;
      resource->access = can_be_written(resource->type) ? access : (U32)READS;
    }
  }
  return count;
}

// Places the outputs or the inputs from `start` on, cut short as far as it takes to stay below `end`.
static U32 place_all(Descriptor* descriptors, U32 count, U32 writes, U32 limit, U32 start, U32 end) {
  for (;; limit /= 2) {
    U64 place = start;
    for (U32 i = 0; i < count; i++) {
      Resource* resource = &descriptors[i].resource;
      if (resource->gap || (resource->access & WRITES) != writes) continue;
      U32 most = is_image(resource->type) ? 0 : limit / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
      resource->kept_bytes = resource->size <= limit ? (U32)resource->size : most;
      resource->place = (U32)place;
      place += (U64)copies_of(resource) * aligned(resource->kept_bytes);
    }
    if (place <= end || !limit) return (U32)place;
  }
}

static void copy_all(const Opened* opened, bool is_after) {
  barrier(opened->capture, opened->handle);
  for (U32 i = 0; i < opened->site->dispatch.resource_count; i++) {
    const Resource* resource = &opened->descriptors[i].resource;
    if (!resource->kept_bytes || (is_after && !(resource->access & WRITES))) continue;
    U32 place = resource->place + (is_after ? aligned(resource->kept_bytes) : 0);
    copy_out(opened->capture, opened->handle, &opened->descriptors[i], &opened->site->block, place);
  }
}

// Without `groups`, it is a command that is only counted.
static Opened open_site(Ptr handle, const U32* groups, U64 indirect, U64 offset) {
  Capture* capture = enter(handle);
  Commands* commands = commands_of(capture, handle);
  Shader* shader = groups ? commands->program.shader : NULL;
  U32 count = gather(capture, commands, shader, NULL) + (indirect != 0);
  Descriptor* descriptors = (Descriptor*)allocated(count * sizeof(Descriptor));
  gather(capture, commands, shader, descriptors);
  if (indirect) {
    descriptors[count - 1] = buffer_range(capture, TYPE_INDIRECT, indirect, offset, 3 * sizeof(U32));
    descriptors[count - 1].resource.access = READS;
  }
  Site* site = NEW(Site, count * sizeof(Resource));
  Dispatch* dispatch = &site->dispatch;
  dispatch->site = __atomic_fetch_add(&plan->sites, 1, __ATOMIC_RELAXED);
  dispatch->module = module_entry(shader);
  dispatch->specialization = commands->program.specialization;
  if (groups) memcpy(dispatch->groups, groups, sizeof dispatch->groups);
  dispatch->resource_count = count;
  dispatch->push_bytes = LEAST(commands->push_bytes, (U32)PUSH_BYTES);
  memcpy(site->push, commands->push, PUSH_BYTES);
  U32 length = wanted_length(dispatch->site);
  // The rest of the budget is for the modules, and for a chunk that is partly used.
  U32 size = place_all(descriptors, count, WRITES, length, BLOCK_ALIGNMENT, plan->budget_bytes / 8 * 5);
  if (plan->wants_inputs)
    size = place_all(descriptors, count, 0, plan->range_bytes, size, plan->budget_bytes / 8 * 7);
  for (U32 i = 0; i < count; i++) resources_of(site)[i] = descriptors[i].resource;
  if (shader && length && has_room(size)) site->block = block_take(capture, size, 0);
  add_site(commands, site);
  Opened opened = {capture, handle, site, descriptors};
  if (site->block.chunk) {
    copy_all(&opened, false);
    barrier(capture, handle);
  }
  leave();
  return opened;
}

static void close_site(const Opened* opened) {
  if (opened->site->block.chunk) {
    copy_all(opened, true);
    mark_done(opened->capture, opened->handle, opened->site);
  }
  free(opened->descriptors);
}

#define AROUND(name, groups, indirect, offset, ...)            \
  Opened opened = open_site(handle, groups, indirect, offset); \
  BELOW(opened.capture, name)(handle, __VA_ARGS__);            \
  close_site(&opened)

static void dispatch(Ptr handle, U32 x, U32 y, U32 z) {
  U32 groups[] = {x, y, z};
  AROUND(CmdDispatch, groups, 0, 0, x, y, z);
}

static void dispatch_base(Ptr handle, U32 a, U32 b, U32 c, U32 x, U32 y, U32 z) {
  U32 groups[] = {x, y, z};
  AROUND(CmdDispatchBase, groups, 0, 0, a, b, c, x, y, z);
}

static void dispatch_base_khr(Ptr handle, U32 a, U32 b, U32 c, U32 x, U32 y, U32 z) {
  U32 groups[] = {x, y, z};
  AROUND(CmdDispatchBaseKHR, groups, 0, 0, a, b, c, x, y, z);
}

static void dispatch_indirect(Ptr handle, U64 buffer, U64 offset) {
  U32 groups[] = {0, 0, 0};
  AROUND(CmdDispatchIndirect, groups, buffer, offset, buffer, offset);
}

static void by_address(Ptr handle, Ptr info) { AROUND(CmdDispatchIndirect2KHR, NULL, 0, 0, info); }
static void by_tile(Ptr handle, Ptr info) { AROUND(CmdDispatchTileQCOM, NULL, 0, 0, info); }
static void rays_by_address(Ptr handle, U64 address) {
  AROUND(CmdTraceRaysIndirect2KHR, NULL, 0, 0, address);
}

static void rays_indirect(Ptr handle, Ptr a, Ptr b, Ptr c, Ptr d, U64 address) {
  AROUND(CmdTraceRaysIndirectKHR, NULL, 0, 0, a, b, c, d, address);
}

static void rays(Ptr handle, Ptr a, Ptr b, Ptr c, Ptr d, U32 x, U32 y, U32 z) {
  AROUND(CmdTraceRaysKHR, NULL, 0, 0, a, b, c, d, x, y, z);
}

void hook_dispatches(Capture* capture) {
  REPLACE(CmdDispatch, dispatch);
  REPLACE(CmdDispatchBase, dispatch_base);
  REPLACE(CmdDispatchBaseKHR, dispatch_base_khr);
  REPLACE(CmdDispatchIndirect, dispatch_indirect);
  REPLACE(CmdDispatchIndirect2KHR, by_address);
  REPLACE(CmdDispatchTileQCOM, by_tile);
  REPLACE(CmdTraceRaysIndirect2KHR, rays_by_address);
  REPLACE(CmdTraceRaysIndirectKHR, rays_indirect);
  REPLACE(CmdTraceRaysKHR, rays);
}
