"""The batches that wait for a device: putting them in, and handing them out."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import bindparam, select
from sqlalchemy.orm import contains_eager

from testrack.core.job_file.job import DeviceSuite
from testrack.core.outcomes import Outcome
from testrack.core.vulkan.spirv import Needs
from testrack.core.wire.work import Payload, SuiteWork
from testrack.server.runs.modules import needs_in
from testrack.server.runs.planning.programs import programs_of, tracing_of
from testrack.server.scheduling.batching import cut
from testrack.server.scheduling.eligibility import Candidate, Requirement
from testrack.server.store.bulk import results_of
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Result, Run
from testrack.server.store.schema.work import Batch, Queue

_FIRST_RANK = -1e10
_LISTING_RANK = -1e9
_RERUNS_PER_BATCH = 10
_LOOK_AHEAD = 8
_PAGE_GROWTH = 8
_BATCHES = (
    select(Batch)
    .join(Batch.queue)
    .join(Queue.group)
    .options(contains_eager(Batch.queue).contains_eager(Queue.group).defer(Group.gpu_totals))
)
_HELD = _BATCHES.where(Batch.lease_id.in_(bindparam("ids"))).execution_options(autoflush=False)
_WAITING = (
    _BATCHES.where(Batch.run_id == bindparam("run_id"), Batch.lease_id.is_(None), ~Queue.held)
    .where(Group.pin.is_(None) | Group.pin.in_(bindparam("names")))
    .order_by(Batch.breadth, Batch.rank, Batch.id)
    .offset(bindparam("seen"))
    .limit(bindparam("page"))
)


def members(group: Group, devices: Sequence[Candidate]) -> list[Candidate]:
    if group.pin:
        devices = [device for device in devices if device.name == group.pin]
    return group.plan.fit.among(devices)


def takers(queue: Queue, devices: Sequence[Candidate]) -> list[Candidate]:
    return queue.requirement.among(members(queue.group, devices))


def distinct_needs(db: Transaction, group: Group, paths: Sequence[str]) -> dict[str, Needs]:
    """One module stands for all that need the same."""
    modules = needs_in(db.store, group.plan.payload, paths)
    first_names = {needs: name for name, needs in reversed(modules.items())}
    return {name: needs for needs, name in first_names.items()}


def open_queue(db: Transaction, group: Group, requirement: Requirement, breadth: int, *, held: bool) -> Queue:
    queue = Queue(run_id=group.run.id, group=group, requirement=requirement, breadth=breadth, held=held)
    db.add(queue)
    return queue


def ask_for_listing(db: Transaction, group: Group, devices: Sequence[Candidate]) -> None:
    # The lister gets all the suite's files, so it had better be a device that can use them.
    common = Requirement(shaders=distinct_needs(db, group, group.spec.needs_shaders.get("*", ())))
    able = common.among(members(group, devices))
    breadth = 1 if group.pin else len(able or devices)
    queue = open_queue(db, group, common if able else Requirement(), breadth, held=False)
    db.add(Batch(run_id=queue.run_id, queue=queue, breadth=breadth, rank=_LISTING_RANK, repeat=1))


def enqueue(
    db: Transaction,
    queue: Queue,
    tests: Sequence[str],
    history: dict[str, float],
    *,
    repeat: int,
    losses: int = 0,
    first: bool = False,
    together: Iterable[Sequence[str]] = (),
) -> None:
    """`first` puts the batches ahead of even the listings, whatever their length."""
    batches = cut(tests, history, devices=queue.breadth, startup_s=queue.group.startup_s, together=together)
    common = {"run_id": queue.run_id, "queue": queue, "breadth": queue.breadth, "losses": losses}
    for each in batches:
        rank = _FIRST_RANK if first else -each.estimate_s * repeat
        db.add(Batch(**common, tests=each.tests, repeat=repeat, rank=rank))


def held_by(db: Transaction, lease_ids: Sequence[int]) -> dict[int | None, Batch]:
    """By lease, as last flushed."""
    return {batch.lease_id: batch for batch in db.scalars(_HELD, {"ids": lease_ids})} if lease_ids else {}


def take(db: Transaction, run_id: int, devices: Sequence[Candidate]) -> dict[int, Batch]:
    """The run's next batch for each device that can get one, by device id. The caller sets `lease_id`."""
    waiting, names = list(devices), [device.name for device in devices]
    taken: dict[int, Batch] = {}
    # With a few batches to spare, a device that has a choice leaves the others what they can run.
    seen, page = 0, len(devices) + min(len(devices) - 1, _LOOK_AHEAD)
    while waiting:
        asked = {"run_id": run_id, "names": names, "seen": seen, "page": page}
        batches = db.scalars(_WAITING, asked).all()
        able = {queue: takers(queue, waiting) for queue in {batch.queue for batch in batches}}
        choices = Counter(device.id for of_queue in able.values() for device in of_queue)
        turns = {
            queue: iter(sorted(of_queue, key=lambda device: choices[device.id]))
            for queue, of_queue in able.items()
        }
        for batch in batches:
            if device := next((each for each in turns[batch.queue] if each.id not in taken), None):
                taken[device.id] = batch
        if len(batches) < page:
            break
        waiting = [device for device in waiting if device.id not in taken]
        seen, page = seen + page, page * _PAGE_GROWTH
    return taken


