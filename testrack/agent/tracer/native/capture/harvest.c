// Moving finished blocks into the file. Nothing here waits for the device, so no program can deadlock on it.
//
// Blocks are looked at after each call by which a program can learn that work is done, and before they are
// used again. A thread looks meanwhile, for the sake of a program that hangs or crashes in mid-submission.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "capture.h"

enum { REST_US = 2000 };

static Site* awaited;  // Copies, in the order of their submission.
static Site** end = &awaited;
static bool has_thread;

static U32* done_word(const Block* block) { return (U32*)block->bytes; }

static void store(const Site* site) {
  const Resource* resources = resources_of(site);
  U32 count = 0;
  for (U32 i = 0; i < site->dispatch.resource_count; i++) {
    count += copies_of(&resources[i]) * page_count(resources[i].kept_bytes);
  }
  U32 *pages = (U32*)allocated(count * sizeof(U32)), *next = pages;
  bool is_stored = has_room(site->block.size);
  for (U32 i = 0; is_stored && i < site->dispatch.resource_count; i++) {
    U32 size = resources[i].kept_bytes;
    for (size_t copy = 0; copy < copies_of(&resources[i]); copy++, next += page_count(size)) {
      is_stored &= store_pages(site->block.bytes + resources[i].place + copy * aligned(size), size, next);
    }
  }
  Piece pieces[] = {{&site->dispatch.execution, sizeof(U32)}, {pages, count * sizeof(U32)}};
  append(is_stored ? TAG_CONTENT : TAG_NO_ROOM, pieces, is_stored ? 2 : 1);
  free(pages);
}

// Takes the finished sites off the list; or, with a block, those that have it.
static void sweep(const Block* block) {
  for (end = &awaited; *end;) {
    Site* site = *end;
    if (block ? site->block.bytes == block->bytes
              : __atomic_load_n(done_word(&site->block), __ATOMIC_ACQUIRE)) {
      if (!block) store(site);
      *end = site->next;
      free(site);
    } else {
      end = &site->next;
    }
  }
}

void harvest_locked(void) { sweep(NULL); }
void abandon(const Block* block) { sweep(block); }

void harvest(void) {
  capture_lock();
  harvest_locked();
  leave();
}

static void* watch(void* unused) {
  for (bool goes_on = true; goes_on;) {
    usleep(REST_US);
    capture_lock();
    harvest_locked();
    goes_on = has_thread = awaited != NULL;
    leave();
  }
  return unused;
}

static void forget_all(void) {
  for (Site* site; (site = awaited); free(site)) awaited = site->next;
  end = &awaited;
}

static void after_fork(void) {
  forget_all();
  has_thread = false;
}

// Before the driver's own handlers take its memory away.
static void at_exit(void) {
  capture_lock();
  harvest_locked();
  forget_all();
  leave();
}

static void start_thread(void) {
  static bool has_handlers;
  if (!has_handlers) has_handlers = !atexit(at_exit) && !pthread_atfork(NULL, NULL, after_fork);
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);  // The program's signals are not for this thread.
  pthread_t thread;
  has_thread = !pthread_create(&thread, NULL, watch, NULL);
  if (has_thread) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void await_site(const Site* site) {
  __atomic_store_n(done_word(&site->block), 0, __ATOMIC_RELEASE);
  *end = site_copy(site);
  end = &(*end)->next;
  if (!has_thread) start_thread();
}
