"""What a gtest process prints outside its tests, and what that means for them and for the suite."""

from collections.abc import Callable, Iterator

from jobs.harnesses.gtest_markers import without_color, without_own_lines
from jobs.harnesses.gtest_messages import failure_text, skip_reason
from jobs.harnesses.output import OutputScanner
from jobs.log import CappedLog, with_evidence
from jobs.outcomes import Outcome
from jobs.wire.events import Attempt, Trouble

START_UP = "during start-up, or without gtest's usual output"
GLOBAL_SET_UP = "in the global set-up"
GLOBAL_TEAR_DOWN = "in the global tear-down or at exit"


def set_up_of(group: str) -> str:
    return f"in the set-up of {group}"


def tear_down_of(group: str) -> str:
    return f"in the tear-down of {group}"


class Surroundings:
    def __init__(self, new_scanner: Callable[[], OutputScanner]) -> None:
        self.place = START_UP
        self._new_scanner = new_scanner
        self._log = CappedLog()
        self._logs: dict[str, bytes] = {}
        """By place, the output in which an assertion failed or skipped."""
        self.unblamed: dict[str, str] = {}
        """By place, the failed assertions that no attempt accounts for."""
        self.offences: dict[str, Trouble] = {}
        """By place, a sanitizer's report or output that the suite forbids."""

    def write(self, data: bytes) -> None:
        self._log.write(data)

    def take(self) -> bytes:
        """Give up the output since the last move."""
        log, self._log = self._log.value(), CappedLog()
        return log

    def move_to(self, place: str) -> bytes:
        """Gives the output of the place that is left."""
        if log := without_color(self.take()):
            if failure := failure_text(log):
                self.unblamed[self.place] = failure
            if failure or skip_reason(log) is not None:
                self._logs[self.place] = log
            if offences := self._new_scanner().offences_in(without_own_lines(log)):
                message = "\n".join([*offences, f"It was printed {self.place}."])
                self.offences[self.place] = Trouble(blame="suite", message=message, log=log)
        self.place = place
        return log

    def overrule(self, test: str, group: str, outcome: Outcome) -> Attempt | None:
        """gtest skips a test whose set-up failed, and before 1.14 passes one whose set-up skipped."""
        for place in (GLOBAL_SET_UP, set_up_of(group)):
            if not (log := self._logs.get(place)):
                continue
            if outcome is not Outcome.PASSED and (failure := failure_text(log)):
                self.unblamed.pop(place, None)
                return Attempt(test=test, outcome=Outcome.FAILED, message=_failure(place, failure), log=log)
            if (reason := skip_reason(log)) is not None:
                message = f"Skipped {place}: {reason}".removesuffix(": ")
                return Attempt(test=test, outcome=Outcome.SKIPPED, message=message, log=log)
        return None

    def troubles(self) -> Iterator[Trouble]:
        yield from self.offences.values()
        for place, failure in self.unblamed.items():
            yield Trouble(blame="suite", message=_failure(place, failure), log=self._logs[place])


def ending(status: int | None, place: str, log: bytes) -> Trouble:
    """A process that ended badly outside any test. `status` is None after a timeout."""
    how = "timed out" if status is None else f"ended with status {status}"
    return Trouble(blame="suite", message=with_evidence(f"The program {how} {place}.", log), log=log)


def _failure(place: str, failure: str) -> str:
    return f"A failure {place}:\n{failure}"
