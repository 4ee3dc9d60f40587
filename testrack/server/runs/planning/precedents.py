"""For `--affected`: finding a suite's pass at the base, and how its files have changed since."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

from testrack.builder import changes
from testrack.core.errors import TestrackError
from testrack.core.job_file.job import Job
from testrack.core.job_file.patterns import matches
from testrack.core.outcomes import Outcome
from testrack.core.sources import Snapshot
from testrack.core.storage.blobs import LostBlobError
from testrack.core.vulkan.coverage import some_of
from testrack.core.wire.work import Payload
from testrack.messages.questions import AgainstBase
from testrack.server.runs.submitting.new_run import checkout_of
from testrack.server.scheduling.eligibility import Precedent
from testrack.server.scheduling.passes import Pass
from testrack.server.store.database import Store, Transaction
from testrack.server.store.passes import whole_passes
from testrack.server.store.schema.runs import Group, Run


class Changed(NamedTuple):
    shaders: tuple[str, ...] = ()
    """By the names that they had at the base."""
    named: tuple[str, ...] = ()
    """Those that the suite asks for itself, and does not just get with its build's outputs."""


def with_precedents(db: Transaction, run: Run, suite: str, passes: list[Pass]) -> list[Pass] | None:
    """None while the base is being checked out, or files have yet to be compared."""
    question = run.submission.question
    if not (isinstance(question, AgainstBase) and question.affected) or any(
        each.plan.tests for each in passes
    ):
        return passes
    if isinstance(question.base, Snapshot):
        commit = question.base.commit
    elif (checkout := checkout_of(db, run, question.base)).status.is_final:
        commit = checkout.commit
    else:
        return None
    found = []
    for each in passes:
        with db.store.readings.putting_off():
            found.append(_precedent(db, run, suite, each, commit))
    if len(found) < len(passes):
        return None
    if run.submission.job.suites[suite].reference_driver and not all(each.left_out for each in found):
        found = [Precedent(reason="its drivers' outputs are compared with each other")] * len(found)
    return [
        replace(each, plan=each.plan.model_copy(update={"precedent": precedent}))
        for each, precedent in zip(passes, found, strict=True)
    ]


def _precedent(db: Transaction, run: Run, suite: str, now: Pass, commit: str | None) -> Precedent:
    earlier = whole_passes(db, run, suite, now.name, commit) if commit else ()
    then = next((group for group in earlier if {*now.plan.kind_ids} <= {*group.plan.kind_ids}), None)
    if then is None:
        return Precedent(reason="no earlier run has it at the base's commit, on the same GPUs and drivers")
    day = date.fromtimestamp(then.run.created_at)
    if _settings(run.submission.job, suite, db.today) != _settings(then.run.submission.job, suite, day):
        return Precedent(reason="its settings or expectations changed")
    if any(error.suite in (None, suite) for error in then.run.errors):
        return Precedent(reason=f"it had an error in run {then.run_id}")
    used = then.gpu_totals.shaders  # They can be those of another suite in its folder.
    compared = (then.plan.payload, now.plan.payload, then.spec.paths(), used, _trees(run, then))
    try:
        changed = db.reading(run, compared, partial(_changed_shaders, db.store, *compared))
    except (LostBlobError, FileNotFoundError):
        return Precedent(reason=f"the files of run {then.run_id} are no longer kept")
    except TestrackError as doubt:
        return Precedent(reason=str(doubt))
    return _with_other_shaders(then, changed) if changed.shaders else _with_the_same_files(now, then)


def _with_other_shaders(then: Group, changed: Changed) -> Precedent:
    totals = then.gpu_totals
    if changed.named and not (totals.has_instance or totals.shaders or totals.reason):
        return Precedent(
            reason=f"it names {min(changed.named)} and never started Vulkan, so it may read that file"
        )
    reason = f"each passed in run {then.run_id} without using {', '.join(some_of(changed.shaders))}"
    return Precedent(reason=reason, group_id=then.id, changed_shaders=changed.shaders)


def _with_the_same_files(now: Pass, then: Group) -> Precedent:
    categories = {category for counts in then.counts.values() for category in counts}
    if not (then.counts.keys() <= {*now.plan.kind_ids} and categories <= {Outcome.PASSED, Outcome.SKIPPED}):
        return Precedent(reason=f"it did not wholly pass on these devices in run {then.run_id}")
    reason = f"the same program, files and settings passed in run {then.run_id}"
    return Precedent(reason=reason, group_id=then.id, left_out=then.listed or 0)


def _settings(job: Job, suite: str, day: date) -> object:
    expectations = [each for each in job.expectations if matches(suite, each.suite) and not each.expired(day)]
    return job.suites[suite].model_dump_json(), expectations


def _trees(run: Run, then: Group) -> tuple[str, str] | None:
    """The old and the new source, if nothing else can have made the programs differ."""
    assert run.snapshot and then.run.snapshot
    old, new = then.run.submission, run.submission
    same_recipes = then.spec.build and all(old.job.builds[n] == new.job.builds[n] for n in then.spec.build)
    return (
        (then.run.snapshot.bundle, run.snapshot.bundle) if same_recipes and old.inputs == new.inputs else None
    )


def _changed_shaders(
    store: Store,
    then: Payload,
    now: Payload,
    paths: Sequence[str],
    used: frozenset[str],
    trees: tuple[str, str] | None,
) -> Changed:
    """Raises `DoubtError` if anything else may differ."""
    old, new = (store.bundle(each.bundle).under([*each.paths, *used]) for each in (then, now))
    if old.files == new.files:
        return Changed()
    sources = (store.bundle(trees[0]), store.bundle(trees[1])) if trees else None
    replaced = changes.replaced_modules(old, new, store.blobs, sources)
    names = changes.names_of(replaced, old, store.bundle(then.bundle), store.blobs)
    return Changed(tuple(sorted(names)), tuple(names & old.under(paths).files.keys()))
