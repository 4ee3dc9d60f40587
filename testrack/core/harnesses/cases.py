"""The cases that one command reports, and what they mean for the command."""

from collections.abc import Iterable, Sequence

from testrack.core.harnesses.output import CASE_LIMIT, with_problems
from testrack.core.harnesses.rows import QUOTE_LIMIT_CHARS
from testrack.core.outcomes import Cause, Outcome
from testrack.core.wire.events import Attempt

_NAMES_SHOWN = 5


def named_after(test: str, cases: Sequence[Attempt]) -> list[Attempt]:
    names = numbered(
        f"{test}/{' '.join(case.test[:QUOTE_LIMIT_CHARS].split()) or 'unnamed'}" for case in cases
    )
    return [
        case.model_copy(update={"test": name, "case_of": test})
        for name, case in zip(names, cases, strict=True)
    ]


def numbered(names: Iterable[str]) -> list[str]:
    """Equal names get ` #2`, ` #3`..., so that a pass can never stand in for a failure."""
    uses: dict[str, int] = {}
    for plain in names:
        name = plain
        while name in uses:
            uses[plain] += 1
            name = f"{plain} #{uses[plain]}"
        uses[name] = 1
    return list(uses)


def with_cases(attempt: Attempt, cases: Sequence[Attempt]) -> Attempt:
    """The command's own attempt, in the light of its cases."""
    if len(cases) > CASE_LIMIT:
        return with_problems(attempt, [f"The command reported more than {CASE_LIMIT:,} cases: split it."])
    if attempt.outcome is not Outcome.PASSED:
        return attempt
    if not cases:
        return with_problems(attempt, ["The command reported no case: check `cases` against its output."])
    if failed := [case.test for case in cases if case.outcome not in (Outcome.PASSED, Outcome.SKIPPED)]:
        more = f" and {len(failed) - _NAMES_SHOWN} more" if len(failed) > _NAMES_SHOWN else ""
        attempt = attempt.model_copy(update={"cause": Cause.FAILED_CASES})
        attempt = with_problems(attempt, [f"Failed cases: {', '.join(failed[:_NAMES_SHOWN])}{more}"])
    elif all(case.outcome is Outcome.SKIPPED for case in cases):
        attempt = attempt.model_copy(
            update={"outcome": Outcome.SKIPPED, "message": "Every case was skipped."}
        )
    return attempt.model_copy(update={"sums_up": True})
