"""Deciding about suspects, by timing an earlier night's commit and tonight's by turns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from testrack.core.sources import GitSource
from testrack.messages.answers import SpeedChange
from testrack.messages.nights import Suspect
from testrack.messages.questions import AgainstBase
from testrack.messages.results import Result
from testrack.server.questions import speed, timing, trials
from testrack.server.questions.base import Base
from testrack.server.questions.children import Children
from testrack.server.questions.nightly import series
from testrack.server.store import results
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Run
from testrack.server.store.schema.runs import Result as ResultRow

MOST_NIGHTS_TIMED = 3
"""Each costs a build. The suspects that are left over stand out again the next night."""


class Step(NamedTuple):
    suspect: Suspect
    result: Result
    night: Run
    """The run that has `result`."""
    since: Run
    change: SpeedChange | None
    """What the commits in between did to it."""
    is_timed: bool
    """Without a `change`, the earlier commit now gives the new number too."""


def steps(children: Children, suspects: Sequence[Suspect]) -> list[Step]:
    """Those that the turns confirm, and plain ones that could not be timed."""
    db = children.db
    found: list[Step] = []
    for rank, night_id in enumerate(dict.fromkeys(each.since for each in suspects)):
        if night := db.get(Run, night_id):
            of = untimed(db, [each for each in suspects if each.since == night_id])
            found += _since(children, night, _base(children, night) if rank < MOST_NIGHTS_TIMED else None, of)
    return found


def untimed(db: Transaction, suspects: Sequence[Suspect]) -> list[Step]:
    found = []
    for suspect in suspects:
        if (since := db.get(Run, suspect.since)) and (row := db.get(ResultRow, suspect.result)):
            group = db.get_one(Group, row.group_id)
            found.append(Step(suspect, results.describe(db, row, group), group.run, since, None, False))
    return found


def _base(children: Children, night: Run) -> Base | None:
    """Checked out anew, since a night's files are kept for less long than its results."""
    source, tree = night.submission.source, night.snapshot
    if isinstance(source, GitSource) and night.commit:
        at_night = source.model_copy(update={"ref": night.commit})
        tree = children.ask(f"checking out the commit of run {night.id}", at_night, ()).run.snapshot
    return Base(children, AgainstBase(base=tree, job=night.submission.job)) if tree else None


def _since(children: Children, night: Run, base: Base | None, among: Sequence[Step]) -> Iterator[Step]:
    of = {step.suspect: step.result for step in among}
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
    for step in among:
        suspect = step.suspect
        about, metric = trials.subject(step.result), suspect.metric
        if change := series.confirmed(about, metric, pairs[suspect], better[suspect]):
            yield step._replace(change=change, is_timed=True)
        elif suspect.is_plain and speed.estimate(about, metric, pairs[suspect], None).finding == "unknown":
            yield step
        elif suspect.is_plain and series.is_reproduced(suspect.usual, pairs[suspect]):
            yield step._replace(is_timed=True)
