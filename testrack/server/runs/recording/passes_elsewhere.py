"""Finding, for a test that failed on one GPU, another on which it passed."""

from sqlalchemy import select

from testrack.core.devices import Gpu
from testrack.core.job_file.device_matching import exact_pattern
from testrack.core.outcomes import Outcome, Verdict
from testrack.core.vulkan.use import Seen
from testrack.server.runs.recording.recorder import revise
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Result, Run

_MOST_FAILURES = 200


def note_passes_elsewhere(db: Transaction, run: Run) -> None:
    """Only failures that may come from a dispatch are worth the hint."""
    groups = {group.id: group for group in run.groups}
    if run.submission.inquiry and run.submission.inquiry.kind != "base":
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
