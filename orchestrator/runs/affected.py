"""Leaving out the tests that a change cannot affect. Any doubt leaves out none."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime

from sqlalchemy import select

from jobs.build import changes
from jobs.errors import TestrackError
from jobs.outcomes import Outcome
from jobs.sources import Snapshot
from jobs.spec.job import Job
from jobs.spec.patterns import matches
from jobs.vulkan.coverage import some_of
from jobs.vulkan.use import UNNAMED, GpuUse, Seen
from orchestrator.messages.inquiries import AgainstBase
from orchestrator.messages.results import Judgement
from orchestrator.runs.base_tree import checkout_of
from orchestrator.scheduling.eligibility import Precedent
from orchestrator.scheduling.passes import Pass
from orchestrator.store.database import Transaction
from orchestrator.store.passes import whole_passes
from orchestrator.store.results import storable
from orchestrator.store.schema.runs import Group, Result, Run


def with_precedents(db: Transaction, run: Run, suite: str, passes: list[Pass]) -> list[Pass] | None:
    """None while the base is being checked out."""
    inquiry = run.submission.inquiry
    if not (isinstance(inquiry, AgainstBase) and inquiry.affected) or any(each.plan.tests for each in passes):
        return passes
    if isinstance(inquiry.base, Snapshot):
        commit = inquiry.base.commit
    elif (checkout := checkout_of(db, run, inquiry.base)).status.is_final:
        commit = checkout.commit
    else:
        return None
    found = [_precedent(db, run, suite, each, commit) for each in passes]
    if run.submission.job.suites[suite].reference_driver and not all(each.left_out for each in found):
        found = [Precedent(reason="its drivers' outputs are compared with each other")] * len(found)
    return [
        replace(each, plan=each.plan.model_copy(update={"precedent": precedent}))
        for each, precedent in zip(passes, found, strict=True)
    ]


def affected_tests(
    db: Transaction, group: Group, tests: list[str], fixtures: Mapping[str, Sequence[str]]
) -> list[str]:
    """Of a group's listed tests, those that are to run."""
    precedent = group.plan.precedent
    if precedent is None or precedent.group_id is None:
        return tests
    rows = select(Result.test, Result.kind_id, Result.judgement)
    earlier = db.execute(rows.filter_by(group_id=precedent.group_id, case_of=None)).all()
    changed = set(precedent.changed_shaders)
    in_set_up = any(
        use and changed & set(use.set_up_shaders) for use in _uses(row.judgement for row in earlier)
    )
    if in_set_up or not {row.test for row in earlier} <= set(map(storable, tests)):
        why = "a changed shader is used in a shared set-up" if in_set_up else "its list of tests changed"
        group.plan = group.plan.model_copy(update={"precedent": Precedent(reason=why)})
        return tests
    spared = {
        row.test
        for row in earlier
        if row.kind_id in precedent.kind_ids and _is_spared(row.judgement, changed)
    }
    required = group.spec.require
    wanted = {
        test for test in tests if storable(test) not in spared or any(matches(test, p) for p in required)
    }
    wanted.update(*(fixtures.get(test, ()) for test in [*wanted]))
    kept = [test for test in tests if test in wanted]
    counted = precedent.model_copy(update={"left_out": len(tests) - len(kept)})
    if not counted.left_out:
        counted = Precedent(reason="each used a changed shader, is required, or has no record of its shaders")
    group.plan = group.plan.model_copy(update={"precedent": counted})
    return kept


def _uses(judgements: Iterable[Judgement]) -> Iterator[GpuUse | None]:
    return (attempt.gpu_use for judgement in judgements for attempt in judgement.attempts)


def _is_spared(judgement: Judgement, changed: set[str]) -> bool:
    """Only a pass that was watched throughout, and whose modules all have names, shows that."""
    return judgement.outcome is Outcome.PASSED and all(
        use
        and use.seen is not Seen.UNOBSERVED
        and not use.reason
        and not any(name in changed or name.startswith(UNNAMED) for name in use.shaders)
        for use in _uses([judgement])
    )


def _precedent(db: Transaction, run: Run, suite: str, now: Pass, commit: str | None) -> Precedent:
    kind_ids = {device.kind_id for device in now.devices}
    earlier = whole_passes(db, run, suite, now.name, commit) if commit else ()
    then = next((group for group in earlier if group.counts.keys() & kind_ids), None)
    if then is None:
        return Precedent(reason="no earlier run has it at the base's commit, on the same GPU and driver")
    try:
        changed = sorted(_changed_shaders(db, run, now, then))
    except changes.DoubtError as doubt:
        return Precedent(reason=str(doubt))
    except (TestrackError, FileNotFoundError):
        return Precedent(reason=f"the files of run {then.run_id} are no longer kept")
    found = {"group_id": then.id, "kind_ids": tuple(kind_ids), "changed_shaders": tuple(changed)}
    if changed:
        reason = f"they passed in run {then.run_id} without using {', '.join(some_of(changed))}"
        return Precedent.model_validate(found | {"reason": reason})
    standings = {standing for counts in then.counts.values() for standing in counts}
    # What was skipped might run on a further kind of device.
    is_alike = (
        then.counts.keys() == kind_ids if Outcome.SKIPPED in standings else then.counts.keys() <= kind_ids
    )
    if not (is_alike and standings <= {Outcome.PASSED, Outcome.SKIPPED}):
        return Precedent(reason=f"it did not wholly pass on these devices in run {then.run_id}")
    reason = f"the same program, files and settings passed in run {then.run_id}"
    return Precedent.model_validate(found | {"reason": reason, "left_out": then.listed})


def _changed_shaders(db: Transaction, run: Run, now: Pass, then: Group) -> set[str]:
    """By the names that they had then. Raises `DoubtError` if anything else may differ."""
    assert run.snapshot and then.run.snapshot
    job, old_job, bundle = run.submission.job, then.run.submission.job, db.store.bundle
    day = datetime.fromtimestamp(then.run.created_at, UTC).date()
    if _settings(job, then.suite, db.today) != _settings(old_job, then.suite, day):
        raise changes.DoubtError("its settings or expectations changed")
    if any(error.suite in (None, then.suite) for error in then.run.errors):
        raise changes.DoubtError(f"it had an error in run {then.run_id}")
    old, new = (bundle(each.bundle).under(each.paths) for each in (then.plan.payload, now.plan.payload))
    if old.files == new.files:
        return set()
    is_code_unchanged = (
        bool(then.spec.build)
        and all(job.builds[name] == old_job.builds[name] for name in then.spec.build)
        and run.submission.inputs == then.run.submission.inputs
        and changes.only_shaders_differ(bundle(then.run.snapshot.bundle), bundle(run.snapshot.bundle))
    )
    locate = db.store.blobs.path
    replaced = changes.replaced_modules(old, new, locate, is_code_unchanged=is_code_unchanged)
    return changes.names_of(replaced, old, bundle(then.plan.payload.bundle), locate)


def _settings(job: Job, suite: str, day: date) -> object:
    expectations = [each for each in job.expectations if matches(suite, each.suite) and not each.expired(day)]
    return job.suites[suite].model_dump_json(), expectations
