"""What a framework supplies: list, select and parse. Processes, deadlines and blame are the agent's."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Literal, NamedTuple, Protocol

from testrack.core.outcomes import Outcome

REPORT = "\0report"
"""In an argument or a variable, stands for a new file. All files whose paths start so make up the report."""
STDOUT = "/proc/self/fd/1"
"""In an argument, lets the program open its own output a second time."""

_ARGUMENT_LIMIT_BYTES = 100_000
"""Linux allows 128 KiB in one argument."""


class StartOptions(NamedTuple):
    """What a program is started with."""

    args: Sequence[str]
    env: Mapping[str, str]


class ListOutput(NamedTuple):
    output: bytes
    report: bytes
    status: int | None


Ask = Callable[[StartOptions], ListOutput]
"""Runs the program to its end."""


class Case(NamedTuple):
    """A test, as its framework knows it."""

    name: str
    address: str = ""
    """How to select it, where its name would select others too."""
    nth: int = 0
    namesakes: int = 1
    """When it is selected, so many tests of this name run, and it is the nth of them."""
    skip: str = ""
    """Why it is skipped without being tried."""


class CaseSelection(NamedTuple):
    """One process."""

    cases: Sequence[Case]
    settings: StartOptions
    is_live: bool = True
    """Its output tells when each test starts and ends. If not, it has one test, and only a report."""


class Started(NamedTuple):
    name: str


class Ended(NamedTuple):
    """A second one for the test that started last replaces the first."""

    name: str
    outcome: Outcome
    message: str = ""
    duration_s: float | None = None
    metrics: Mapping[str, float] = {}
    log: bytes = b""
    """What was printed about the test before it started."""


class Entered(NamedTuple):
    """The program has got to a place outside its tests."""

    place: str
    """Completes "The program timed out ...\""""
    guards: str | None = None
    """In a set-up: how the names of the tests start that cannot run without it."""


class Fault(NamedTuple):
    """A failure that belongs to no test."""

    message: str
    log: bytes = b""


class Muddled(NamedTuple):
    """Some output looked like the framework's own, and was out of place."""


class Account(NamedTuple):
    """The framework got to its end. These results replace all that were given before."""

    results: Sequence[Ended]
    statuses: Collection[int]
    """The exit statuses that the results and faults explain."""
    is_from_output: bool = False
    """It does not come from a report, so it can be muddled too."""


Event = bytes | Started | Ended | Entered | Fault | Muddled | Account
"""Bytes are for the log of the open test, or of the place outside."""


class Parser(Protocol):
    def feed(self, data: bytes) -> Iterator[Event]:
        """Takes the output, cut anywhere."""
        ...

    def finish(self, report: bytes, status: int | None) -> Iterator[Event]:
        """The process has ended; `status` is None if it was killed."""
        ...


@dataclass(frozen=True, kw_only=True)
class Framework:
    title: str
    marks: tuple[bytes, ...]
    """A binary that holds any of these uses the framework."""
    list: Callable[[StartOptions, Ask], Sequence[Case] | None]
    """In the order in which they run. None if the program does not answer as this framework does."""
    select: Callable[[StartOptions, Sequence[Case]], CaseSelection]
    """Takes as many cases from the front as can share a process, and at least one."""
    parse: Callable[[CaseSelection], Parser]
    flushes_output: bool = False
    """It flushes C's stdout between tests, so what a test prints cannot turn up in the next one's log."""
    prints_markup: bool = False
    """What its program prints is no text for people. The parser makes that of it."""
    metrics: Mapping[str, Literal["lower", "higher"]] = field(default_factory=dict)
    """Those that it records by itself, and which way is better."""
    units: Mapping[str, str] = field(default_factory=dict)


def with_namesakes(cases: Iterable[Case]) -> list[Case]:
    """Counts the cases that cannot be selected apart."""
    cases = list(cases)
    totals, seen = Counter(cases), Counter[Case]()
    counted = []
    for case in cases:
        counted.append(case._replace(nth=seen[case], namesakes=totals[case]) if totals[case] > 1 else case)
        seen[case] += 1
    return counted


def sharing(cases: Sequence[Case], word: Callable[[Case], str]) -> Sequence[Case]:
    """The first cases whose words fit in one argument. One that needs an address gets a process alone."""
    plain = takewhile(lambda case: not case.address, cases)
    sizes = accumulate(len(word(case).encode()) + 1 for case in plain)
    return cases[: max(1, sum(1 for _ in takewhile(lambda size: size <= _ARGUMENT_LIMIT_BYTES, sizes)))]
