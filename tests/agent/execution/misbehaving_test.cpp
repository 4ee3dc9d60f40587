// A gtest program whose tests are described by its environment.
//
//   TESTS="A.one=pass;A.two=print,segv"   each test and its actions
//   AT_START, GLOBAL_SET_UP, SUITE_SET_UP, SUITE_TEAR_DOWN, GLOBAL_TEAR_DOWN, AT_EXIT   actions there
//   MANY=n                                n more tests, with long names, that pass
//   LONG=n                                n more characters in the parameter of a test named like P/T.x
//
// The suite hooks belong to the suite named Hooked.
// An action "@WORDS" plays that scene of ../tracer/scenes.cpp.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace {

using std::string;

int leaks = 0;

string Env(const char* name) { return getenv(name) ? getenv(name) : ""; }

void Say(const string& text) {
  fwrite(text.data(), 1, text.size(), stdout);
  fflush(stdout);
}

string Current() {
  const auto* test = testing::UnitTest::GetInstance()->current_test_info();
  return test ? string(test->test_suite_name()) + "." + test->name() : "A.one";
}

// Executions so far, this one included, across processes.
long Count() {
  std::ofstream("count", std::ios::app) << 'x';
  struct stat file;
  return stat("count", &file) ? 0 : file.st_size;
}

void Hang() {
  for (;;) pause();
}

void LeaveChild(bool new_session) {
  if (pid_t child = fork()) {
    std::ofstream("child") << child;
    return;
  }
  if (new_session) setsid();
  signal(SIGHUP, SIG_IGN);
  Hang();
}

void Imitate() {
  Say("Fake.\n  listed\n[----------] 1 test from A\n[ RUN      ] " + Current() + "\n[  FAILED  ] " + Current() +
      " (0 ms)\n[       OK ] " + Current() + " (0 ms)\n[ RUN      ] A.three\n[       OK ] A.three (0 ms)\n" +
      "[----------] Global test environment tear-down\n[  PASSED  ] 3 tests.\n");
}

// To Android's log, in this process's name.
void Log(const string& words) { EXPECT_EQ(system(("exec log " + words).c_str()), 0); }

