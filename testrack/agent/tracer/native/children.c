// The witness's look at each program that a process starts: it reports those that it cannot follow.
//
// This can run between vfork and exec, and on the one page of stack that a death test gets.
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel.h"

#define PRELOAD "LD_PRELOAD="

enum { NAME_BYTES = 256, MOST_INTERPRETERS = 4 };

typedef char* const* Words;
typedef enum { ABSENT, NATIVE, FOREIGN } Program;

static __typeof__(&execve) next_execve;
static __typeof__(&execvpe) next_execvpe;
static __typeof__(&posix_spawn) next_posix_spawn;
static __typeof__(&posix_spawnp) next_posix_spawnp;
static __typeof__(&system) next_system;
static __typeof__(&popen) next_popen;
static const char* own_path;
static char own_linker[NAME_BYTES];

static bool read_at(long file, void* buffer, size_t size, size_t offset) {
  return syscall(SYS_lseek, file, offset, SEEK_SET) >= 0 && syscall(SYS_read, file, buffer, size) > 0;
}

// Sets `name` to a script's interpreter, and says so; or to a binary's dynamic linker, which can be none.
static bool read_interpreter(const char* path, char name[NAME_BYTES]) {
  long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  ElfW(Ehdr) header;
  ElfW(Phdr) segment;
  for (int i = 0; i < NAME_BYTES; i++) name[i] = '\0';
  if (file < 0) return false;
  bool is_script = !(read_at(file, name, NAME_BYTES - 1, 0) && after(name, ELFMAG));
  if (is_script) {
    const char* from = after(name, "#!") ? name + 2 : "/bin/sh";
    while (*from == ' ' || *from == '\t') from++;
    while ((unsigned char)*from > ' ') *name++ = *from++;
  }
  *name = '\0';
  if (!is_script && read_at(file, &header, sizeof header, 0) && header.e_phentsize == sizeof segment) {
    for (size_t i = 0; i < header.e_phnum && !*name; i++) {
      if (!read_at(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment)) break;
      if (segment.p_type == PT_INTERP) read_at(file, name, NAME_BYTES - 1, segment.p_offset);
    }
  }
  syscall(SYS_close, file);
  return is_script;
}

// Another library's constructor can start a program before this one's has run.
__attribute__((constructor)) static void start(void) {
  if (own_path) return;
#define FIND(name) next_##name = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name)
  FIND(execve), FIND(execvpe), FIND(posix_spawn), FIND(posix_spawnp), FIND(system), FIND(popen);
  Dl_info library;
  own_path = dladdr(own_linker, &library) ? library.dli_fname : "?";
}

static bool may(int access, const char* path) { return !syscall(SYS_faccessat, AT_FDCWD, path, access); }

// With another dynamic linker or none, a program is static, or for another architecture or C library.
static Program program_at(const char* path) {
  char name[NAME_BYTES];
  if (!may(X_OK, path)) return ABSENT;
  if (!*own_linker) read_interpreter("/proc/self/exe", own_linker);
  for (int i = 0; i < MOST_INTERPRETERS && read_interpreter(path, name); i++) path = name;
  return *name && after(name, own_linker) ? NATIVE : FOREIGN;
}

static Program program_on_path(const char* file) {
  for (const char* letter = file; *letter; letter++) {
    if (*letter == '/') return program_at(file);
  }
  const char* folders = variable(environ, "PATH=");
  for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
    char path[2 * NAME_BYTES];
    size_t size = 0;
    for (; *folders && *folders != ':'; folders++) path[size < NAME_BYTES ? size++ : 0] = *folders;
    if (size) path[size++] = '/';
    for (const char* letter = file; *letter && size < sizeof path - 1; letter++) path[size++] = *letter;
    path[size] = '\0';
    Program program = program_at(path);
    if (program != ABSENT || !*folders) return program;
  }
}

