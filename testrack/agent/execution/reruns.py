"""Reruns that explain a failure: does the test fail alone, only after certain others, or now and then?"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from testrack.agent.execution.runner import Events
from testrack.core.outcomes import AttemptRole, Outcome
from testrack.core.wire.events import Attempt

MAX_POLLUTERS = 3
"""Narrowing gives up past this many tests that are needed together."""
_CONFIRMATIONS = 3

Run = Callable[[Sequence[str]], Events]


class Reruns:
    """Explains the failures of one batch, and tries the polluters that it has found on the later ones."""

    def __init__(self, run: Run, retries: int) -> None:
        self._run = run
        self._retries = retries
        self._known: list[Sequence[str]] = []

    def explain(self, test: str, predecessors: Sequence[str]) -> Iterator[Attempt]:
        passes_alone = True
        for _ in range(self._retries):
            for attempt in self._attempts(test, after=()):
                passes_alone &= attempt.outcome is Outcome.PASSED
                yield attempt.model_copy(update={"role": AttemptRole.ALONE})
        if passes_alone and predecessors:
            yield from self._replay(test, predecessors)

    def _replay(self, test: str, predecessors: Sequence[str]) -> Iterator[Attempt]:
        for attempt in self._attempts(test, after=predecessors):
            polluters = self._polluters(test, predecessors) if attempt.outcome.is_failure else ()
            found = {"polluters": tuple(polluters), "polluter": _names(polluters)}
            yield attempt.model_copy(update={"role": AttemptRole.REPLAY, **found})

    def _polluters(self, test: str, predecessors: Sequence[str]) -> Sequence[str]:
        for known in self._known:
            if set(known) <= set(predecessors) and self._always_fails(test, known):
                return known
        suspects = self._narrow(test, predecessors)
        # A flaky test can mislead the search, but rarely goes on to fail and pass on demand.
        if not self._always_fails(test, suspects) or self._ever_fails_alone(test):
            return ()
        self._known.append(suspects)
        return suspects

    def _narrow(self, test: str, suspects: Sequence[str]) -> Sequence[str]:
        """The shortest run of suspects that still breaks the test ends in one that is needed."""
        needed: list[str] = []
        while suspects and len(needed) < MAX_POLLUTERS:
            last = self._last_needed(test, suspects, needed)
            suspects, needed = suspects[:last], [suspects[last], *needed]
            if suspects and self._fails(test, needed):
                return needed
        return [*suspects, *needed]

    def _last_needed(self, test: str, suspects: Sequence[str], needed: Sequence[str]) -> int:
        ends = range(1, len(suspects))
        return bisect_left(ends, True, key=lambda end: self._fails(test, [*suspects[:end], *needed]))

    def _always_fails(self, test: str, after: Sequence[str]) -> bool:
        return all(self._fails(test, after) for _ in range(_CONFIRMATIONS))

    def _ever_fails_alone(self, test: str) -> bool:
        return any(self._fails(test, ()) for _ in range(_CONFIRMATIONS))

    def _fails(self, test: str, after: Sequence[str]) -> bool:
        return any(attempt.outcome.is_failure for attempt in self._attempts(test, after))

    def _attempts(self, test: str, after: Sequence[str]) -> Iterator[Attempt]:
        """Those of the test and its cases. Trouble was reported when the tests first ran."""
        with closing(self._run([*after, test])) as events:
            for event in events:
                if isinstance(event, Attempt) and (event.case_of or event.test) == test:
                    yield event


def _names(polluters: Sequence[str]) -> str | None:
    if not polluters:
        return None
    named, more = ", ".join(polluters[-MAX_POLLUTERS:]), len(polluters) - MAX_POLLUTERS
    return f"{named} and {more} earlier" if more > 0 else named
