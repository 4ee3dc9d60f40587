"""Taking a run's question as far as its child runs allow."""

from sqlalchemy import select

from testrack.messages.answers import Answer
from testrack.messages.questions import AgainstBase, Bisection, Divergence, Proof, Question
from testrack.messages.runs import Status
from testrack.server.questions import wording
from testrack.server.questions.bisecting import bisect
from testrack.server.questions.children import Children, UnansweredError
from testrack.server.questions.comparing import compare
from testrack.server.questions.diverging import diverge
from testrack.server.questions.nightly.comparing import advance_night, advance_rerun
from testrack.server.questions.proving import prove
from testrack.server.runs.recording import closing
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Run


def advance_question(db: Transaction, run: Run) -> None:
    """The run's own work is done. It waits for a child run, or ends with its answer."""
    child = db.scalar(select(Run).filter_by(parent_id=run.id, finished_at=None))
    if child is None:
        # These are nothing without their answer. Any other run still has its own tests' verdict.
        is_its_purpose = isinstance(run.submission.question, Proof | Bisection | Divergence)
        cancelled = select(Run.id).filter_by(parent_id=run.id, status=Status.CANCELLED)
        if is_its_purpose and (step := db.scalar(cancelled.limit(1))):
            closing.abort(db, run, Status.CANCELLED, f"its child run {step} was cancelled")
            return
        try:
            _conclude(db, run)
            return
        except UnansweredError as unanswered:
            child = unanswered.child
    run.waiting = "; ".join(filter(None, [child.stage, child.waiting]))


def _conclude(db: Transaction, run: Run) -> None:
    if not run.submission.question:
        (advance_rerun if run.rerun_of else advance_night)(db, run)
        return
    children = Children(db, run)
    run.answer = _answer(children, run.submission.question)
    run.sections += wording.sections(run.answer, children.borrowed, has_errors=bool(run.errors))
    closing.finish(db, run)


def _answer(children: Children, question: Question) -> Answer:
    match question:
        case AgainstBase():
            return compare(children, question)
        case Proof():
            return prove(children, question)
        case Bisection():
            return bisect(children, question)
        case Divergence():
            return diverge(children, question)