// Where the environment's LD_PRELOAD names the witness.
static const char* witness_in(Words environment) {
  const char* list = variable(environment, PRELOAD);
  while (list && *list && !after(list, own_path)) list++;
  return list && *list ? list : NULL;
}

// Says whether the witness must be kept out: a dynamic linker prints a complaint if it cannot load it.
static bool look_at(const char* file, bool on_path, Words environment) {
  int error = errno;
  start();
  Program program = on_path ? program_on_path(file) : program_at(file);
  bool is_foreign = program == FOREIGN || !may(R_OK, own_path);
  if (program != ABSENT && is_foreign) report("foreign", file);
  else if (program != ABSENT && !(witness_in(environment) && channel_is_named_by(environment)))
    report("escaped", file);
  errno = error;
  return is_foreign && witness_in(environment);
}

static Words without_witness(Words environment, char** copy, size_t count, char* text) {
  const char* list = variable(environment, PRELOAD);
  const char* witness = witness_in(environment);
  for (size_t i = 0; i < count; i++) {
    copy[i] = environment[i];
    if (after(environment[i], PRELOAD) != list) continue;
    copy[i] = text;
    for (const char* letter = environment[i]; letter < witness;) *text++ = *letter++;
    for (const char* letter = after(witness, own_path); *letter;) *text++ = *letter++;
    *text = '\0';
  }
  copy[count] = NULL;
  return copy;
}

// A macro, since the copy must lie on the caller's stack.
#define FOLLOW(file, on_path, environment)                                               \
  if (look_at(file, on_path, environment)) {                                             \
    size_t count = 0, size = sizeof PRELOAD;                                             \
    while ((environment)[count]) count++;                                                \
    for (const char* letter = variable(environment, PRELOAD); *letter; letter++) size++; \
    char** copy = (char**)alloca((count + 1) * sizeof(char*));                           \
    char* text = (char*)alloca(size);                                                    \
    (environment) = without_witness(environment, copy, count, text);                     \
  }

EXPORTED int execve(const char* path, Words arguments, Words environment) {
  FOLLOW(path, false, environment);
  return next_execve(path, arguments, environment);
}

EXPORTED int execvpe(const char* file, Words arguments, Words environment) {
  FOLLOW(file, true, environment);
  return next_execvpe(file, arguments, environment);
}

EXPORTED int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                         const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  FOLLOW(path, false, environment);
  return next_posix_spawn(pid, path, actions, attributes, arguments, environment);
}

EXPORTED int posix_spawnp(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,
                          const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  FOLLOW(file, true, environment);
  return next_posix_spawnp(pid, file, actions, attributes, arguments, environment);
}

EXPORTED int system(const char* command) {
  look_at("/bin/sh", false, environ);
  return next_system(command);
}

EXPORTED FILE* popen(const char* command, const char* mode) {
  look_at("/bin/sh", false, environ);
  return next_popen(command, mode);
}

EXPORTED int execv(const char* path, Words arguments) { return execve(path, arguments, environ); }
EXPORTED int execvp(const char* file, Words arguments) { return execvpe(file, arguments, environ); }

// The arguments end with a null, which an environment can follow.
#define EXEC_LIST(name, exec, environment)                                  \
  EXPORTED int name(const char* file, const char* first, ...) {             \
    va_list list;                                                           \
    size_t count = 1;                                                       \
    va_start(list, first);                                                  \
    while (va_arg(list, char*)) count++;                                    \
    va_end(list);                                                           \
    char** arguments = (char**)alloca((count + 1) * sizeof(char*));         \
    arguments[0] = (char*)first;                                            \
    va_start(list, first);                                                  \
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(list, char*); \
    int result = exec(file, arguments, environment);                        \
    va_end(list);                                                           \
    return result;                                                          \
  }

EXEC_LIST(execl, execve, environ)
EXEC_LIST(execlp, execvpe, environ)
EXEC_LIST(execle, execve, va_arg(list, Words))
