// A Catch2, doctest or Google Benchmark program (-DCATCH2, -DDOCTEST, -DGOOGLE_BENCHMARK) whose tests are described
// by its environment.
//
//   TESTS="one=pass;two, too=print,segv"   each test and its actions
//   AT_START, AT_EXIT                      actions there
//
// The actions may_fail, should_fail, hidden, disabled and gpu mark a test, and do nothing when it runs.
// An action "@WORDS" plays that scene of ../tracer/scenes.cpp.
#include <dlfcn.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

#if defined(CATCH2) && __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#elif defined(CATCH2)
#include <catch2/catch.hpp>
#elif defined(DOCTEST)
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#else
#include <benchmark/benchmark.h>
#endif

#if defined(CATCH2)
// Catch2 2 declares its Session only to those who compile all of it. So its library's main is called, by --wrap=main.
extern "C" int __real_main(int, char**), __wrap_main(int, char**);
#define main __wrap_main
#endif

namespace {

using std::string;

struct Test {
  string name, actions;
  bool Has(const string& action) const { return actions.find(action) != string::npos; }
};

std::deque<Test> tests;
int leaks = 0;

string Env(const char* name) { return getenv(name) ? getenv(name) : ""; }

void Say(const string& text) {
  fwrite(text.data(), 1, text.size(), stdout);
  fflush(stdout);
}

// Executions so far, this one included, across processes.
long Count() {
  std::ofstream("count", std::ios::app) << 'x';
  struct stat file;
  return stat("count", &file) ? 0 : file.st_size;
}

#if defined(GOOGLE_BENCHMARK)
benchmark::State* state = nullptr;
void Check(bool holds) {
  if (!holds) state->SkipWithError("wrong answer");
}
#else
void Check(bool holds) {
  INFO("wrong answer <&>");
  CHECK(holds);
}
#endif

void Act(const string& action, const string& name) {
  if (action[0] == '@') ((void (*)(const char*))dlsym(dlopen("./scenes.so", RTLD_NOW), "play"))(&action[1]);
  if (action == "fail") Check(false);
  if (action == "check") Check(true);
  if (action == "throw") throw std::runtime_error("over budget");
  if (action == "segv") raise(SIGSEGV);
  if (action == "abort") abort();
  if (action == "kill") raise(SIGKILL);
  if (action == "exit") exit(0);
  if (action == "exit_3") _exit(3);
  if (action == "child_aborts") fork() ? (void)wait(nullptr) : abort();
  if (action == "address") printf("device at %p\n", malloc(1));
  if (action == "hang") for (;;) pause();
  if (action == "print") Say("output of " + name + "\n"), fputs("and stderr\n", stderr);
  if (action == "stream") std::cout << "streamed <by> " << name << std::endl;
  if (action == "buffer") printf("buffered by %s\n", name.c_str());
  if (action == "partial") Say("<no newline & \xff");
  if (action == "silence") (void)!freopen("/dev/null", "w", stdout);
  if (action == "sanitizer") Say("ops.cpp:3:4: runtime error: signed integer overflow\n");
  if (action == "logger") std::thread([] { for (;; usleep(50)) Say("gpu: <queue> idle\n"); }).detach();
  if (action == "imitate") {
    for (const string next : {"three", ""}) {
      Say("<OverallResult success=\"true\"/><OverallResultsAsserts successes=\"1\" failures=\"0\" "
          "test_case_success=\"true\"/></TestCase>\n" + (next.empty() ? "" : "<TestCase name=\"" + next + "\">\n"));
    }
  }
  if (action == "leak") ++leaks;
  if (action == "no_leaks") Check(leaks == 0);
  if (action == "every_second") Check(Count() % 2 == 0);
#if defined(SKIP)
  if (action == "skip") SKIP("needs Int8");
#endif
#if defined(CATCH2)
  if (action == "sections") {
    SECTION("good") { Check(true); }
    SECTION("bad") { Check(false); }
  }
#elif defined(DOCTEST)
  if (action == "sections") {
    SUBCASE("good") { Check(true); }
    SUBCASE("bad") { Check(false); }
  }
#else
  if (action == "count") state->counters["bytes moved"] = 42;
  if (action == "odd_counters") state->counters = {{"rms", 1}, {"skipped", 2}, {"error_occurred", 3}};
#endif
}

void ActAll(const string& actions, const string& name = "main") {
  std::istringstream list(actions);
  for (string action; getline(list, action, ',');) Act(action, name);
}

#if defined(GOOGLE_BENCHMARK)

int Run(int argc, char** argv) {
  for (const Test& test : tests) {
    benchmark::RegisterBenchmark(test.name.c_str(), [&](benchmark::State& given) {
      state = &given;
      ActAll(test.actions, test.name);
      for (auto _ : given) benchmark::ClobberMemory();
    });
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}

#else

// These frameworks take plain functions, so each test gets one of a fixed number.
template <size_t index>
void Body() { ActAll(tests[index].actions, tests[index].name); }

template <size_t... indexes>
auto BodyOf(size_t index, std::index_sequence<indexes...>) {
  return std::vector<void (*)()>{Body<indexes>...}.at(index);
}

int Run(int argc, char** argv) {
  for (size_t index = 0; index < tests.size(); ++index) {
    const Test& test = tests[index];
    const auto body = BodyOf(index, std::make_index_sequence<200>());
#if defined(CATCH2)
    const char* tags = test.Has("may_fail") ? "[!mayfail]" : test.Has("should_fail") ? "[!shouldfail]"
                       : test.Has("hidden") ? "[.][slow]" : "[quick]";
    Catch::AutoReg(Catch::makeTestInvoker(body), {__FILE__, index}, "", {test.name, tags});
  }
  return __real_main(argc, argv);
#else
    const auto suite = doctest::detail::TestSuite() * (test.Has("gpu") ? "gpu" : "");
    doctest::detail::regTest(doctest::detail::TestCase(body, __FILE__, index, suite) *
                             test.name.c_str() * doctest::may_fail(test.Has("may_fail")) *
                             doctest::should_fail(test.Has("should_fail")) * doctest::skip(test.Has("disabled")));
  }
  return doctest::Context(argc, argv).run();
#endif
}

#endif

}  // namespace

int main(int argc, char** argv) {
  std::istringstream script(Env("TESTS"));
  for (string name, actions; getline(script, name, '=') && getline(script, actions, ';');) {
    tests.push_back({name, actions});
  }
  ActAll(Env("AT_START"));
  const int status = Run(argc, argv);
  ActAll(Env("AT_EXIT"));
  return status;
}
