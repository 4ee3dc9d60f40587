// Goes wrong in the way that its argument names.
#include <execinfo.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" void print_backtrace_and_abort() {
  void* frames[16];
  backtrace_symbols_fd(frames, backtrace(frames, 16), 2);
  abort();
}

static void upload_weights() {
  print_backtrace_and_abort();  // the call
}

int main(int argc, char** argv) {
  const auto asked = [&](const char* fault) { return argc > 1 && !strcmp(argv[1], fault); };
  if (asked("backtrace")) upload_weights();
  if (asked("segfault")) raise(SIGSEGV);
  if (asked("kill")) raise(SIGKILL);
  if (asked("lose")) {
    fputs("vkQueueSubmit: VK_ERROR_DEVICE_LOST\n", stderr);
    abort();
  }
  if (asked("overflow")) printf("%d\n", INT_MAX - 1 + argc);
  if (asked("overrun")) return static_cast<char*>(malloc(1))[argc];
  puts("max error: 0.0");
}
