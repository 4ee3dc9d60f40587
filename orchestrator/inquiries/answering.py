"""Taking a run's inquiry as far as its child runs allow."""

from sqlalchemy import select

from orchestrator.inquiries import wording
from orchestrator.inquiries.bisecting import bisect
from orchestrator.inquiries.children import Children, UnansweredError
from orchestrator.inquiries.comparing import compare
from orchestrator.inquiries.diverging import diverge
from orchestrator.inquiries.nightly.comparing import advance_night, advance_rerun
from orchestrator.inquiries.proving import prove
from orchestrator.messages.answers import Answer
from orchestrator.messages.inquiries import AgainstBase, Bisection, Divergence, Inquiry, Proof
from orchestrator.messages.runs import Status
from orchestrator.runs import closing
from orchestrator.store.database import Transaction
from orchestrator.store.schema.runs import Run


def advance_inquiry(db: Transaction, run: Run) -> None:
    """The run's own work is done. It waits for a child run, or ends with its answer."""
    child = db.scalar(select(Run).filter_by(parent_id=run.id, finished_at=None))
    if child is None:
        # These are nothing without their answer. Any other run still has its own tests' verdict.
        is_a_question = isinstance(run.submission.inquiry, Proof | Bisection | Divergence)
        cancelled = select(Run.id).filter_by(parent_id=run.id, status=Status.CANCELLED)
        if is_a_question and (step := db.scalar(cancelled.limit(1))):
            closing.abort(db, run, Status.CANCELLED, f"its child run {step} was cancelled")
            return
        try:
            _conclude(db, run)
            return
        except UnansweredError as question:
            child = question.child
    run.waiting = "; ".join(filter(None, [child.stage, child.waiting]))


def _conclude(db: Transaction, run: Run) -> None:
    if not run.submission.inquiry:
        (advance_rerun if run.rerun_of else advance_night)(db, run)
        return
    children = Children(db, run)
    run.answer = _answer(children, run.submission.inquiry)
    run.sections += wording.sections(run.answer, children.borrowed, has_errors=bool(run.errors))
    closing.finish(db, run)


def _answer(children: Children, inquiry: Inquiry) -> Answer:
    match inquiry:
        case AgainstBase():
            return compare(children, inquiry)
        case Proof():
            return prove(children, inquiry)
        case Bisection():
            return bisect(children, inquiry)
        case Divergence():
            return diverge(children, inquiry)
