"""Expectations that would cover a run's failures, and little else."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from testrack.core.job_file.job import Expectation
from testrack.core.outcomes import Verdict
from testrack.messages.results import Result
from testrack.server.verdicts.judging import FINE, fails_only_by_its_cases

_LIFETIME = timedelta(days=30)
_LONGEST_PHRASE = 100
_MOST_PHRASES = 4
_PHRASE = re.compile(r"(?<!\S)[^\s\d/]+(?: [^\s\d/]+)*(?!\S)")
"""Whole words without digits or slashes: addresses, times, line numbers and paths do not last."""


def propose(results: Iterable[Result], today: date) -> list[Expectation]:
    entries = (
        Expectation(
            suite=result.suite,
            test=result.test,
            expect="flaky" if result.verdict is Verdict.FLAKY or result.polluter else "fail",
            driver=result.driver,
            gpu=result.gpu,
            message=_pattern(result),
            reason=f"{result.outcome} on {result.device} on {today}; say why, or link the bug",
            expires=today + _LIFETIME,
        )
        for result in results
        if result.verdict in (Verdict.NEW, Verdict.FLAKY, Verdict.BROKEN_ON_BASE)
        and not fails_only_by_its_cases(result)
    )
    return list({(entry.suite, entry.test, entry.driver, entry.gpu): entry for entry in entries}.values())


def _pattern(result: Result) -> str | None:
    """The longest phrases that all its failures have, in order. One alone is often only gtest's wording."""
    messages = [each.message for each in result.attempts if each.outcome not in FINE]
    phrases = dict.fromkeys(phrase[:_LONGEST_PHRASE].rstrip() for phrase in _PHRASE.findall(result.message))
    shared = [phrase for phrase in phrases if all(phrase in message for message in messages)]
    longest = sorted(shared, key=len, reverse=True)[:_MOST_PHRASES]
    while longest:
        in_order = (re.escape(phrase).replace(r"\ ", " ") for phrase in shared if phrase in longest)
        pattern = "(?s)" + ".*".join(in_order)
        if all(re.search(pattern, message) for message in messages):
            return pattern
        longest.pop()
    return None
