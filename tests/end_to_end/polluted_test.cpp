#include <gtest/gtest.h>

static bool polluted = false;

TEST(Order, polluter) { polluted = true; }
TEST(Order, victim) { EXPECT_FALSE(polluted); }
