"""From a suite to its groups: which builds it needs, and which devices share each pass over it."""

from collections.abc import Sequence
from dataclasses import replace

from testrack.core.devices import State, profiles_by_kind
from testrack.core.errors import InputError
from testrack.core.job_file.job import Suite
from testrack.core.vulkan.coverage import coverage_of_builds
from testrack.core.vulkan.spirv import Needs
from testrack.messages.questions import Bisection, Divergence, Proof
from testrack.messages.runs import Blame, BuildState
from testrack.messages.submission import Selection
from testrack.server.runs import builds
from testrack.server.runs.modules import needs_of_groups
from testrack.server.runs.planning import listing, payloads
from testrack.server.runs.planning.precedents import with_precedents
from testrack.server.runs.problems import note
from testrack.server.scheduling.eligibility import Candidate, Fit, fits
from testrack.server.scheduling.passes import (
    NoDeviceError,
    Pass,
    builds_for,
    nothing_to_compare,
    passes_over,
    require_takers,
    required_builds,
)
from testrack.server.scheduling.reasons import unmet_choices, why_none
from testrack.server.store import roster
from testrack.server.store.database import FARM, Transaction
from testrack.server.store.schema.runs import Build, Group, Run

_RERUNS_PER_GROUP = 25


def plan(db: Transaction, run: Run, devices: Sequence[Candidate]) -> list[str]:
    """Plan the suites that can be, and say what the others wait for."""
    waits = []
    for name in run.unplanned:
        try:
            if not _plan_suite(db, run, name, devices):
                continue
        except InputError as error:
            note(db, run, Blame.SUITE, f'suite "{name}": {error}', suite=name)
        except NoDeviceError as lack:
            known = roster.describe(db)
            reason = f'suite "{name}" has no device: {why_none(lack.fits, known)}'
            may_come = db.store.scope == FARM or any(
                device.facts is None and device.health.state is State.WAITING for device in known
            )
            run.starved_at = run.starved_at or db.now
            if may_come and db.now - run.starved_at < run.submission.job.queue_timeout:
                waits.append(reason)
                continue
            note(db, run, Blame.FARM, reason, suite=name)
        run.unplanned = tuple(other for other in run.unplanned if other != name)
    if not waits:
        run.starved_at = None
    if not run.submission.selections:
        _plan_other_builds(db, run, devices)
    if not run.unplanned and not any(selection.tests for selection in run.submission.selections):
        _record_coverage(db, run)
    return waits


def _plan_suite(db: Transaction, run: Run, name: str, devices: Sequence[Candidate]) -> bool:
    """False while its builds, or its comparison with the base, are under way."""
    job = run.submission.job
    suite = job.suites[name]
    if isinstance(run.submission.question, Proof | Bisection | Divergence) and not suite.once_per:
        suite = suite.model_copy(update={"each": "gpu"})  # The fault may show on only one of them.
    selections = [selection for selection in run.submission.selections if selection.suite == name]
    if not run.parent_id:  # At another commit, the suite may ask for other devices.
        require_takers(job, suite, selections, devices)
    wanted = _wanted_builds(db, run, suite, selections, devices)
    if not all(build is None or build.state.is_final for build in wanted):
        return False
    usable = [build for build in wanted if build is None or build.bundle]
    if not usable:
        _note_unbuilt(db, run, name, [build for build in wanted if build])
        return True
    plans = [payloads.group_plan(db, run, name, build) for build in usable]
    passes = with_precedents(
        db, run, name, _placed(passes_over(suite, plans, selections, devices), selections)
    )
    if passes is None:
        return False
    if not (run.parent_id or any(selection.tests for selection in selections)):
        _note_gaps(db, run, name, passes, devices)
    groups = [_open_group(db, run, name, each) for each in passes]
    for group, each in zip(groups, passes, strict=True):
        if not each.plan.left_out:
            listing.begin(db, group, each.devices)
    return True


