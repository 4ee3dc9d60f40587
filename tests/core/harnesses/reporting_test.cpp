#include <gtest/gtest.h>

#include <cstdlib>

class Driver : public testing::Environment {
  void SetUp() override {
    if (std::getenv("NO_DRIVER")) GTEST_SKIP();
  }
  void TearDown() override { EXPECT_FALSE(std::getenv("LEAK")); }
};
auto* driver = testing::AddGlobalTestEnvironment(new Driver);

TEST(Gpu, adds) { RecordProperty("lanes", 4); }
TEST(Gpu, halves) { GTEST_SKIP() << "no fp16"; }
TEST(Gpu, DISABLED_divides) {}
TEST(Gpu, parses) { EXPECT_FALSE(std::getenv("BREAK")) << "]]> <!ENTITY \xff"; }
