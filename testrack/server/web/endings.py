"""How the dashboard shows a run that asked a question. Its status is only that of its own tests."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import undefer

from testrack.messages.answers import (
    BisectionAnswer,
    DivergenceAnswer,
    DivergenceEnding,
    ProofAnswer,
    ProofEnding,
)
from testrack.messages.runs import RunKind, RunSummary, Status
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run

_QUESTIONS = (RunKind.BISECTION, RunKind.PROOF, RunKind.DIVERGENCE, RunKind.LISTING)


class Headline(NamedTuple):
    look: Status
    """The status whose colour and mark it has."""
    word: str
    detail: str = ""
    commit: str | None = None


def of_runs(db: Transaction, runs: Sequence[RunSummary]) -> dict[int, Headline]:
    ids = [run.id for run in runs if run.kind in _QUESTIONS and run.status.is_final]
    rows = db.scalars(select(Run).where(Run.id.in_(ids)).options(undefer(Run.answer))) if ids else ()
    return {run.id: ending for run in rows if (ending := _ending(run))}


def _ending(run: Run) -> Headline | None:
    match answer := run.answer:
        case BisectionAnswer(first_bad=str(commit)):
            return Headline(Status.PASSED, "found", "the first bad commit is", commit)
        case BisectionAnswer(candidates=[_, *_]):
            return Headline(Status.ERROR, "narrowed", f"to {len(answer.candidates)} commits")
        case BisectionAnswer():
            return Headline(Status.ERROR, "no answer", _words(answer.ending))
        case ProofAnswer(ending=ProofEnding.PROVEN):
            return Headline(Status.PASSED, "proven")
        case ProofAnswer():
            look = Status.ERROR if answer.ending is ProofEnding.FARM_TROUBLE else Status.FAILED
            return Headline(look, "not proven", _words(answer.ending))
        case DivergenceAnswer(ending=DivergenceEnding.SAME):
            return Headline(Status.PASSED, "same")
        case DivergenceAnswer(ending=DivergenceEnding.UNOBSERVED):
            return Headline(Status.ERROR, "no answer", answer.reason)
        case DivergenceAnswer():
            word = "diverges" if answer.ending is DivergenceEnding.FOUND else _words(answer.ending)
            where = (f"at dispatch {answer.dispatch}" if answer.dispatch else "", answer.shader)
            return Headline(Status.FAILED, word, ", ".join(filter(None, where)))
    return Headline(Status.PASSED, "listed") if run.kind is RunKind.LISTING and not run.errors else None


def _words(ending: str) -> str:
    return ending.replace("_", " ")
