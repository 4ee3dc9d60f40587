// The witness runs this in every process, even between vfork and exec. So it takes no lock, no heap and
// little stack, and goes round the functions that sanitizers intercept.
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char setting[512];  // A copy, since programs clear and overwrite their environment.
static const char* path;
static struct stat the_pipe;
static long held = -1;

// Clear of the numbers that programs expect, and within the first table of descriptors, which is slow to
// grow.
enum { FIRST_HELD = 48 };

const char* after(const char* text, const char* prefix) {
  for (; *prefix; text++, prefix++) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

const char* variable(char* const* environment, const char* name) {
  const char* value = NULL;
  while (environment && *environment && !value) value = after(*environment++, name);
  return value;
}

void channel_open(void) {
  const char* value = variable(environ, CHANNEL_VARIABLE "=");
  int error = errno;
  for (size_t i = 0; value && value[i] && i < sizeof setting - 1; i++) {
    setting[i] = value[i];
    if (value[i] == ':' && !path) path = &setting[i + 1];
  }
  if (path && (stat(path, &the_pipe) || !S_ISFIFO(the_pipe.st_mode))) path = NULL;
  errno = error;
}

bool channel_is_named_by(char* const* environment) {
  const char* value = variable(environment, CHANNEL_VARIABLE "=");
  return value && after(value, setting);
}

static void append(Record* record, char byte) {
  if (record->size < record->room - 1) record->bytes[record->size++] = byte;
}

Record record_start(char* buffer, size_t room, const char* kind) {
  Record record = {buffer, room, 0};
  append(&record, '\x1d');
  for (const char* mark = setting; *mark && *mark != ':'; mark++) append(&record, *mark);
  while (*kind) append(&record, *kind++);
  return record;
}

void record_text(Record* record, const char* text) {
  append(record, '\t');
  for (; text && *text; text++) append(record, (char)((unsigned char)*text < ' ' ? ' ' : *text));
}

void record_number(Record* record, uint64_t number) {
  char digits[21];
  char* first = &digits[20];
  *first = '\0';
  do {
    *--first = (char)('0' + number % 10);
    number /= 10;
  } while (number);
  record_text(record, first);
}

static long opened(void) { return path ? syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC) : -1; }

// A program can close or replace any descriptor.
static bool is_the_pipe(long stream) {
  struct stat file;
  return stream >= 0 && !fstat((int)stream, &file) && file.st_ino == the_pipe.st_ino &&
         file.st_dev == the_pipe.st_dev;
}

void channel_hold(bool holds) {
  long stream = __atomic_load_n(&held, __ATOMIC_RELAXED);
  if (holds == is_the_pipe(stream)) return;
  if (holds) stream = opened();
  __atomic_store_n(&held, holds ? syscall(SYS_fcntl, stream, F_DUPFD_CLOEXEC, FIRST_HELD) : -1,
                   __ATOMIC_RELAXED);
  syscall(SYS_close, stream);
}

static bool write_to(long stream, const Record* record) {
  long written;
  while ((written = syscall(SYS_write, stream, record->bytes, record->size)) < 0 && errno == EINTR) continue;
  return written > 0;
}

void record_send(Record* record) {
  if (!path) return;
  int error = errno;
  record->bytes[record->size++] = '\n';
  long stream = __atomic_load_n(&held, __ATOMIC_RELAXED);
  bool is_sent = is_the_pipe(stream) && write_to(stream, record);
  if (!is_sent) stream = opened();
  if (!is_sent && stream >= 0) {
    is_sent = write_to(stream, record);
    syscall(SYS_close, stream);
  }
  // A process can run out of descriptors, or give up the right to open the path.
  for (stream = STDOUT_FILENO; !is_sent && stream <= STDERR_FILENO; stream++) {
    is_sent = is_the_pipe(stream) && write_to(stream, record);
  }
  errno = error;
}

void report(const char* kind, const char* text) {
  char buffer[320];
  Record record = record_start(buffer, sizeof buffer, kind);
  record_number(&record, (uint64_t)syscall(SYS_getpid));
  record_text(&record, text);
  record_send(&record);
}
