"""Concluding what a group and a run did on the GPU."""

from sqlalchemy import select

from testrack.core.devices import Gpu
from testrack.core.job_file.device_matching import exact_pattern
from testrack.core.outcomes import Outcome, Verdict
from testrack.core.vulkan.use import Seen
from testrack.messages.runs import Blame
from testrack.server.runs.modules import needs_of_groups
from testrack.server.runs.problems import note, note_on, title
from testrack.server.runs.recording.recorder import revise
from testrack.server.store.database import Transaction
from testrack.server.store.runs import counts
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.verdicts import gpu_use

_MOST_FAILURES = 200


def note_gpu_use(db: Transaction, group: Group) -> None:
    """The group has ended."""
    suite, totals = group.spec, group.gpu_totals
    for sentence in (*totals.unsupported.values(), *gpu_use.unnamed(suite, totals)):
        note_on(db, group, Blame.NOTICE, sentence)
    if totals.ignored_loss:
        message = f"{title(group)}: {totals.ignored_loss}"
        note(db, group.run, Blame.NOTICE, message, suite=group.suite, qualifies_verdict=True)
    is_phone = db.facts(group.kind_id).api is not None
    was_to_be_watched = suite.asks_for_tracing or (suite.trace is None and not is_phone)
    if was_to_be_watched and totals.reason:
        note_on(db, group, Blame.NOTICE, f"GPU use could not be watched: {totals.reason}")
    if not group.plan.is_whole:
        return
    idleness = gpu_use.idleness(suite, totals, names_vulkan=group.plan.fit.vulkan)
    if idleness and counts([group]).get(Outcome.PASSED):
        message = f"{title(group)}: {idleness}"
        note(db, group.run, Blame.NOTICE, message, suite=group.suite, qualifies_verdict=True)
    if set(suite.uses_gpu) - {"*"}:
        tests = db.scalars(select(Result.test).filter_by(group_id=group.id, case_of=None)).all()
        for sentence in gpu_use.unmatched(suite, tests):
            note_on(db, group, Blame.SUITE, sentence)


def unused_shaders(db: Transaction, run: Run) -> tuple[str, ...]:
    """Those of the table that no test used. Where tests did not get to run, that is not known."""
    if run.submission.selections or run.errors or counts(run.groups).get(Verdict.INFRA):
        return ()
    groups = [group for group in run.groups if group.gpu_totals.counts or group.plan.left_out]
    passes = list(zip(needs_of_groups(db.store, groups), (group.gpu_totals for group in groups), strict=True))
    return tuple(gpu_use.unused(passes))


def note_passes_elsewhere(db: Transaction, run: Run) -> None:
    """Where a failed test passed on another GPU. Only failures that may come from a dispatch get the hint."""
    groups = {group.id: group for group in run.groups}
    if run.submission.question and run.submission.question.kind != "base":
        return
    if len({kind_id for group in run.groups for kind_id in group.counts}) < 2:
        return
    failures = select(Result).filter_by(run_id=run.id).where(Result.verdict.in_([Verdict.NEW, Verdict.FLAKY]))
    for row in db.scalars(failures.order_by(Result.id).limit(_MOST_FAILURES)).all():
        use, here = row.judgement.gpu_use, db.facts(row.kind_id)
        if use and use.seen is not Seen.UNOBSERVED and not use.dispatches:
            continue
        twins = [key for key, group in groups.items() if group.suite == groups[row.group_id].suite]
        passed = select(Result.kind_id).filter_by(test=row.test, outcome=Outcome.PASSED)
        kinds = [db.facts(kind_id) for kind_id in db.scalars(passed.where(Result.group_id.in_(twins)))]
        others = [each for each in kinds if each.profile and Gpu.of(each) != Gpu.of(here)]
        if best := min(others, key=lambda each: each.driver != "swiftshader", default=None):
            name = exact_pattern(best.driver, best.gpu) if best.driver == here.driver else best.driver
            revise(groups[row.group_id], row, row.judgement.model_copy(update={"passes_on": name}))