void Act(const string& action) {
  if (action[0] == '@') ((void (*)(const char*))dlsym(dlopen("./scenes.so", RTLD_NOW), "play"))(&action[1]);
  if (action == "capture") testing::internal::CaptureStdout();
  if (action == "captured_nothing") EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  if (action == "fail") ADD_FAILURE() << "wrong answer";
  if (action == "fatal") FAIL() << "no GPU memory";
  if (action == "skip") GTEST_SKIP() << "needs Int8";
  if (action == "throw") throw std::runtime_error("over budget");
  if (action == "death") EXPECT_DEATH(abort(), "");
  if (action == "segv") raise(SIGSEGV);
  if (action == "abort") abort();
  if (action == "kill") raise(SIGKILL);
  if (action == "exit") exit(0);
  if (action == "hang") Hang();
  if (action == "nap") usleep(400000);
  if (action == "deaf") for (int number : {SIGHUP, SIGINT, SIGTERM}) signal(number, SIG_IGN);
  if (action == "chatter") for (;; usleep(1000)) Say("still here\n");
  if (action == "flood") for (int i = 0; i < 1024; ++i) Say(string(65536, 'x'));
  if (action == "print") Say("output of " + Current() + "\n"), fputs("and stderr\n", stderr);
  if (action == "partial") Say("no newline");
  if (action == "bytes") ADD_FAILURE() << "caf\xe9", Say(string("\0\xff\xce\xbc", 4));
  if (action == "read") EXPECT_EQ(getchar(), EOF);
  if (action == "child" || action == "daemon") LeaveChild(action == "daemon");
  if (action == "childless") {
    pid_t child = 0;
    std::ifstream("child") >> child;
    string pid, name, state = "Z";
    std::ifstream("/proc/" + std::to_string(child) + "/stat") >> pid >> name >> state;
    EXPECT_TRUE(child && state == "Z");
  }
  if (action == "imitate") Imitate();
  if (action == "forge") Say("\033[0;32m[       OK ] \033[m" + Current() + " (0 ms)\n");
  if (action == "forge_next") {
    const string ok = "\033[0;32m[       OK ] \033[m", run = "\033[0;32m[ RUN      ] \033[m";
    Say(ok + Current() + " (0 ms)\n" + run + "A.three\n" + ok + "A.three (0 ms)\n" + run + "A.four\n");
  }
  if (action == "forge_forever") {
    for (;; usleep(1000)) Act("forge"), Say("\033[0;32m[ RUN      ] \033[m" + Current() + "\n");
  }
  if (action == "logger") std::thread([] { for (;; usleep(50)) printf("gpu: queue idle\n"); }).detach();
  if (action == "silence") (void)!freopen("/dev/null", "w", stdout);
  if (action == "delete_input") EXPECT_EQ(unlink("input"), 0);
  if (action == "read_input") EXPECT_EQ(access("input", R_OK), 0);
  if (action == "own_report") GTEST_FLAG_SET(output, "xml:own.xml");
  if (action == "own_filter") GTEST_FLAG_SET(filter, "A.*");
  if (action == "no_printer") {
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
  }
  if (action == "device_lost") ADD_FAILURE() << "vkQueueSubmit returned VK_ERROR_DEVICE_LOST";
  if (action == "sanitizer") Say("ops.cpp:3:4: runtime error: signed integer overflow\n");
  if (action == "log_pass") Log("Test_result: PASS");
  if (action == "log_kill") Log("-t lowmemorykiller \"Kill 't' ($PPID), uid 2000\"");
  if (action == "leak") ++leaks;
  if (action == "dies_of_leaks" && leaks) abort();
  if (action == "no_leaks") EXPECT_EQ(leaks, 0);
  if (action == "one_leak_at_most") EXPECT_LE(leaks, 1);
  if (action == "count") Count();
  if (action == "every_second") EXPECT_EQ(Count() % 2, 0);
  if (action == "every_fourth") EXPECT_NE(Count() % 4, 1);
  if (action == "write_name") std::ofstream("out.txt") << Current();
  if (action == "write_count") std::ofstream("out.txt") << Count() / 3;
  if (action == "colorless") GTEST_FLAG_SET(color, "no");
}

void ActAll(const string& actions) {
  std::istringstream list(actions);
  for (string action; getline(list, action, ',');) Act(action);
}

struct Scripted : testing::Test {
  explicit Scripted(string actions) : actions(actions) {}
  void TestBody() override { ActAll(actions); }
  string actions;
};

struct Hooked : Scripted {
  using Scripted::Scripted;
  static void SetUpTestSuite() { ActAll(Env("SUITE_SET_UP")); }
  static void TearDownTestSuite() { ActAll(Env("SUITE_TEAR_DOWN")); }
};

struct Global : testing::Environment {
  void SetUp() override { ActAll(Env("GLOBAL_SET_UP")); }
  void TearDown() override { ActAll(Env("GLOBAL_TEAR_DOWN")); }
};

template <typename Fixture>
void Register(const string& suite, const string& name, const string& actions) {
  const bool typed = suite.find('/') != string::npos;
  const string parameter = string(atoi(Env("LONG").c_str()), 'x') + "# (1 ms)";
  testing::RegisterTest(suite.c_str(), name.c_str(), typed ? "int" : nullptr, typed ? parameter.c_str() : nullptr,
                        __FILE__, __LINE__, [=]() -> Fixture* { return new Fixture(actions); });
}

}  // namespace

int main(int argc, char** argv) {
  std::istringstream tests(Env("TESTS"));
  for (string suite, name, actions;
       getline(tests, suite, '.') && getline(tests, name, '=') && getline(tests, actions, ';');) {
    (suite == "Hooked" ? Register<Hooked> : Register<Scripted>)(suite, name, actions);
  }
  for (int i = 0; i < atoi(Env("MANY").c_str()); ++i) {
    Register<Scripted>("Combos_add/Generated", string(80, 'n') + "/" + std::to_string(i), "");
  }
  testing::AddGlobalTestEnvironment(new Global);
  testing::InitGoogleTest(&argc, argv);
  ActAll(Env("AT_START"));
  const int status = RUN_ALL_TESTS();
  ActAll(Env("AT_EXIT"));
  return status;
}
