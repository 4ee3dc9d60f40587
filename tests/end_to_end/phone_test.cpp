// Cases that use the services of tests/agent/android_programs.
#include <gtest/gtest.h>
#include <signal.h>
#include <unistd.h>

void Run(const std::string& command) { ASSERT_EQ(system(command.c_str()), 0); }

TEST(Phone, passes) {
  ::Run("exec log from the first");
  sleep(1);
}

TEST(Phone, fails) {
  ::Run("exec log from the second");
  FAIL();
}

TEST(Phone, crashes) {
  ::Run("exec log -b crash -t DEBUG pid: $PPID, tid: $PPID, backtrace: of the third");
  raise(SIGSEGV);
}

TEST(Phone, outlives_a_reboot) { ::Run("[ ! -e /data/local/tmp/android/until-reboot ] || reboot"); }

TEST(Phone, comes_last) {}