def _placed(passes: Sequence[Pass], selections: Sequence[Selection]) -> list[Pass]:
    """With their groups' names, and their kinds of device."""
    platforms = {each.plan.fit.platform for each in passes}
    name_platform = len(platforms) > 1 and not any(selection.is_bound for selection in selections)
    return [
        replace(
            each,
            name=" ".join(filter(None, [each.plan.fit.platform if name_platform else None, each.name])),
            plan=each.plan.model_copy(update={"kind_ids": tuple({one.kind_id for one in each.devices})}),
        )
        for each in passes
    ]


def _note_unbuilt(db: Transaction, run: Run, name: str, wanted: Sequence[Build]) -> None:
    if all(build.state is BuildState.SKIPPED for build in wanted):
        reasons = "; ".join(f'"{build.name}" was skipped: {build.message}' for build in wanted)
        note(db, run, Blame.FARM, f'suite "{name}" has no build: {reasons}', suite=name)
    else:
        note(db, run, Blame.NOTICE, f'suite "{name}" did not run, because its build failed', suite=name)


def _note_gaps(
    db: Transaction, run: Run, name: str, passes: Sequence[Pass], devices: Sequence[Candidate]
) -> None:
    """Say where the devices at hand let the suite do less than it asks for."""
    job = run.submission.job
    suite = job.suites[name]
    if lack := nothing_to_compare(suite, passes):
        note(db, run, Blame.FARM, f'suite "{name}" {lack}', suite=name)
    if suite.once_per and (absent := unmet_choices(list(fits(job, suite).values()), devices)):
        note(db, run, Blame.NOTICE, f'suite "{name}" found no device with {", ".join(absent)}', suite=name)


def _wanted_builds(
    db: Transaction, run: Run, suite: Suite, selections: Sequence[Selection], devices: Sequence[Candidate]
) -> list[Build | None]:
    """The builds that have devices to run on. None stands for prebuilt files."""
    job = run.submission.job
    for name in required_builds(job, suite, selections):
        builds.request(db, run, name)
    return [
        builds.request(db, run, name) if name else None
        for name in builds_for(job, suite, selections, devices, run.submission.device)
    ]


def _plan_other_builds(db: Transaction, run: Run, devices: Sequence[Candidate]) -> None:
    """A build that no suite names is made anyway, if its platform is here. The rest are skipped."""
    job = run.submission.job
    undecided = {name for suite in run.unplanned for name in job.suites[suite].build}
    named = {name for suite in job.suites.values() for name in suite.build}
    taken_care_of = undecided | {build.name for build in run.builds}
    for name in [name for name in job.builds if name not in taken_care_of]:
        recipe = job.builds[name]
        build = builds.request(db, run, name)
        if name in named or not (recipe.required or Fit(platform=recipe.platform).among(devices)):
            builds.skip(db, build, f"no device that its suites can use is {recipe.platform or 'attached'}")


def _open_group(db: Transaction, run: Run, suite: str, each: Pass) -> Group:
    witness = next((device for device in each.devices if device.name == each.pin), each.devices[0])
    group = Group(
        run=run,
        suite=suite,
        name=each.name,
        plan=each.plan,
        pin=each.pin,
        device=witness.name,
        kind_id=witness.kind_id,
        reruns_left=_RERUNS_PER_GROUP,
        counts={},
    )
    db.add(group)
    return group


def _record_coverage(db: Transaction, run: Run) -> None:
    by_build: dict[str, dict[str, Needs]] = {}
    for group, modules in zip(run.groups, needs_of_groups(db.store, run.groups), strict=True):
        if modules:
            by_build.setdefault(_build_of(group), {}).update(modules)
    if by_build:
        run.coverage = coverage_of_builds(by_build, profiles_by_kind(roster.describe(db)))


def _build_of(group: Group) -> str:
    recipes = group.run.submission.job.builds
    made_it = (name for name in group.spec.build if recipes[name].platform == group.plan.fit.platform)
    return next(made_it, "the source")
