"""Noting what went wrong outside any test."""

from testrack.core.harnesses.signature import signature
from testrack.messages.runs import Blame, Problem
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Run

_MOST_OF_A_BLAME = 100


def note(
    db: Transaction,
    run: Run,
    blame: Blame,
    message: str,
    *,
    suite: str | None = None,
    build: str | None = None,
    log: bytes = b"",
    qualifies_verdict: bool = False,
) -> None:
    """The same thing said twice, as by each device of a group, is kept once."""
    like = [problem for problem in run.problems if problem.blame is blame]
    if len(like) >= _MOST_OF_A_BLAME or signature(message) in {signature(each.message) for each in like}:
        return
    log_range = db.store.logs.append(run.id, [log])[0] if log else None
    run.problems += (
        Problem(
            blame=blame,
            message=message,
            suite=suite,
            build=build,
            log_range=log_range,
            qualifies_verdict=qualifies_verdict,
        ),
    )


def note_on(db: Transaction, group: Group, blame: Blame, message: str, log: bytes = b"") -> None:
    note(db, group.run, blame, f"{title(group)}: {message}", suite=group.suite, log=log)


def title(group: Group) -> str:
    return f'suite "{group.suite}"' + (f" on {group.name}" if group.name else "")
