// Preloaded into a phone's programs, this writes a tombstone to the crash buffer when one of them crashes.
// TOMBSTONE_IDS is the release's line of ids, as a format that takes the pid and the parent's by position.
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int buffer;

template <typename... Values>
static void line(const char* format, Values... values) {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  char date[32], text[PATH_MAX + 100];
  strftime(date, sizeof date, "%m-%d %H:%M:%S", gmtime(&now.tv_sec));
  snprintf(text, sizeof text, format, values...);
  // The writer is another process.
  dprintf(buffer, "%s.%03ld 31999 31999 F DEBUG   : %s\n", date, now.tv_nsec / 1000000, text);
}

static void write_tombstone(int signal) {
  buffer = open("/data/local/tmp/android/logcat/crash", O_WRONLY | O_APPEND);
  line("%s", "*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***");
  line(getenv("TOMBSTONE_IDS"), getpid(), getppid());
  line("signal %d", signal);
  line("%s", "backtrace:");
  void* frames[16];
  for (int count = backtrace(frames, 16), index = 2; index < count; index++) {
    Dl_info binary;
    char path[PATH_MAX];
    if (!dladdr(frames[index], &binary) || !realpath(binary.dli_fname, path)) continue;
    const auto offset = static_cast<char*>(frames[index]) - static_cast<char*>(binary.dli_fbase) - 1;
    line("      #%02d pc %016lx  %s", index - 2, offset, path);
  }
  raise(signal);
}

__attribute__((constructor)) static void install() {
  struct sigaction action = {};
  action.sa_handler = write_tombstone;
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGABRT, &action, nullptr);
  sigaction(SIGSEGV, &action, nullptr);
}
