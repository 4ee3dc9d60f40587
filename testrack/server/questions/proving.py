"""Whether a test fails without a fix, and passes with it."""

from functools import partial

from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.wants import Wants
from testrack.messages.answers import Behaviour, BothWays, ProofAnswer, ProofEnding, Trial
from testrack.messages.questions import Proof
from testrack.messages.runs import Blame
from testrack.messages.submission import selections_for
from testrack.server.questions import fixes, trials, wording
from testrack.server.questions.children import Children
from testrack.server.runs.planning.links import real_files
from testrack.server.runs.planning.payloads import with_libraries
from testrack.server.runs.problems import note
from testrack.server.store.database import Store

_TIMES = 5
"""On each side. A test that fails at random then gets through once in 2,000 proofs, at worst."""


def prove(children: Children, question: Proof) -> ProofAnswer:
    answer = _answer(children, question)
    if answer.ending is not ProofEnding.PROVEN:
        blame = Blame.FARM if answer.ending is ProofEnding.FARM_TROUBLE else Blame.SUITE
        note(children.db, children.parent, blame, wording.PROOF_ENDINGS[answer.ending])
    return answer


def _answer(children: Children, question: Proof) -> ProofAnswer:
    run, store = children.parent, children.db.store
    tests = children.own.selected()
    if not (tests and run.snapshot):
        return ProofAnswer(ending=_why_no_tests(children))
    base = children.base(question.base)
    if isinstance(base, Trial):
        note(children.db, run, Blame.FARM, f"the base could not be checked out: {base.message}")
        return ProofAnswer(ending=ProofEnding.FARM_TROUBLE)
    take_out = partial(_without_fix, store, run.submission.job, base, run.snapshot, question)
    tree, kept, taken_out = children.db.reading(run, "without the fix", take_out)
    without = children.ask("running the test without the fix", tree, selections_for(tests), times=_TIMES)
    with_fix = {each.id: trials.trial(each, run.id) for each in tests}
    hopeful = [
        each for each in tests if fixes.ending(without.trial(each), with_fix[each.id]) is ProofEnding.PROVEN
    ]
    if hopeful:
        again = children.ask(
            "repeating the test with the fix", run.snapshot, selections_for(hopeful), times=_TIMES
        )
        with_fix |= {each.id: trials.pooled(with_fix[each.id], again.trial(each)) for each in hopeful}
    rows = tuple(
        BothWays(**dict(trials.subject(each)), without_fix=without.trial(each), with_fix=with_fix[each.id])
        for each in tests
    )
    endings = {fixes.ending(row.without_fix, row.with_fix) for row in rows}
    return ProofAnswer(
        ending=next(ending for ending in ProofEnding if ending in endings),
        base=base.commit,
        kept=kept,
        taken_out=tuple(name for name in taken_out if name not in children.borrowed),
        tests=rows,
    )


def _without_fix(
    store: Store, job: Job, base: Snapshot, change: Snapshot, question: Proof
) -> tuple[Snapshot, tuple[str, ...], tuple[str, ...]]:
    """The tree, the changed files that it keeps, and those that were taken out."""
    tree, kept, taken_out = fixes.take_out_fix(
        _used(store, job, base), _used(store, job, change), question.keep
    )
    return (
        Snapshot(bundle=store.blobs.put_bundle(tree), commit=base.commit, dirty=bool(kept)),
        kept,
        taken_out,
    )


def _used(store: Store, job: Job, tree: Snapshot) -> Bundle:
    """A working tree that is not built is stored only as far as its suites name it."""
    whole = store.bundle(tree.bundle)
    paths = {path for suite in job.suites.values() for path in suite.paths()}
    named = Bundle(files=real_files(whole, paths))
    search = Wants.of(job.suites.values()).library_path
    return whole if job.builds else with_libraries(store, named, whole, named.files, search).under(paths)


def _why_no_tests(children: Children) -> ProofEnding:
    suites = children.parent.submission.suites
    met = {obstacle.behaviour for suite in suites if (obstacle := children.own.obstacle(suite))}
    if met - {Behaviour.FARM_TROUBLE}:
        return ProofEnding.DOES_NOT_RUN_WITH_FIX
    return ProofEnding.FARM_TROUBLE if met else ProofEnding.NO_SUCH_TEST
