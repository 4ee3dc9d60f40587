"""Deciding about suspects, by timing an earlier night's commit and tonight's by turns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobs.sources import GitSource
from orchestrator.inquiries import speed, timing, trials
from orchestrator.inquiries.base import Base
from orchestrator.inquiries.children import Children
from orchestrator.inquiries.nightly import series
from orchestrator.messages.answers import SpeedChange
from orchestrator.messages.inquiries import AgainstBase
from orchestrator.messages.nights import Suspect
from orchestrator.messages.results import Result
from orchestrator.store import results
from orchestrator.store.schema.runs import Group, Run
from orchestrator.store.schema.runs import Result as ResultRow

MOST_NIGHTS_TIMED = 3
"""Each costs a build. The suspects that are left over stand out again the next night."""


class Step(NamedTuple):
    suspect: Suspect
    result: Result
    since: Run
    change: SpeedChange | None
    """What the commits in between did to it."""
    is_timed: bool = True
    """Without a `change`, the earlier commit now gives the new number too."""


def steps(children: Children, suspects: Sequence[Suspect]) -> list[Step]:
    """Those that the turns confirm, and plain ones that could not be timed."""
    db = children.db
    found: list[Step] = []
    for rank, night_id in enumerate(dict.fromkeys(each.since for each in suspects)):
        if night := db.get(Run, night_id):
            rows = {each: db.get_one(ResultRow, each.result) for each in suspects if each.since == night_id}
            of = {
                each: results.describe(db, row, db.get_one(Group, row.group_id)) for each, row in rows.items()
            }
            found += _since(children, night, _base(children, night) if rank < MOST_NIGHTS_TIMED else None, of)
    return found


def _base(children: Children, night: Run) -> Base | None:
    """Checked out anew, since a night's files are kept for less long than its results."""
    source, tree = children.parent.submission.source, night.snapshot
    if isinstance(source, GitSource) and night.commit:
        at_night = source.model_copy(update={"ref": night.commit})
        tree = children.ask(f"checking out the commit of run {night.id}", at_night, ()).run.snapshot
    return Base(children, AgainstBase(base=tree, job=night.submission.job)) if tree else None


def _since(children: Children, night: Run, base: Base | None, of: dict[Suspect, Result]) -> Iterator[Step]:
    job, tonight = children.parent.submission.job, children.parent.snapshot
    better = {each: speed.better(job.suites[result.suite], each.metric) for each, result in of.items()}
    pairs: dict[Suspect, list[speed.Pair]] = {each: [] for each in of}
    undecided = list(of)
    for number in range(1, series.MOST_ROUNDS + 1):
        if not (undecided and base and tonight):
            break
        stage = f"timing the commit of run {night.id} and this one by turns, round {number}"
        measured = list({of[each].id: of[each] for each in undecided}.values())
        turns = timing.by_turns(children, stage, base, tonight, measured)
        for each in undecided:
            pairs[each] += turns.pairs(of[each], each.metric, better[each])
        undecided = [
            each for each in undecided if series.needs_another_round(trials.subject(of[each]), pairs[each])
        ]
    for suspect, result in of.items():
        about, metric = trials.subject(result), suspect.metric
        if change := series.confirmed(about, metric, pairs[suspect], better[suspect]):
            yield Step(suspect, result, night, change)
        elif suspect.is_plain and speed.estimate(about, metric, pairs[suspect], None).finding == "unknown":
            yield Step(suspect, result, night, None, is_timed=False)
        elif suspect.is_plain and series.is_reproduced(suspect.usual, pairs[suspect]):
            yield Step(suspect, result, night, None)
