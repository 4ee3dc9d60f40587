"""Whether enough ran for green to mean something, and what colour a run has."""

from collections.abc import Iterable, Iterator, Mapping

from testrack.core.job_file.job import Suite
from testrack.core.job_file.patterns import matches
from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.runs import Blame, Counts, Problem, Status

NOTHING_RAN = "nothing ran: no test of the job was executed"


def executed(counts: Counts) -> int:
    return sum(counts.values()) - counts.get(Outcome.SKIPPED, 0) - counts.get(Verdict.INFRA, 0)


def too_few(suite: Suite, counts: Counts, *, excused: int) -> str | None:
    """`excused` tests were kept off the devices, by their shaders or by an expectation."""
    ran, total = executed(counts), sum(counts.values())
    if counts.get(Verdict.INFRA):
        return None
    if not total:
        return f'nothing ran: no test matches the filter "{suite.filter}"'
    if not ran and total > excused:
        return f"nothing ran: all {total} tests were skipped"
    if suite.min_tests > 1 and ran < suite.min_tests:
        return f"{ran} tests ran, and min_tests is {suite.min_tests}"
    return None


def unmet(required: Iterable[str], results: Mapping[str, tuple[Outcome, Verdict | None]]) -> Iterator[str]:
    for pattern in required:
        found = [test for test in results if matches(test, pattern)]
        if not found:
            yield f"required test {pattern} is absent"
        for test in found:
            outcome, verdict = results[test]
            if outcome is not Outcome.PASSED and verdict is not Verdict.INFRA:
                yield f"required test {test} did not pass: {outcome}"


def status(counts: Counts, problems: Iterable[Problem]) -> Status:
    """A failure of the code outranks one of the farm: it will still be there when the farm is mended."""
    blames = {problem.blame for problem in problems}
    if counts.get(Verdict.NEW) or counts.get(Verdict.FLAKY) or blames & {Blame.BUILD, Blame.SUITE}:
        return Status.FAILED
    if counts.get(Verdict.INFRA) or Blame.FARM in blames:
        return Status.ERROR
    return Status.PASSED
