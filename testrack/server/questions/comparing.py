"""A change against its base: whose fault the failures are, which tests were lost, what became slower."""

from collections.abc import Mapping
from contextlib import suppress

from testrack.core.errors import TestrackError
from testrack.core.outcomes import Verdict
from testrack.messages.answers import BaseAnswer, Behaviour, Trial
from testrack.messages.questions import AgainstBase
from testrack.messages.results import Result
from testrack.messages.runs import Blame
from testrack.server.questions import blame, doubts, speed, trials, wording
from testrack.server.questions.base import Base
from testrack.server.questions.children import Children
from testrack.server.questions.lost_tests import lost_tests, twins_on
from testrack.server.questions.timing import speed_changes
from testrack.server.runs.modules import modules_at
from testrack.server.runs.problems import note
from testrack.server.runs.recording.gpu_use import unused_shaders
from testrack.server.runs.recording.recorder import revise
from testrack.server.store import results
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Run
from testrack.server.store.schema.runs import Result as ResultRow

_FLAKE_BUDGET_S = 300
_LEAST_IN_A_ROUND = 3


def compare(children: Children, question: AgainstBase) -> BaseAnswer:
    db, run = children.db, children.parent
    job, base = run.submission.job, Base(children, question)
    failing = results.every(db, run, failing=True)
    failures = [each for each in failing if each.verdict in (Verdict.NEW, Verdict.FLAKY)]
    on_base = _try_failures(base, failures)
    twins = twins_on(base, db, run)
    lost = lost_tests(db, run, base, twins)
    untested = _untested_shaders(db, run, twins.asked | twins.stored)
    changes = speed_changes(children, base)

    doubted = _doubts(children, base, [each for each in failures if blame.is_excused(each, on_base[each.id])])
    groups = {group.id: group for group in run.groups}
    for result in failures:
        row = db.get_one(ResultRow, result.id)
        judgement = blame.rejudged(row.judgement, result, on_base[result.id], doubted.get(result.id, ""))
        revise(groups[row.group_id], row, judgement)
    limit = job.speed.fail_above
    if limit is not None and (beyond := [each for each in changes if speed.exceeds(each, limit)]):
        note(db, run, Blame.SUITE, wording.too_slow(beyond, limit))
    return BaseAnswer(
        commit=base.snapshot.commit if base.snapshot else None,
        obstacles=base.obstacles,
        lost=lost,
        removed_suites=tuple(name for name in base.job.suites if name not in job.suites),
        added_expectations=blame.added_expectations(job, base.job),
        speed=changes,
        untested_shaders=untested,
    )


def _doubts(children: Children, base: Base, alike: list[Result]) -> dict[int, str]:
    """By the id of each result that failed on the base too."""
    run = children.parent
    if not (alike and base.snapshot and run.snapshot):
        return {}
    given = (children.db.store.blobs, base.snapshot, run.snapshot, run.submission.borrowed)
    suites = {each.suite: base.job.suites[each.suite] for each in alike}

    def read() -> dict[str, str]:
        trees = doubts.Trees(*given)
        return {name: trees.of_suite(suite) for name, suite in suites.items()}

    by_suite = children.db.reading(run, ("doubts", frozenset(suites)), read)
    return {each.id: by_suite[each.suite] or doubts.of_failure(each) for each in alike}


def _try_failures(base: Base, failures: list[Result]) -> dict[int, Trial]:
    """A flake is repeated on the base until it shows there too, or has had every chance to."""
    found = base.try_again("running the failed tests on the base", failures)
    for number, most in enumerate(trials.FLAKE_ROUNDS, 1):
        flakes = [
            each
            for each in failures
            if each.verdict is Verdict.FLAKY
            and found[each.id].behaviour in (Behaviour.PASSES, Behaviour.FLAKES, Behaviour.FAILS)
            and not blame.is_excused(each, found[each.id])
        ]
        times = trials.affordable(flakes, _FLAKE_BUDGET_S, least=_LEAST_IN_A_ROUND, most=most)
        more = base.try_again("repeating the flaky tests on the base", flakes, times, f"round {number}")
        found |= {result_id: trials.pooled(found[result_id], trial) for result_id, trial in more.items()}
    return found


def _untested_shaders(db: Transaction, run: Run, twins: Mapping[Group, Group]) -> tuple[str, ...]:
    """Those that the change alters or adds, and that no test used. `twins` are the base's groups.

    Modules are compared by content, since names can shift.
    """
    unused = set(unused_shaders(db, run))
    changed: set[str] = set()
    for group, twin in twins.items() if unused else ():
        paths = [path for path in group.spec.shader_paths if path in twin.spec.shader_paths]
        with suppress(TestrackError, FileNotFoundError):  # An old pass's files may have been tidied away.
            before = {module.sha256 for module in modules_at(db.store, twin.plan.payload, paths).values()}
            now = modules_at(db.store, group.plan.payload, paths)
            changed |= {name for name, module in now.items() if module.sha256 not in before}
    return tuple(sorted(changed & unused))
