// `cat`, with a rest after each record. Over adb, every piece of output wakes four more processes, which
// costs ten times as much as writing a record. While this rests, the records gather in the pipe.
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { REST_MS = 5 };

int main(void) {
  static char buffer[1 << 16];
  ssize_t size;
  while ((size = read(STDIN_FILENO, buffer, sizeof buffer)) > 0) {
    for (ssize_t done = 0, written; done < size; done += written) {
      written = write(STDOUT_FILENO, buffer + done, (size_t)(size - done));
      if (written < 0) return 1;
    }
    struct pollfd hang_up = {STDIN_FILENO, 0, 0};
    if (size < (ssize_t)sizeof buffer / 2 && memchr(buffer, '\x1d', (size_t)size)) poll(&hang_up, 1, REST_MS);
  }
  return size < 0;
}
