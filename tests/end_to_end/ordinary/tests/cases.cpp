#include <gtest/gtest.h>
#include <unistd.h>

#include <utility>

int answer();
bool initialized = false;

TEST(Engine, answers) { EXPECT_EQ(answer(), 42); printf("pid %d\n", getpid()); }
TEST(Engine, initializes) { EXPECT_FALSE(std::exchange(initialized, true)); printf("pid %d\n", getpid()); }
TEST(Engine, initializes_too) { EXPECT_FALSE(std::exchange(initialized, true)); }
TEST(Engine, fails) { FAIL(); }
TEST(Engine, skips) { GTEST_SKIP(); }
TEST(Engine, DISABLED_waits) { FAIL(); }
TEST(Engine, crashes) { abort(); }
TEST(Engine, has_its_environment) { EXPECT_STREQ(getenv("MODE"), "fast"); }
