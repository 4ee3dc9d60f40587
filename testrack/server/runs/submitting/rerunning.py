"""Asking again for what failed."""

from itertools import chain

from sqlalchemy import func, select

from testrack.core.errors import InputError
from testrack.core.outcomes import Verdict
from testrack.messages.nights import Changes
from testrack.messages.questions import Bisection, Divergence, Proof
from testrack.messages.runs import Blame, BuildState, Status
from testrack.messages.submission import Place, Selection, selections_for
from testrack.server.runs.submitting.new_run import submit
from testrack.server.runs.submitting.unstarted import PLACEHOLDER_SUITE
from testrack.server.store.database import Transaction
from testrack.server.store.results import describe
from testrack.server.store.runs import counts
from testrack.server.store.schema.runs import Group, Result, Run


def check_files(db: Transaction, run: Run) -> None:
    """It may have to hash them, so call it before taking the write lock."""
    if run.snapshot and db.store.blobs.missing([run.snapshot.bundle, *run.submission.bundles]):
        raise InputError(f"the files of run {run.id} are damaged or no longer kept; submit its job again")


def rerun_failures(db: Transaction, run: Run) -> Run:
    """A run of what failed or did not run, or of the same question. One that is under way is given again."""
    if not run.status.is_final:
        raise InputError(f"run {run.id} has not ended; wait for it, or cancel it")
    earlier = run.submission
    if PLACEHOLDER_SUITE in earlier.job.suites:
        raise InputError(f"run {run.id} never got a job, so there is nothing to rerun; mend what it reports")
    if under_way := db.scalar(select(Run).filter_by(scope=db.store.scope, finished_at=None, rerun_of=run.id)):
        return under_way
    source = run.snapshot or earlier.source
    if isinstance(earlier.question, Bisection) and run.commit:  # It needs the history too.
        source = earlier.source.model_copy(update={"ref": run.commit})
    changes = {
        "source": source,
        "selections": _selections(db, run),
        "branch": run.branch,
        "key": None,
        "schedule": None,
    }
    again = submit(db, earlier.model_copy(update=changes))
    again.rerun_of = run.id
    if run.changes and (to_time := run.changes.too_slow or run.changes.suspects):
        again.changes = Changes(is_compared=True, suspects=to_time)
    return again


def _selections(db: Transaction, run: Run) -> tuple[Selection, ...]:
    asked = run.submission
    is_question = isinstance(asked.question, Proof | Bisection | Divergence)
    if run.status is Status.PASSED and not is_question:
        raise InputError(f"nothing failed in run {run.id}")
    named = {build for suite in asked.job.suites.values() for build in suite.build}
    if not run.groups or _unbuilt(run) - named:  # Only the whole job makes a build that no suite names.
        return asked.selections
    # Such an error, as of a change that is too slow, is about the run's tests as a whole.
    is_general = any(error.blame is Blame.SUITE and not error.suite for error in run.errors)
    if not (is_question or is_general) and (owed := _of_suites(db, run, everything=False)):
        return owed
    return _of_suites(db, run, everything=True)


def _of_suites(db: Transaction, run: Run, *, everything: bool) -> tuple[Selection, ...]:
    selections = (_of_suite(db, run, name, everything=everything) for name in run.submission.suites)
    return tuple(chain.from_iterable(selections))


def _of_suite(db: Transaction, run: Run, name: str, *, everything: bool) -> list[Selection]:
    job = run.submission.job
    asked = [selection for selection in run.submission.selections if selection.suite == name] or [
        Selection(suite=name, as_in_job=True)
    ]
    groups = [group for group in run.groups if group.suite == name]
    lacking = [job.builds[build].platform for build in job.suites[name].build if build in _unbuilt(run)]
    if not groups or None in lacking:
        return asked
    selections = [
        selection.model_copy(update={"platform": platform, "as_in_job": False})
        for platform in lacking
        for selection in asked
        if selection.platform in (None, platform)
    ]
    blames = {error.blame for error in run.errors if error.suite == name}
    # The farm's fault is accounted for by the tests that it left out. Any other puts the passes in doubt.
    is_in_doubt = Blame.SUITE in blames or (Blame.FARM in blames and not any(map(_is_cut_short, groups)))
    for group in groups:
        if everything or is_in_doubt or _is_unlisted(group):
            selections.append(_as_planned(db, group, group.plan.tests))
        else:
            selections += _open_tests(db, group)
    return selections


def _unbuilt(run: Run) -> set[str]:
    failed = {build.name for build in run.builds if build.state is BuildState.FAILED}
    return failed | {error.build for error in run.errors if error.build}


def _is_unlisted(group: Group) -> bool:
    return group.listed is None and not group.plan.left_out


def _is_cut_short(group: Group) -> bool:
    return _is_unlisted(group) or Verdict.INFRA in counts([group])


def _open_tests(db: Transaction, group: Group) -> list[Selection]:
    """A failure goes back to its device, and a test that did not run to any that could have run it."""
    rows = select(Result).filter_by(run_id=group.run_id, group_id=group.id).order_by(Result.id)
    failed = db.scalars(rows.where(Result.verdict.in_([Verdict.NEW, Verdict.FLAKY])))
    build = {"platform": group.plan.fit.platform}
    selections = [
        selection.model_copy(update=build)
        for selection in selections_for(describe(db, row, group) for row in failed)
    ]
    names = rows.with_only_columns(func.coalesce(Result.case_of, Result.test))
    if not_run := db.scalars(names.where(Result.verdict == Verdict.INFRA)).all():
        selections.append(_as_planned(db, group, tuple(dict.fromkeys(not_run))))
    return selections


def _as_planned(db: Transaction, group: Group, tests: tuple[str, ...]) -> Selection:
    """These tests, for the group's one device, or else for the kinds of device that shared it."""

    def place(kind_id: int) -> Place:
        facts = db.facts(kind_id)
        where = {"platform": facts.platform, "driver": facts.driver, "gpu": facts.gpu}
        return Place(group=group.name, device=group.pin or group.device, **where)

    kind_ids = sorted({group.kind_id, *group.plan.kind_ids, *group.counts})
    return Selection(
        suite=group.suite,
        tests=tests,
        place=place(group.kind_id),
        peers=() if group.pin else tuple(map(place, kind_ids)),
        platform=group.plan.fit.platform,
    )
