from testrack.core.ctest.listing import CTest
from testrack.core.ctest.order import Dependencies


def in_order(**depends):
    tests = {name: CTest(name=name, depends=tuple(earlier)) for name, earlier in depends.items()}
    return Dependencies(tests).in_order(tests)


def test_each_test_follows_those_that_it_depends_on_and_a_cycle_loses_none():
    assert in_order(a="c", b="", c="dx", d="") == ["d", "c", "a", "b"]
    assert in_order(a="b", b="a") == ["b", "a"]


def test_a_clean_up_that_is_listed_first_follows_very_many_tests():
    users = [f"t{number}" for number in range(20_000)]
    assert in_order(clean_up=users, **dict.fromkeys(users, ())) == [*users, "clean_up"]
