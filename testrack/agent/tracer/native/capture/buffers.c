// Command buffers, with their sites. One that can run again before its blocks are read has them copied on:
// a secondary one by its primary, and one for simultaneous use by a sequel.
#include "capture.h"

typedef struct Pool {
  struct Pool* next;
  U32 family;
  Commands* buffers;
} Pool;

Commands* commands_of(Capture* capture, Ptr handle) {
  return (Commands*)recall(capture, KNOWN_COMMANDS, (uintptr_t)handle);
}

Site* site_copy(const Site* site) {
  size_t size = sizeof(Site) + site->dispatch.resource_count * sizeof(Resource);
  Site* copy = (Site*)memcpy(allocated(size), site, size);
  copy->next = NULL;
  return copy;
}

void add_site(Commands* commands, Site* site) {
  *(commands->sites ? &commands->last_site->next : &commands->sites) = site;
  commands->last_site = site;
}

static void release_sites(Capture* capture, Commands* commands) {
  for (Site* site; (site = commands->sites); free(site)) {
    commands->sites = site->next;
    block_release(capture, &site->block);
  }
}

// The program knows that the device is done with it.
static void reset(Capture* capture, Commands* commands) {
  if (commands->sites) harvest_locked();
  for (Commands* sequel; (sequel = commands->sequels); free(sequel)) {
    commands->sequels = sequel->next;
    BELOW(capture, DestroyCommandPool)(capture->handle, sequel->own_pool, NULL);
    release_sites(capture, sequel);
  }
  release_sites(capture, commands);
  unbind(commands);
  memset(commands->push, 0, PUSH_BYTES);
  commands->push_bytes = 0;
  commands->program.shader = NULL;
}

// `execution` is that of the first site, if it is known.
static void copy_on(Capture* capture, const Commands* from, Commands* to, const U32* execution) {
  const Site* first = NULL;
  U32 index = 0;
  for (const Site* site = from->sites; site; site = site->next, index++) {
    Site* copy = site_copy(site);
    memset(&copy->block, 0, sizeof copy->block);
    if (site->block.chunk && (!execution || wants_execution(*execution + index)))
      copy->block = block_take(capture, site->block.size, ++copy->depth);
    add_site(to, copy);
    if (!copy->block.chunk) continue;
    if (!first) barrier(capture, to->handle);
    first = first ? first : copy;
    BufferCopy region = {site->block.offset + BLOCK_ALIGNMENT, copy->block.offset + BLOCK_ALIGNMENT,
                         site->block.size - BLOCK_ALIGNMENT};
    if (region.size)
      BELOW(capture, CmdCopyBuffer)(to->handle, site->block.buffer, copy->block.buffer, 1, &region);
  }
  if (first) mark_done(capture, to->handle, first);
}

Commands* sequel_of(Capture* capture, Commands* commands, U32 first_execution) {
  CommandPoolCreateInfo pool = {STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL, 0, commands->pool->family};
  CommandBufferAllocateInfo one = {STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, 0, 0, 1};
  CommandBufferBeginInfo begin = {STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL, 0, NULL};
  if (BELOW(capture, CreateCommandPool)(capture->handle, &pool, NULL, &one.commandPool) != SUCCESS)
    return NULL;
  Commands* sequel = NEW(Commands, 0);
  sequel->own_pool = one.commandPool;
  sequel->next = commands->sequels;
  commands->sequels = sequel;
  if (BELOW(capture, AllocateCommandBuffers)(capture->handle, &one, (Ptr)&sequel->handle) != SUCCESS)
    return NULL;
  *(Ptr*)sequel->handle = *(Ptr*)commands->handle;  // As the loader would, for the layers below.
  if (BELOW(capture, BeginCommandBuffer)(sequel->handle, &begin) != SUCCESS) return NULL;
  copy_on(capture, commands, sequel, &first_execution);
  return BELOW(capture, EndCommandBuffer)(sequel->handle) == SUCCESS ? sequel : NULL;
}

static void execute_commands(Ptr handle, U32 count, const Ptr* secondaries) {
  Capture* capture = enter(handle);
  for (U32 i = 0, first = 0; i < count; i++) {
    const Commands* secondary = commands_of(capture, secondaries[i]);
    if (!secondary->sites && i + 1 < count) continue;
    BELOW(capture, CmdExecuteCommands)(handle, i + 1 - first, &secondaries[first]);
    first = i + 1;
    if (secondaries[i] != handle) copy_on(capture, secondary, commands_of(capture, handle), NULL);
  }
  leave();
}

