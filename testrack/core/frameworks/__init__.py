"""Test frameworks: how to list a program's tests, select some of them, and read what became of them."""

from testrack.core.frameworks import benchmark, catch2, doctest, gtest

FRAMEWORKS = {
    "gtest": gtest.FRAMEWORK,
    "catch2": catch2.FRAMEWORK,
    "doctest": doctest.FRAMEWORK,
    "benchmark": benchmark.FRAMEWORK,
}
"""By the key that names such a program in a suite."""
