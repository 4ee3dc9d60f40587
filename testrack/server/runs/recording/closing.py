"""The end of a group, and of a run."""

from collections.abc import Iterator, Sequence

from sqlalchemy import delete, func, select

from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.runs import Blame, BuildState, Status
from testrack.server.runs.problems import note, note_on
from testrack.server.runs.recording.gpu_use import note_gpu_use, note_passes_elsewhere, unused_shaders
from testrack.server.runs.recording.recorder import revise
from testrack.server.runs.recording.unfinished import write_off
from testrack.server.store.database import Transaction
from testrack.server.store.runs import counts
from testrack.server.store.schema.runs import AT_ONCE, Group, Result, Run
from testrack.server.store.schema.work import Batch, Queue
from testrack.server.verdicts import overall
from testrack.server.verdicts.judging import UNEXPECTED_PASS, fails_only_by_its_cases


def close_groups(db: Transaction, groups: Sequence[Group]) -> None:
    """Every batch of them is done."""
    ids = [group.id for group in groups]
    db.execute(delete(Queue).where(Queue.group_id.in_(ids)))
    tests = select(Result.group_id, func.count()).where(Result.group_id.in_(ids), Result.case_of.is_(None))
    recorded = dict(db.execute(tests.group_by(Result.group_id)).all())
    for group in groups:
        group.closed = True
        if group.listed is not None:
            _check(db, group, recorded.get(group.id, 0))


def _check(db: Transaction, group: Group, recorded: int) -> None:
    if recorded != group.listed:
        note_on(db, group, Blame.FARM, f"{group.listed} tests were listed, but {recorded} have a result")
    if group.spec.reports_cases:
        _excuse_commands(db, group)
    for shortfall in _shortfalls(db, group):
        note_on(db, group, Blame.SUITE, shortfall)
    note_gpu_use(db, group)
    if any(entry.expect == "fail" for entry in group.run.submission.job.expectations):
        passes = select(Result.test, Result.judgement).filter_by(group_id=group.id, outcome=Outcome.PASSED)
        for test, judgement in db.execute(passes):
            if judgement.note == UNEXPECTED_PASS:
                note_on(db, group, Blame.NOTICE, f"{test} was {UNEXPECTED_PASS}")


def _excuse_commands(db: Transaction, group: Group) -> None:
    """An expectation for each of a command's failed cases covers the command too."""
    red = select(Result).filter_by(group_id=group.id).where(Result.verdict.in_([Verdict.NEW, Verdict.FLAKY]))
    with_red_cases = set(db.scalars(red.with_only_columns(Result.case_of).distinct()))
    for row in db.scalars(red.where(Result.case_of.is_(None))).all():
        if row.test not in with_red_cases and fails_only_by_its_cases(row.judgement):
            known = {"verdict": Verdict.KNOWN, "note": "Each of its failed cases is known."}
            revise(group, row, row.judgement.model_copy(update=known))


def _shortfalls(db: Transaction, group: Group) -> Iterator[str]:
    # What the suite demands of a whole pass does not bind a few selected tests.
    if group.plan.tests or group.plan.unlisted:
        return
    suite = group.spec
    totals = counts([group])
    if precedent := group.plan.precedent:  # What was left out would have run.
        totals = totals | {Outcome.PASSED: totals.get(Outcome.PASSED, 0) + precedent.passes}
    if shortfall := overall.too_few(suite, totals, excused=group.excused):
        yield shortfall
    if suite.require:
        rows = db.execute(select(Result.test, Result.outcome, Result.verdict).filter_by(group_id=group.id))
        yield from overall.unmet(suite.require, {test: (outcome, verdict) for test, outcome, verdict in rows})


def has_failed_fast(run: Run) -> bool:
    """It has failed, and is to go no further."""
    return run.submission.fail_fast and overall.status(counts(run.groups), run.problems) is Status.FAILED


def finish(db: Transaction, run: Run) -> None:
    if run.submission.list_only:  # Nothing ran, so it must not look green in any history.
        note(db, run, Blame.NOTICE, "the run was not to execute its tests")
        _seal(db, run, Status.CANCELLED)
        return
    totals = counts(run.groups)
    would_pass = overall.status(totals, run.problems) is Status.PASSED
    # That a child run had nothing to execute is an answer like any other.
    has_left_out = any(group.plan.left_out for group in run.groups)
    if would_pass and not (overall.executed(totals) or run.parent_id or has_left_out):
        selected = [test for selection in run.submission.selections for test in selection.tests]
        no_match = f"nothing ran: no test matches {', '.join(dict.fromkeys(selected[:5]))}"
        note(db, run, Blame.SUITE, no_match if selected and not totals else overall.NOTHING_RAN)
    note_passes_elsewhere(db, run)
    run.unused_shaders = () if has_left_out else unused_shaders(db, run)
    _seal(db, run, overall.status(totals, run.problems))


def abort(db: Transaction, run: Run, status: Status, reason: str, blame: Blame = Blame.FARM) -> None:
    """End a run and its children now. Its leases' holders are told to stop, and keep them until they do."""
    if run.status.is_final:
        return
    for child in db.scalars(select(Run).filter_by(parent_id=run.id, finished_at=None)).all():
        abort(db, child, status, reason)
    for batch in db.scalars(select(Batch).filter_by(run_id=run.id)).all():
        write_off(db, batch.queue.group, batch.tests, reason)
        db.delete(batch)
    db.execute(delete(Queue).filter_by(run_id=run.id))
    for build in run.builds:
        if not build.state.is_final:
            build.state, build.message = BuildState.SKIPPED, reason
    note(db, run, blame, reason)
    _seal(db, run, status)


def _is_whole(run: Run) -> bool:
    asked = run.submission
    if not run.groups or asked.selections or asked.device or asked.list_only or asked.experiment:
        return False
    is_complete = all(group.is_complete for group in run.groups)
    return is_complete and {group.suite for group in run.groups} == asked.job.suites.keys()


def _seal(db: Transaction, run: Run, status: Status) -> None:
    run.status, run.finished_at, run.waiting, run.unplanned = status, db.now, None, ()
    run.is_whole = _is_whole(run)
    if run.parent_id:
        db.get_one(Run, run.parent_id).due_at = AT_ONCE