def work(db: Transaction, batch: Batch, device: Candidate, last_workdir: str | None) -> SuiteWork:
    """`last_workdir` is that of the batch which the device has just done."""
    group = batch.queue.group
    suite = group.spec
    return SuiteWork(
        name=group.suite,
        programs=programs_of(group.suite, suite, group.plan.programs, batch.tests),
        filter=suite.filter,
        catalog=group.plan.catalog,
        tracing=tracing_of(suite, group.run.submission.job.suites.values(), group.plan.capture),
        identical=isinstance(suite, DeviceSuite) and suite.identical,
        retries=suite.retries,
        verbose=group.run.submission.verbose,
        fail_fast=group.run.submission.fail_fast,
        payload=group.plan.payload,
        companions=() if last_workdir == group.plan.payload.workdir else _companions(group.run, device),
        tests=batch.tests,
        repeat=batch.repeat,
        reruns=max(0, min(group.reruns_left, _RERUNS_PER_BATCH)),
        references=_references(db, group, batch.tests or ()),
    )


def _companions(run: Run, device: Candidate) -> tuple[Payload, ...]:
    """Which device gets which suite is chance. With these in place, the next run has nothing to push."""
    if len(run.submission.job.suites) == 1:
        return ()
    paths: dict[tuple[str, str], set[str]] = {}
    for group in run.groups:
        if group.plan.is_small and members(group, [device]):
            payload = group.plan.payload
            paths.setdefault((payload.workdir, payload.bundle), set()).update(payload.paths)
    return tuple(
        Payload(workdir=workdir, bundle=bundle, paths=tuple(sorted(each)))
        for (workdir, bundle), each in paths.items()
    )


def awaits_reference(group: Group) -> bool:
    reference = _reference_of(group)
    return reference is not None and not reference.closed


def _reference_of(group: Group) -> Group | None:
    """The group whose outputs this one's are compared with."""
    if group.plan.is_reference or not group.spec.reference_driver:
        return None
    return next(other for other in group.run.groups if other.suite == group.suite and other.plan.is_reference)


def _references(db: Transaction, group: Group, tests: Sequence[str]) -> dict[str, dict[str, str]] | None:
    if (reference := _reference_of(group)) is None:
        return None
    passed = select(Result).filter_by(outcome=Outcome.PASSED).where(results_of(db, reference.id, tests))
    return {result.test: result.judgement.attempts[-1].files for result in db.scalars(passed)}
