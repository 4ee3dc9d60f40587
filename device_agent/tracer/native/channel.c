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

// For a process that has run out of descriptors, or has given up the right to open the path.
static long standard_stream(void) {
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
    struct stat file;
    if (!fstat(stream, &file) && file.st_ino == the_pipe.st_ino && file.st_dev == the_pipe.st_dev)
      return stream;
  }
  return -1;
}

// The pipe is opened for each record. A program could count, close or replace a descriptor that stayed open.
void record_send(Record* record) {
  if (!path) return;
  int error = errno;
  record->bytes[record->size++] = '\n';
  long opened = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC);
  long stream = opened < 0 ? standard_stream() : opened;
  while (syscall(SYS_write, stream, record->bytes, record->size) < 0 && errno == EINTR) continue;
  if (opened >= 0) syscall(SYS_close, opened);
  errno = error;
}

void report(const char* kind, const char* text) {
  char buffer[320];
  Record record = record_start(buffer, sizeof buffer, kind);
  record_number(&record, (uint64_t)syscall(SYS_getpid));
  record_text(&record, text);
  record_send(&record);
}
