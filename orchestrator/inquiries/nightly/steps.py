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

    def timed(stage: str, suspects: Sequence[Suspect]) -> timing.Turns:
        measured = list({of[each].id: of[each] for each in suspects}.values())
        return (
            timing.by_turns(children, stage, base, tonight, measured) if base and tonight else timing.Turns()
        )

    def pairs(turns: timing.Turns, suspect: Suspect) -> list[speed.Pair]:
        return turns.pairs(of[suspect], suspect.metric, better[suspect])

    better = {each: speed.better(job.suites[result.suite], each.metric) for each, result in of.items()}
    about = {each: trials.subject(result) for each, result in of.items()}
    first = timed(f"timing run {night.id}'s commit and this one by turns", list(of))
    once = {each: speed.estimate(about[each], each.metric, pairs(first, each), better[each]) for each in of}
    moved = [each for each in of if series.has_moved(once[each])]
    second = timed(f"timing run {night.id}'s commit and this one once more", moved)
    for suspect, result in of.items():
        rounds = [pairs(first, suspect), pairs(second, suspect)]
        if change := series.confirmed(about[suspect], suspect.metric, rounds, better[suspect]):
            yield Step(suspect, result, night, change)
        elif suspect.is_plain and once[suspect].finding == "unknown":
            yield Step(suspect, result, night, None, is_timed=False)
        elif suspect.is_plain and series.is_reproduced(suspect.usual, rounds[0]):
            yield Step(suspect, result, night, None)
