"""Leaving out the tests that changed shaders cannot affect. Any doubt leaves out none."""

from collections.abc import Iterable

from sqlalchemy import select

from testrack.core.job_file.patterns import matches
from testrack.core.outcomes import Outcome
from testrack.core.vulkan.use import UNNAMED, GpuUse, Seen
from testrack.core.wire.events import Listed
from testrack.messages.results import Judgement
from testrack.server.scheduling.eligibility import Precedent
from testrack.server.store.database import Transaction
from testrack.server.store.results import storable
from testrack.server.store.schema.runs import Group, Result


def affected_tests(db: Transaction, group: Group, tests: list[str], listed: Listed) -> list[str]:
    """Of a group's listed tests, those that are to run."""
    precedent = group.plan.precedent
    if precedent is None or precedent.group_id is None:
        return tests
    columns = select(Result.test, Result.case_of, Result.kind_id, Result.judgement)
    rows = db.execute(columns.filter_by(group_id=precedent.group_id)).all()
    earlier = [row for row in rows if row.case_of is None]
    changed = set(precedent.changed_shaders)
    uses = (attempt.gpu_use for row in earlier for attempt in row.judgement.attempts)
    if any(use and _may_include(use.set_up_shaders, changed) for use in uses):
        return _all_run(group, tests, "a shared set-up may use a changed shader")
    if not {row.test for row in earlier} <= set(map(storable, tests)):
        return _all_run(group, tests, "its list of tests changed")
    spared = {
        row.test
        for row in earlier
        if row.kind_id in group.plan.kind_ids and _is_spared(row.judgement, changed)
    }
    spared -= {
        row.case_of or row.test for row in rows if any(matches(row.test, p) for p in group.spec.require)
    }
    wanted = {test for test in tests if storable(test) not in spared}
    # A test may read what an earlier one of its chain wrote.
    wanted.update(*[chain for chain in listed.together if not wanted.isdisjoint(chain)])
    wanted.update(*[listed.fixtures.get(test, ()) for test in wanted])
    if not (left_out := {storable(test) for test in tests if test not in wanted}):
        return _all_run(group, tests, "each may use a changed shader, did not pass there, or is required")
    passes = sum(
        row.judgement.is_counted and row.judgement.outcome is Outcome.PASSED
        for row in rows
        if (row.case_of or row.test) in left_out
    )
    counted = precedent.model_copy(update={"left_out": len(left_out), "passes": passes})
    group.plan = group.plan.model_copy(update={"precedent": counted})
    return [test for test in tests if test in wanted]


def _all_run(group: Group, tests: list[str], reason: str) -> list[str]:
    group.plan = group.plan.model_copy(update={"precedent": Precedent(reason=reason)})
    return tests


def _is_spared(judgement: Judgement, changed: set[str]) -> bool:
    return judgement.category == Outcome.PASSED and all(
        _did_without(attempt.gpu_use, changed) for attempt in judgement.attempts
    )


def _did_without(use: GpuUse | None, changed: set[str]) -> bool:
    """Only a test that was watched throughout shows that."""
    if use is None or use.seen is Seen.UNOBSERVED or use.reason or use.only_loaded is None:
        return False
    return not _may_include(use.shaders + use.only_loaded, changed)


def _may_include(shaders: Iterable[str], changed: set[str]) -> bool:
    """A module without a name may have been made from any."""
    return any(name in changed or name.startswith(UNNAMED) for name in shaders)
