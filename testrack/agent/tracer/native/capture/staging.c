// Host memory for the copies, and the commands that fill it.
#include "capture.h"

enum { CHUNKS_IN_BUDGET = 32 };

struct Chunk {
  U64 buffer, memory;
  char* bytes;
  U32 size, used, blocks;
};

static U64 staged_bytes;  // Of all devices.

// Every device has coherent host memory for buffers. That which is also cached is far quicker to read.
static U32 memory_type(const Capture* capture, U32 allowed) {
  U32 needed = MEMORY_PROPERTY_HOST_VISIBLE_BIT | MEMORY_PROPERTY_HOST_COHERENT_BIT, found = UINT32_MAX;
  for (U32 i = 0; i < capture->memory.memoryTypeCount; i++) {
    U32 flags = capture->memory.memoryTypes[i].propertyFlags;
    if (!(allowed >> i & 1) || (flags & needed) != needed) continue;
    if (flags & MEMORY_PROPERTY_HOST_CACHED_BIT) return i;
    found = LEAST(found, i);
  }
  return found;
}

static void chunk_free(Capture* capture, Chunk* chunk) {
  BELOW(capture, DestroyBuffer)(capture->handle, chunk->buffer, NULL);
  BELOW(capture, FreeMemory)(capture->handle, chunk->memory, NULL);
  staged_bytes -= chunk->size;
  if (capture->chunk == chunk) capture->chunk = NULL;
  free(chunk);
}

static Chunk* chunk_new(Capture* capture, U32 size) {
  Ptr device = capture->handle;
  U32 usage = BUFFER_USAGE_TRANSFER_SRC_BIT | BUFFER_USAGE_TRANSFER_DST_BIT;
  BufferCreateInfo info = {STRUCTURE_TYPE_BUFFER_CREATE_INFO, NULL, 0, size, usage, 0, 0, NULL};
  U64 buffer, memory;
  if (BELOW(capture, CreateBuffer)(device, &info, NULL, &buffer) != SUCCESS) return NULL;
  Chunk* chunk = NEW(Chunk, 0);
  chunk->buffer = buffer;
  staged_bytes += chunk->size = size;
  MemoryRequirements needs;
  BELOW(capture, GetBufferMemoryRequirements)(device, buffer, &needs);
  MemoryAllocateInfo allocation = {STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                   memory_type(capture, needs.memoryTypeBits)};
  if (allocation.memoryTypeIndex != UINT32_MAX &&
      BELOW(capture, AllocateMemory)(device, &allocation, NULL, &memory) == SUCCESS) {
    chunk->memory = memory;
    if (BELOW(capture, BindBufferMemory)(device, buffer, memory, 0) == SUCCESS &&
        BELOW(capture, MapMemory)(device, memory, 0, size, 0, (Ptr)&chunk->bytes) == SUCCESS)
      return chunk;
  }
  chunk_free(capture, chunk);
  return NULL;
}

// It has no chunk if there is no room. Each depth of copies has a budget more, or the first would starve it.
Block block_take(Capture* capture, U32 size, U32 depth) {
  Block block = {NULL, 0, 0, size, NULL};
  U32 usual = plan->budget_bytes / CHUNKS_IN_BUDGET;
  bool is_large = size > usual / 8;  // So that little of a shared chunk is left over.
  Chunk* chunk = capture->chunk;
  if (is_large || !chunk || size > chunk->size - chunk->used) {
    U32 wanted = is_large ? size : usual;
    if (staged_bytes + wanted > (U64)plan->budget_bytes * (depth + 1)) return block;
    chunk = chunk_new(capture, wanted);
    if (!chunk) return block;
    if (!is_large) capture->chunk = chunk;
  }
  block.chunk = chunk;
  block.buffer = chunk->buffer;
  block.offset = chunk->used;
  block.bytes = chunk->bytes + chunk->used;
  chunk->used += size;
  chunk->blocks++;
  return block;
}

void block_release(Capture* capture, const Block* block) {
  if (!block->chunk) return;
  abandon(block);
  if (--block->chunk->blocks) return;
  if (block->chunk == capture->chunk) block->chunk->used = 0;
  else chunk_free(capture, block->chunk);
}

void staging_end(Capture* capture) {
  if (capture->chunk) chunk_free(capture, capture->chunk);
}

enum { ANY_ACCESS = ACCESS_MEMORY_READ_BIT | ACCESS_MEMORY_WRITE_BIT, ALL = PIPELINE_STAGE_ALL_COMMANDS_BIT };

void barrier(const Capture* capture, Ptr commands) {
  MemoryBarrier all = {STRUCTURE_TYPE_MEMORY_BARRIER, NULL, ACCESS_MEMORY_WRITE_BIT,
                       (U32)ANY_ACCESS | ACCESS_HOST_READ_BIT};
  U32 later = (U32)ALL | PIPELINE_STAGE_HOST_BIT;
  BELOW(capture, CmdPipelineBarrier)(commands, ALL, later, 0, 1, &all, 0, NULL, 0, NULL);
}

static void change_layout(const Capture* capture, Ptr commands, const Descriptor* image, U32 from, U32 to) {
  if (from == to) return;
  U64 start = image->resource.offset;
  ImageSubresourceRange range = {IMAGE_ASPECT_COLOR_BIT, (U32)(start >> 32), 1, (U32)start, image->layers};
  ImageMemoryBarrier change = {STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                               NULL,
                               ACCESS_MEMORY_WRITE_BIT,
                               ANY_ACCESS,
                               from,
                               to,
                               UINT32_MAX,
                               UINT32_MAX,
                               image->handle,
                               range};
  BELOW(capture, CmdPipelineBarrier)(commands, ALL, ALL, 0, 0, NULL, 0, NULL, 1, &change);
}

void copy_out(const Capture* capture, Ptr commands, const Descriptor* from, const Block* to, U32 place) {
  const Resource* resource = &from->resource;
  if (!is_image(resource->type)) {
    BufferCopy region = {resource->offset, to->offset + place, resource->kept_bytes};
    BELOW(capture, CmdCopyBuffer)(commands, from->handle, to->buffer, 1, &region);
    return;
  }
  BufferImageCopy region = {
      to->offset + place,
      0,
      0,
      {IMAGE_ASPECT_COLOR_BIT, (U32)(resource->offset >> 32), (U32)resource->offset, from->layers},
      {0, 0, 0},
      {resource->extent[0], resource->extent[1], resource->extent[2] / from->layers}};
  U32 layout =
      from->layout == IMAGE_LAYOUT_GENERAL ? IMAGE_LAYOUT_GENERAL : IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
  change_layout(capture, commands, from, from->layout, layout);
  BELOW(capture, CmdCopyImageToBuffer)(commands, from->handle, layout, to->buffer, 1, &region);
  change_layout(capture, commands, from, layout, from->layout);
}

// For these sites, to the end of their list.
void mark_done(const Capture* capture, Ptr commands, const Site* sites) {
  barrier(capture, commands);
  for (; sites; sites = sites->next) {
    const Block* block = &sites->block;
    if (block->chunk) BELOW(capture, CmdFillBuffer)(commands, block->buffer, block->offset, sizeof(U32), 1);
  }
  barrier(capture, commands);
}