static Pool* pool_of(Capture* capture, U64 handle) {
  Pool** known = (Pool**)recall(capture, KNOWN_POOL, handle);
  return known ? *known : NULL;
}

static Result create_pool(Ptr device, const CommandPoolCreateInfo* info, Ptr allocator, U64* made) {
  Result result = BELOW(capture_of(device), CreateCommandPool)(device, (Ptr)info, allocator, made);
  if (result != SUCCESS) return result;
  Capture* capture = enter(device);
  Pool* pool = (Pool*)lasting(capture, sizeof(Pool));
  pool->family = info->queueFamilyIndex;
  pool->next = capture->pools;
  capture->pools = *(Pool**)remember(capture, KNOWN_POOL, *made, sizeof(Pool*)) = pool;
  leave();
  return result;
}

static Result allocate_buffers(Ptr device, const CommandBufferAllocateInfo* info, Ptr* made) {
  Result result = BELOW(capture_of(device), AllocateCommandBuffers)(device, (Ptr)info, (Ptr)made);
  Capture* capture = enter(device);
  for (U32 i = 0; result == SUCCESS && i < info->commandBufferCount; i++) {
    Commands* commands = (Commands*)remember(capture, KNOWN_COMMANDS, (uintptr_t)made[i], sizeof(Commands));
    commands->handle = made[i];
    commands->pool = pool_of(capture, info->commandPool);
    commands->next = commands->pool->buffers;
    commands->pool->buffers = commands;
  }
  leave();
  return result;
}

static void drop(Capture* capture, Commands* commands) {
  if (!commands) return;
  reset(capture, commands);
  Commands** link = &commands->pool->buffers;
  while (*link != commands) link = &(*link)->next;
  *link = commands->next;
  forget(capture, KNOWN_COMMANDS, (uintptr_t)commands->handle);
}

static void free_buffers(Ptr device, U64 pool, U32 count, Ptr* handles) {
  Capture* capture = enter(device);
  for (U32 i = 0; i < count; i++) drop(capture, commands_of(capture, handles[i]));
  leave();
  BELOW(capture, FreeCommandBuffers)(device, pool, count, (Ptr)handles);
}

static void destroy_pool(Ptr device, U64 handle, Ptr allocator) {
  Capture* capture = enter(device);
  for (Pool* pool = pool_of(capture, handle); pool && pool->buffers;) drop(capture, pool->buffers);
  leave();
  BELOW(capture, DestroyCommandPool)(device, handle, allocator);
}

static Result reset_pool(Ptr device, U64 handle, U32 flags) {
  Capture* capture = enter(device);
  for (Commands* each = pool_of(capture, handle)->buffers; each; each = each->next) reset(capture, each);
  leave();
  return BELOW(capture, ResetCommandPool)(device, handle, flags);
}

static Capture* restart(Ptr handle, U32 usage) {
  Capture* capture = enter(handle);
  Commands* commands = commands_of(capture, handle);
  reset(capture, commands);
  commands->is_simultaneous = usage & COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  leave();
  return capture;
}

static Result reset_buffer(Ptr handle, U32 flags) {
  return BELOW(restart(handle, 0), ResetCommandBuffer)(handle, flags);
}

static Result begin_buffer(Ptr handle, CommandBufferBeginInfo* info) {
  return BELOW(restart(handle, info->flags), BeginCommandBuffer)(handle, info);
}

void buffers_end(Capture* capture) {
  for (Pool* pool = capture->pools; pool; pool = pool->next) {
    while (pool->buffers) drop(capture, pool->buffers);
  }
}

void hook_buffers(Capture* capture) {
  REPLACE(CreateCommandPool, create_pool);
  REPLACE(ResetCommandPool, reset_pool);
  REPLACE(DestroyCommandPool, destroy_pool);
  REPLACE(AllocateCommandBuffers, allocate_buffers);
  REPLACE(FreeCommandBuffers, free_buffers);
  REPLACE(BeginCommandBuffer, begin_buffer);
  REPLACE(ResetCommandBuffer, reset_buffer);
  REPLACE(CmdExecuteCommands, execute_commands);
}
