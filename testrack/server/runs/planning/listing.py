"""From a group's list of tests to batches, each routed by what its tests need."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from testrack.core.errors import InputError
from testrack.core.job_file.job import CommandSuite, Expectation
from testrack.core.job_file.patterns import matches, passes_filter
from testrack.core.outcomes import Outcome
from testrack.core.vulkan.demands import doubt
from testrack.core.wire.events import Listed
from testrack.messages.results import Judgement
from testrack.messages.runs import Blame
from testrack.server.runs.modules import modules_at
from testrack.server.runs.planning import queues
from testrack.server.runs.planning.affected import affected_tests
from testrack.server.runs.planning.programs import commands_of
from testrack.server.runs.problems import note_on
from testrack.server.runs.recording.recorder import record_unattempted
from testrack.server.scheduling.eligibility import Candidate, Requirement, one_of_each_kind
from testrack.server.store.database import Transaction
from testrack.server.store.results import durations, storable
from testrack.server.store.schema.runs import Group, Result

_MOST_REASONS = 3
_MOST_KEPT_TOGETHER = 4
"""Of tests that were selected by name, where any device may run them."""

_Asks = tuple[tuple[str, ...], tuple[str, ...], tuple[Expectation, ...]]
"""A test's shaders, its features, and the entries that skip it."""


def begin(db: Transaction, group: Group, devices: Sequence[Candidate]) -> None:
    """The job itself names a command's tests. A run that only lists is to reach a device even so."""
    suite = group.spec
    if isinstance(suite, CommandSuite) and not group.run.submission.list_only:
        names = commands_of(group.suite, suite, group.plan.programs)
        tests = tuple(name for name in names if passes_filter(name, suite.filter))
        schedule(db, group, Listed(tests=tests), queues.members(group, devices) or devices)
    else:
        queues.ask_for_listing(db, group, devices)


def schedule(db: Transaction, group: Group, listed: Listed, devices: Sequence[Candidate]) -> None:
    """`devices` are the group's."""
    tests = _selected(group, list(dict.fromkeys(listed.tests)), listed.fixtures)
    if group.run.submission.list_only:
        group.plan = group.plan.model_copy(update={"listing": tuple(map(storable, tests))})
        return
    if group.plan.unlisted:
        tests = _lacked_by_parent(db, group, tests)
    tests = affected_tests(db, group, tests, listed)
    try:
        routes = _routes(db, group, tests, listed)
    except InputError as error:
        note_on(db, group, Blame.SUITE, str(error))
        return
    group.listed, group.startup_s = len(tests), listed.startup_s
    group.plan = group.plan.model_copy(update={"catalog": listed.catalog})
    for notice in listed.notices:
        note_on(db, group, Blame.NOTICE, notice)
    history = durations(db, group, tests) if len(tests) > 1 else {}
    # The lister has the files, and is the next to ask for work.
    is_for_lister = len(tests) == 1 and not group.plan.is_small
    held = queues.awaits_reference(group)
    are_together = _are_together(group, tests)
    for requirement, names in routes:
        if able := requirement.among(devices):
            queue = queues.open_queue(db, group, requirement, 1 if are_together else len(able), held=held)
            queues.enqueue(
                db,
                queue,
                names,
                history,
                repeat=group.spec.repeat,
                first=is_for_lister,
                together=[names] if are_together else listed.together,
            )
            _note_doubts(db, group, requirement, able)
        else:
            reasons = [str(requirement.objection(one.name, one.facts)) for one in one_of_each_kind(devices)]
            skip = Judgement(outcome=Outcome.SKIPPED, message="; ".join(reasons[:_MOST_REASONS]))
            record_unattempted(db, group, names, skip)
            group.excused += len(names)


def _are_together(group: Group, tests: Sequence[str]) -> bool:
    """Tests that were selected by name share a batch, so that a rerun meets its polluters again."""
    plan = group.plan
    if not plan.tests or plan.fit.alike:
        return False
    are_few = len(tests) <= _MOST_KEPT_TOGETHER and not isinstance(group.spec, CommandSuite)
    return plan.movable or (len(tests) <= len(plan.tests) and (are_few or bool(plan.fit.named)))


def _note_doubts(db: Transaction, group: Group, requirement: Requirement, able: Sequence[Candidate]) -> None:
    features = (*requirement.features, *group.plan.fit.selector.features)
    for device in one_of_each_kind(able):
        if reason := doubt(device.facts.profile, requirement.shaders.items(), features):
            note_on(db, group, Blame.NOTICE, f"on devices like {device.name}, {reason}; the tests run anyway")


def _selected(group: Group, tests: list[str], fixtures: Mapping[str, Sequence[str]]) -> list[str]:
    if not group.plan.tests:
        return tests
    wanted = set(group.plan.tests)
    globs = [pattern for pattern in wanted - set(tests) if "*" in pattern or "?" in pattern]
    # A command's table row can be had only by running the command.
    rows = wanted if group.spec.reports_cases else ()
    selected = {
        test
        for test in tests
        if test in wanted
        or storable(test) in wanted
        or any(matches(test, glob) for glob in globs)
        or any(row.startswith(f"{test}/") for row in rows)
    }
    selected.update(*(fixtures.get(test, ()) for test in [*selected]))
    return [test for test in tests if test in selected]


def _lacked_by_parent(db: Transaction, group: Group, tests: list[str]) -> list[str]:
    twins = select(Group.id).filter_by(run_id=group.run.parent_id, suite=group.suite, name=group.name)
    if not (ids := db.scalars(twins).all()):  # A rerun can have several, each on its own device.
        return []
    there = set(db.scalars(select(Result.test).where(Result.group_id.in_(ids))))
    return [test for test in tests if storable(test) not in there]


def _routes(
    db: Transaction, group: Group, tests: list[str], listed: Listed
) -> list[tuple[Requirement, list[str]]]:
    needs_shaders = group.spec.needs_shaders
    skips = [
        entry
        for entry in group.run.submission.job.expectations
        if entry.expect == "skip" and matches(group.suite, entry.suite) and not entry.expired(db.today)
    ]
    alike: dict[_Asks, list[str]] = {}
    for test in tests:
        shaders = [path for glob, paths in needs_shaders.items() if matches(test, glob) for path in paths]
        asks = (
            (*shaders, *listed.needs_shaders.get(test, ())),
            listed.needs_features.get(test, ()),
            tuple(entry for entry in skips if matches(test, entry.test)),
        )
        alike.setdefault(asks, []).append(test)
    modules_at(db.store, group.plan.payload, (path for paths, _, _ in alike for path in paths))  # At one go.
    routes = []
    for (paths, features, entries), names in alike.items():
        needs = queues.distinct_needs(db, group, paths)
        routes.append((Requirement(shaders=needs, features=features, skips=entries), names))
    return routes
