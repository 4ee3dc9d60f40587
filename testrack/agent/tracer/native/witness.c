// The witness is preloaded into every process, and reports each Vulkan driver that is loaded there.
// If the layer does not speak up after that, the program went round it.
//
// It leaves dlopen alone, whose search depends on its caller. Instead it defines __gmon_start__, the
// profiler's hook, which the start-up code of every library calls if anything defines it.
#include <link.h>

#include "channel.h"

#define DRIVER_SYMBOL "vk_icdGetInstanceProcAddr"

typedef struct {
  const char* names;
  const ElfW(Sym) * symbols;
  const uint32_t* hash;
  const uint32_t* gnu_hash;
} Exports;

typedef struct {
  unsigned long long loads;  // Since the process started.
  unsigned long long count;  // Of those that are loaded now.
} Libraries;

static bool is_called;
static bool is_started;
static unsigned long long inspected_loads;

static Exports exports_of(const struct dl_phdr_info* library) {
  Exports exports = {NULL, NULL, NULL, NULL};
  for (int i = 0; i < library->dlpi_phnum; i++) {
    if (library->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const ElfW(Dyn)* entry = (const ElfW(Dyn)*)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
      ElfW(Addr) address = entry->d_un.d_ptr;
      if (address < library->dlpi_addr) address += library->dlpi_addr;  // A read-only table is not relocated.
      if (entry->d_tag == DT_STRTAB) exports.names = (const char*)address;
      if (entry->d_tag == DT_SYMTAB) exports.symbols = (const ElfW(Sym)*)address;
      if (entry->d_tag == DT_HASH) exports.hash = (const uint32_t*)address;
      if (entry->d_tag == DT_GNU_HASH) exports.gnu_hash = (const uint32_t*)address;
    }
  }
  return exports;
}

static bool is_driver_symbol(const Exports* exports, uint32_t index) {
  return after(exports->names + exports->symbols[index].st_name, DRIVER_SYMBOL) != NULL;
}

static bool is_driver(const Exports* exports) {
  if (!exports->gnu_hash) {
    for (uint32_t index = 0; exports->hash && index < exports->hash[1]; index++) {
      if (is_driver_symbol(exports, index)) return true;
    }
    return false;
  }
  uint32_t hash = 5381;
  for (const char* letter = DRIVER_SYMBOL; *letter; letter++) hash = hash * 33 + (uint32_t)*letter;
  uint32_t bucket_count = exports->gnu_hash[0], first_index = exports->gnu_hash[1];
  const uint32_t* buckets = exports->gnu_hash + 4 + exports->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4);
  for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
    if (is_driver_symbol(exports, index)) return true;
    if (buckets[bucket_count + index - first_index] & 1) break;
  }
  return false;
}

static int count(struct dl_phdr_info* library, size_t size, void* libraries) {
  (void)size;
  ((Libraries*)libraries)->loads = library->dlpi_adds;
  ((Libraries*)libraries)->count++;
  return 0;
}

// The newest libraries are the last.
static int inspect(struct dl_phdr_info* library, size_t size, void* data) {
  (void)size;
  Libraries* libraries = (Libraries*)data;
  if (libraries->count-- > libraries->loads - inspected_loads) return 0;
  Exports exports = exports_of(library);
  if (is_driver(&exports)) report("driver", library->dlpi_name);
  return 0;
}

// The dynamic linker holds its lock meanwhile.
EXPORTED void __gmon_start__(void) {
  is_called = true;
  if (!is_started) return;
  Libraries libraries = {0, 0};
  dl_iterate_phdr(count, &libraries);
  if (libraries.loads > inspected_loads) dl_iterate_phdr(inspect, &libraries);
  inspected_loads = libraries.loads;
}

// This library's own start-up code has run by now. If that did not call, no other will.
__attribute__((constructor)) static void start(void) {
  channel_open();
  if (!is_called) return;
  report("witness", NULL);
  is_started = true;
  __gmon_start__();
}
