"""Try the assumptions on one device, each within a limit of time, and leave nothing there."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from shlex import quote
from typing import TypeVar

from testrack.agent.assumptions.bench import Assumption, Bench, BrokenError, require
from testrack.agent.assumptions.files import FILES
from testrack.agent.assumptions.programs import PROGRAMS
from testrack.agent.assumptions.services import ANDROID, FACTS, VULKAN
from testrack.agent.assumptions.witness import Witness
from testrack.agent.transport import Transport
from testrack.core.clock import awake
from testrack.core.devices import Facts
from testrack.core.errors import TestrackError

STEP_S = 10
TRIAL_S = 45
_CLEAN_UP_S = 5

T = TypeVar("T")


@dataclass(frozen=True)
class CheckedAssumption:
    assumption: str
    holds: bool
    remark: str = ""
    witness: Witness | None = None


def assumptions_of(facts: Facts) -> dict[str, Assumption]:
    return FACTS | FILES | PROGRAMS | (ANDROID if facts.api is not None else {})


def try_all(
    link: Transport, bench: Bench, assumptions: Mapping[str, Assumption], deadline: float
) -> list[CheckedAssumption]:
    """`bench` is the pattern for each assumption's own."""

    def try_one(text: str, assumption: Assumption, limit_s: float) -> CheckedAssumption:
        if limit_s <= 0:
            return CheckedAssumption(text, False, "not tried, since the time was up")
        witness = Witness(link, bench.link.root)
        try:
            remark = within(limit_s, lambda: assumption(replace(bench, link=witness)))
        except Exception as error:  # An answer that nobody foresaw is what the doctor looks for.
            return CheckedAssumption(text, False, describe(error), witness)
        finally:
            witness.is_dismissed = True
        return CheckedAssumption(text, True, remark or "")

    def in_turn(some: Mapping[str, Assumption], limit_s: float) -> Iterator[CheckedAssumption]:
        return (try_one(text, each, min(limit_s, deadline - awake())) for text, each in some.items())

    try:
        findings = [*in_turn(assumptions, STEP_S)]
    finally:
        cleaning = try_one("What the doctor wrote can be removed", _clean_up, _CLEAN_UP_S)
    # Last, since it restarts some phones.
    return [*findings, cleaning, *in_turn(VULKAN, TRIAL_S)]


def within(limit_s: float, call: Callable[[], T]) -> T:
    """The calls of a run have deadlines of minutes, so one that is late is left behind."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name="doctor", daemon=True)
    thread.start()
    thread.join(limit_s)
    if not outcome.done():
        raise BrokenError(f"there was no answer within {limit_s:.2g} s")
    return outcome.result()


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, TestrackError) else repr(error)


def _clean_up(bench: Bench) -> None:
    root = quote(bench.link.root)
    done = bench.link.run(f"rm -rf {root} || {{ chmod -R u+rwx {root}; rm -rf {root}; }}; [ ! -e {root} ]")
    require(done.status == 0, "it is still there")
