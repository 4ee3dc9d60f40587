"""Which of CTest's tests need which others, through fixtures and DEPENDS."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from testrack.core.ctest.listing import CTest


class Dependencies:
    def __init__(self, tests: Mapping[str, CTest]) -> None:
        """`tests` are in CTest's order, under names that differ."""
        self._tests = tests
        self._named: dict[str, list[str]] = defaultdict(list)
        self._set_ups: dict[str, list[str]] = defaultdict(list)
        self._clean_ups: dict[str, list[str]] = defaultdict(list)
        for name, test in tests.items():
            self._named[test.name].append(name)
            for fixture in test.sets_up:
                self._set_ups[fixture].append(name)
            for fixture in test.cleans_up:
                self._clean_ups[fixture].append(name)

    def set_ups(self, name: str) -> list[str]:
        """The test does not run if one of these fails."""
        return [each for fixture in self._tests[name].requires for each in self._set_ups[fixture]]

    def with_fixtures(self, names: Iterable[str]) -> set[str]:
        """As CTest adds set-ups and clean-ups to the tests that are chosen."""
        return _reach(names, self._fixture_tests)

    def with_prerequisites(self, names: Iterable[str], is_chosen: Callable[[str], bool]) -> set[str]:
        """Also the chosen tests that they depend on, whose files they may read."""

        def needs(name: str) -> list[str]:
            # CTest makes a clean-up depend on all that use its fixture, and it needs none of them.
            fixtures = set(self._tests[name].cleans_up)
            others = (each for each in self._earlier(name) if fixtures.isdisjoint(self._tests[each].requires))
            return [*self._fixture_tests(name), *filter(is_chosen, others)]

        return _reach(names, needs)

    def in_order(self, names: Iterable[str]) -> list[str]:
        """In CTest's order, but each after those that it depends on."""
        wanted, ordered = set(names), []
        # Each test that is open, with those that are still to come before it. None stands for all.
        stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(self._tests))]
        while stack:
            name, earlier = stack[-1]
            if (following := next(filter(wanted.__contains__, earlier), None)) is not None:
                wanted.remove(following)
                stack.append((following, iter(self._earlier(following))))
            else:
                stack.pop()
                ordered += [] if name is None else [name]
        return ordered

    def together(self, names: Iterable[str]) -> list[tuple[str, ...]]:
        """The tests that are linked by any chain of dependencies."""
        links: dict[str, list[str]] = {name: [] for name in names}
        for name in links:
            for earlier in filter(links.__contains__, self._earlier(name)):
                links[name].append(earlier)
                links[earlier].append(name)
        chains, done = [], set[str]()
        for name in links:
            if links[name] and name not in done:
                chains.append(tuple(sorted(_reach([name], links.__getitem__))))
                done.update(chains[-1])
        return chains

    def _fixture_tests(self, name: str) -> list[str]:
        clean_ups = (each for fixture in self._tests[name].requires for each in self._clean_ups[fixture])
        return [*self.set_ups(name), *clean_ups]

    def _earlier(self, name: str) -> list[str]:
        """CTest's listing has what fixtures imply among DEPENDS."""
        return [each for depended in self._tests[name].depends for each in self._named[depended]]


def _reach(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    reached = set(waiting := list(starts))
    while waiting:
        news = set(following(waiting.pop())) - reached
        reached |= news
        waiting += news
    return reached
