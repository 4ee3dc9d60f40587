// The file that the agent puts on the device, that all of a test's processes append to, and that
// testrack/agent/capture/recording.py reads. TESTRACK_CAPTURE is its path.
//
// A site is a dispatch as it is recorded, and an execution is one submission of it. Both count from 0.
#pragma once

#include <stdbool.h>

#include "../vulkan.h"

enum { PAGE_BYTES = 16 << 10, PUSH_BYTES = 256, LISTING_BYTES = 64 << 20 };

typedef struct {
  U32 start, stop;
  U32 length_bytes;  // The most that is kept of one output.
} Span;

// The file starts with this. Then come the spans of the wanted sites and of the wanted executions, in order.
typedef struct {
  U32 sites;  // The first three are counters.
  U32 executions;
  U32 page_bytes;
  U32 budget_bytes;
  U32 range_bytes;  // The most that is kept of one input.
  U32 wants_inputs;
  U32 site_spans;
  U32 execution_spans;
} Plan;

// The rest is entries: a tag, a size, and so many bytes. Content is given as the offsets of its pages.
typedef enum {
  TAG_PAGE = 1,
  TAG_MODULE,    // The code's size, the count of variables, each `Variable`, and the code's pages.
  TAG_DISPATCH,  // A `Dispatch`, each `Resource`, and the push constants.
  TAG_CONTENT,   // The execution, and the pages of each resource before it and, if it is written, after it.
  TAG_NO_ROOM,   // The execution.
} Tag;

enum { READS = 1, WRITES = 2 };

typedef struct {
  U32 id, set, binding, access;
} Variable;

typedef enum { NO_GAP, GAP_UNBOUND, GAP_TYPE, GAP_LATE, GAP_FORMAT, GAP_UNCOPYABLE } Gap;
enum { TYPE_INDIRECT = 100 };  // Beside the types of descriptors.

typedef struct {
  U64 identity;  // Of the buffer or image.
  U64 offset;    // For an image, its level and first layer.
  U64 size;
  U32 set, binding, element, type, access, format;
  U32 extent[3];
  U32 gap;
  U32 kept_bytes;
  U32 place;  // Within the site's block.
} Resource;

typedef struct {
  U32 execution, site;
  U32 module;  // The offset of its entry, or 0.
  U32 specialization;
  U32 groups[3];
  U32 is_staged;
  U32 resource_count, push_bytes;
} Dispatch;

typedef struct {
  const void* bytes;
  size_t size;
} Piece;

// file.c: call these with the lock.
extern Plan* plan;
bool file_open(void);
U32 wanted_length(U32 site);  // 0 unless it is wanted.
bool wants_execution(U32 execution);
bool has_room(U32 size);
U32 append(Tag tag, const Piece* pieces, int count);  // The offset of the first piece, or 0.
U32 page_count(size_t size);
bool store_pages(const void* bytes, size_t size, U32* offsets);
U64 hash_of(U64 hash, const void* bytes, size_t size);
