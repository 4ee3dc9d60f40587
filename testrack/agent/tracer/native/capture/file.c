// Appending to the file. A page that this process has stored before is not stored again.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture.h"

enum { PAGE_SLOTS = 1 << 17, MOST_PIECES = 4 };

typedef struct {
  U32 hash, offset;
} Page;

Plan* plan;
static int file = -1;
static pid_t owner;
static char path[4096];
static bool is_closed;  // After a write that failed, or once the file is too long.
static Page pages[PAGE_SLOTS];

// A forked process needs a position of its own.
static bool reopen(void) {
  if (owner == getpid()) return file >= 0;
  owner = getpid();
  file = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
  return file >= 0;
}

bool file_open(void) {
  const char* named = getenv("TESTRACK_CAPTURE");
  if (plan || !named || strlen(named) >= sizeof path) return plan != NULL;
  memcpy(path, named, strlen(named) + 1);
  Plan head;
  if (!reopen() || pread(file, &head, sizeof head, 0) != sizeof head) return false;
  size_t size = sizeof head + sizeof(Span) * (head.site_spans + head.execution_spans);
  void* mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped != MAP_FAILED) plan = (Plan*)mapped;
  return plan != NULL;
}

static int place_in(const void* number, const void* span) {
  return (*(const U32*)number >= ((const Span*)span)->stop) -
         (*(const U32*)number < ((const Span*)span)->start);
}

static U32 length_at(U32 first_span, U32 count, U32 number) {
  const Span* span =
      (const Span*)bsearch(&number, (Span*)(plan + 1) + first_span, count, sizeof(Span), place_in);
  return span ? span->length_bytes : 0;
}

U32 wanted_length(U32 site) { return length_at(0, plan->site_spans, site); }
bool wants_execution(U32 execution) {
  return length_at(plan->site_spans, plan->execution_spans, execution) != 0;
}

bool has_room(U32 size) {
  return !is_closed && (U64)__atomic_load_n(&plan->page_bytes, __ATOMIC_RELAXED) + size <= plan->budget_bytes;
}

U32 append(Tag tag, const Piece* pieces, int count) {
  if (is_closed || !reopen()) return 0;
  U32 head[2] = {(U32)tag, 0};
  struct iovec parts[MOST_PIECES] = {{head, sizeof head}};
  for (int i = 0; i < count; i++) {
    parts[i + 1].iov_base = (void*)pieces[i].bytes;
    parts[i + 1].iov_len = pieces[i].size;
    head[1] += (U32)pieces[i].size;
  }
  is_closed = writev(file, parts, count + 1) != (ssize_t)(sizeof head + head[1]);
  off_t end = lseek(file, 0, SEEK_CUR);
  is_closed |= end < 0 || (U64)end > (U64)plan->budget_bytes + LISTING_BYTES;
  return is_closed ? 0 : (U32)end - head[1];
}

U64 hash_of(U64 hash, const void* bytes, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(U64)) {
    U64 word = 0;
    if (size - done >= sizeof word) memcpy(&word, (const char*)bytes + done, sizeof word);
    else memcpy(&word, (const char*)bytes + done, size - done);
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 29;
  }
  return hash;
}

static U32 store_page(const char* bytes, size_t size) {
  static char own[PAGE_BYTES], stored[PAGE_BYTES];
  memcpy(own, bytes, size);  // A device's memory can be slow to read.
  U64 hash = hash_of(size, own, size);
  Page* page = &pages[hash % PAGE_SLOTS];
  if (page->offset && page->hash == hash >> 32 && pread(file, stored, size, page->offset) == (ssize_t)size &&
      !memcmp(stored, own, size))
    return page->offset;
  Piece piece = {own, size};
  __atomic_add_fetch(&plan->page_bytes, (U32)size, __ATOMIC_RELAXED);
  page->hash = (U32)(hash >> 32);
  return page->offset = append(TAG_PAGE, &piece, 1);
}

U32 page_count(size_t size) { return (U32)((size + PAGE_BYTES - 1) / PAGE_BYTES); }

bool store_pages(const void* bytes, size_t size, U32* offsets) {
  for (size_t done = 0; done < size; done += PAGE_BYTES) {
    *offsets = store_page((const char*)bytes + done, LEAST(size - done, (size_t)PAGE_BYTES));
    if (!*offsets++) return false;
  }
  return true;
}
