"""A run's builds and its checkout, from the queue to their end."""

from collections.abc import Sequence

from sqlalchemy import select

from testrack.builder.errors import BUILDER_FAILED, CONDITION_IS_FALSE
from testrack.core.wire.events import BuildFailed, Built, CheckedOut, Declined
from testrack.core.wire.wants import Wants
from testrack.core.wire.work import TRUSTED, BuildWork, CheckoutWork
from testrack.messages.runs import Blame, BuildState
from testrack.server.runs.problems import note
from testrack.server.scheduling.eligibility import fits
from testrack.server.scheduling.passes import takers
from testrack.server.store import roster
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Build, Run
from testrack.server.store.schema.work import Worker

CHECKOUT = "(checkout)"
_MOST_LOSSES = 5
_MOST_DEVICES_NAMED = 10


def enqueue(db: Transaction, run: Run, name: str, work: CheckoutWork | BuildWork) -> Build:
    build = Build(run=run, name=name, work=work, state=BuildState.QUEUED, declined={}, queued_at=db.now)
    db.add(build)
    return build


def request(db: Transaction, run: Run, name: str) -> Build:
    """The run's build of that name, queued now if no suite has asked for it before."""
    assert run.snapshot
    job = run.submission.job
    wants = Wants.of(suite for suite in job.suites.values() if name in suite.build).outside_of(job.inputs)
    if (job.builds[name].platform or "").startswith("linux"):  # Or `uses_gpu` would change its cache key.
        wants = wants.model_copy(update={"stand_in": False})
    work = BuildWork(
        folder_key=f"{run.job}/{name}",
        trust=run.submission.trust,
        source=run.snapshot.bundle,
        source_name=run.submission.source_name or "source",
        build=job.builds[name],
        wants=wants.model_copy(update={"paths": ()}) if job.builds[name].lists_its_outputs else wants,
    )
    return next((build for build in run.builds if build.name == name), None) or enqueue(db, run, name, work)


def skip(db: Transaction, build: Build, reason: str) -> None:
    build.state, build.message = BuildState.SKIPPED, reason
    if isinstance(build.work, CheckoutWork):
        note(db, build.run, Blame.FARM, f"the source could not be checked out: {reason}")
    elif build.work.build.required:
        note(db, build.run, Blame.FARM, f'build "{build.name}" is required, but {reason}', build=build.name)


def cached_bundle(db: Transaction, key: str, trust: str) -> str | None:
    """A pull request may use what trusted code built, but never the other way round."""
    newest_first = select(Build).filter_by(key=key, state=BuildState.BUILT).order_by(Build.id.desc())
    for build in db.scalars(newest_first):
        is_usable = isinstance(build.work, BuildWork) and build.work.trust in (TRUSTED, trust)
        if is_usable and build.bundle and not db.store.blobs.missing([build.bundle]):
            return build.bundle
    return None


def record(
    db: Transaction, build: Build, builder: str, event: CheckedOut | Built | BuildFailed | Declined
) -> None:
    run = build.run
    if isinstance(event, Built | BuildFailed) and event.log:
        [build.log_range] = db.store.logs.append(run.id, [event.log])
    match event:
        case CheckedOut():
            build.state, build.bundle = BuildState.BUILT, event.snapshot.bundle
            run.snapshot, run.history = event.snapshot, event.history
            run.branch = run.branch or event.snapshot.branch
        case Built():
            build.state = BuildState.CACHED if event.cached else BuildState.BUILT
            build.key, build.bundle = event.key, event.bundle
        case BuildFailed():
            build.state, build.message = BuildState.FAILED, event.message
            what = "the checkout" if build.name == CHECKOUT else f'build "{build.name}"'
            note(db, run, Blame.BUILD, f"{what} failed: {event.message}", build=build.name)
        case Declined():
            build.state, build.declined = BuildState.QUEUED, build.declined | {builder: event.reason}


def take_back(db: Transaction, build: Build, *, was_started: bool) -> None:
    """Its lease has ended."""
    if build.state is not BuildState.RUNNING:
        return
    build.state, build.queued_at = BuildState.QUEUED, db.now
    if was_started:
        build.losses += 1
    if build.losses >= _MOST_LOSSES:
        _abandon(db, build, f"its builder was lost {build.losses} times")


def builders(db: Transaction) -> list[Worker]:
    return list(db.scalars(select(Worker).filter_by(scope=db.store.scope, role="builder", online=True)))


def willing(build: Build, among: Sequence[Worker]) -> list[Worker]:
    return [builder for builder in among if builder.name not in build.declined and builder.slots]


def supervise(db: Transaction, run: Run) -> list[str]:
    """End the queued builds that nobody will do, and say which of the others lack a builder."""
    queued = [build for build in run.builds if build.state is BuildState.QUEUED]
    present = builders(db) if queued else []
    online = {builder.name for builder in present}
    waits = []
    for build in queued:
        if online and online <= build.declined.keys():
            _skip_declined(db, build)
        elif not online and db.now - build.queued_at > run.submission.job.queue_timeout:
            _abandon(db, build, "no builder came within the job's queue_timeout")
        elif not willing(build, present):
            waits.append(f'build "{build.name}" waits for a builder: {roster.absent_builders(db)}')
    return waits


def _skip_declined(db: Transaction, build: Build) -> None:
    """An error if devices lose tests by it or a builder broke down, unless the project itself opts out."""
    reasons = list(dict.fromkeys(build.declined.values()))
    losers = _losers(db, build)
    names = sorted({name for devices in losers.values() for name in devices})
    if len(names) > _MOST_DEVICES_NAMED:
        names[_MOST_DEVICES_NAMED:] = [f"{len(names) - _MOST_DEVICES_NAMED} more"]
    loss = [f"its tests did not run on {', '.join(names)}"] if names else []
    skip(db, build, "; ".join([*reasons, *loss]))
    suites = build.run.submission.job.suites
    # A suite that is left with no build gets an error of its own, with this build's message.
    is_told = bool(losers) and all(len(suites[name].build) == 1 for name in losers)
    if is_told or isinstance(build.work, CheckoutWork) or build.work.build.required:
        return
    if losers or any(reason.startswith(BUILDER_FAILED) for reason in reasons):
        is_meant = all(reason.startswith(CONDITION_IS_FALSE) for reason in reasons)
        blame = Blame.NOTICE if is_meant else Blame.FARM
        note(db, build.run, blame, f'no builder made build "{build.name}": {build.message}', build=build.name)


def _losers(db: Transaction, build: Build) -> dict[str, list[str]]:
    """By suite, the devices that would have run the build."""
    job, selections = build.run.submission.job, build.run.submission.selections
    devices = roster.candidates(db)
    losers = {}
    for name, suite in job.suites.items():
        own = [selection for selection in selections if selection.suite == name]
        if build.name in suite.build and (own or not selections):
            fit = fits(job, suite)[build.name]
            losers[name] = [device.name for device in takers(suite, fit, own, devices)]
    return {name: lost for name, lost in losers.items() if lost}


def _abandon(db: Transaction, build: Build, reason: str) -> None:
    build.state, build.message = BuildState.SKIPPED, reason
    note(db, build.run, Blame.FARM, f'build "{build.name}" was given up: {reason}', build=build.name)
