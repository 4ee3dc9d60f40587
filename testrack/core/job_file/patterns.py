"""Patterns for names. Only `*` and `?` are special, since names contain brackets."""

import fnmatch
import re
from functools import lru_cache


def matches(name: str, pattern: str) -> bool:
    if "*" not in pattern and "?" not in pattern:
        return name == pattern
    return _compiled(pattern).match(name) is not None


def names_gpu(gpu: str, pattern: str) -> bool:
    """A pattern for the whole name or any plain part of it, in any letter case."""
    return pattern.lower() in gpu.lower() or matches(gpu.lower(), pattern.lower())


def passes_filter(name: str, gtest_style_filter: str) -> bool:
    """`A.*:B.*-*.slow` takes what matches a pattern before the first `-`, and none after it."""
    wanted, unwanted = _halves(gtest_style_filter)
    return name in wanted and name not in unwanted


class _AnyOf:
    """Plain names are looked up, so that a filter which lists thousands of tests stays fast."""

    def __init__(self, text: str) -> None:
        # One colon divides patterns; two are part of a name, as in C++ and pytest.
        self._names = {pattern.strip() for pattern in re.split("(?<!:):(?!:)", text)}
        self._globs = [_compiled(pattern) for pattern in self._names if "*" in pattern or "?" in pattern]

    def __contains__(self, name: str) -> bool:
        return name in self._names or any(glob.match(name) for glob in self._globs)


@lru_cache(maxsize=64)
def _halves(gtest_style_filter: str) -> tuple[_AnyOf, _AnyOf]:
    wanted, _, unwanted = gtest_style_filter.partition("-")
    return _AnyOf(wanted.strip() or "*"), _AnyOf(unwanted)


@lru_cache(maxsize=16384)
def _compiled(pattern: str) -> re.Pattern[str]:
    # fnmatch's translation does not backtrack exponentially on many stars.
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")))
