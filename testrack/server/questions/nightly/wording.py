"""A night's changes, in the words that reports show."""

from collections import Counter
from collections.abc import Iterable, Iterator

from testrack.messages.sections import Phrase, Row, Section, Topic
from testrack.reports.wording import number, one_line, plural
from testrack.server.questions import wording
from testrack.server.questions.nightly.coverage import LostCoverage, SuiteTarget
from testrack.server.questions.nightly.nights import NightState
from testrack.server.questions.nightly.steps import Step
from testrack.server.questions.nightly.turns import Change, Turn
from testrack.server.store.schema.runs import Run

MOST_ROWS = 50
_MOST_LOST_NAMED = 5
_TITLES = {
    Topic.NEW_FAILURES: "Failing since the last run",
    Topic.FIXED: "Fixed",
    Topic.NOT_RETESTED: "Not tried again on the GPU where they failed",
    Topic.OTHER_CHANGES: "Other changes",
    Topic.LOST_COVERAGE: "Lost coverage",
    Topic.UPDATES: "Driver and OS updates",
    Topic.IDLE_DEVICES: "Expected devices that ran nothing",
    Topic.SPEED: "Speed and memory",
}
_TOPICS = {
    Change.BROKE: Topic.NEW_FAILURES,
    Change.FIXED: Topic.FIXED,
    Change.NOT_RETESTED: Topic.NOT_RETESTED,
}
_BEFORE_THE_LAST_TIME = {
    Change.FIXED: "last bad ",
    Change.NOT_RETESTED: "last bad ",
    Change.FAILS_AGAIN: "it still fails there, as at ",
    Change.NO_LONGER_KNOWN: "no expectation covers its failure any more; one did at ",
    Change.NOW_KNOWN: "an expectation now covers the failure of ",
}


class Sheet:
    """The first rows of each topic, and a count of the rest."""

    def __init__(self) -> None:
        self._rows: dict[Topic, list[Row | str]] = {topic: [] for topic in _TITLES}
        self._more = dict.fromkeys(_TITLES, 0)

    def add(self, topic: Topic, rows: Iterable[Row | str]) -> None:
        for row in rows:
            if len(self._rows[topic]) < MOST_ROWS:
                self._rows[topic].append(one_line(row) if isinstance(row, str) else row)
            else:
                self._more[topic] += 1

    def add_turn(self, turn: Turn, run: Run) -> None:
        now = turn.now
        test = Phrase(text=one_line(turn.test), run=now.night.id, result=now.id)
        where = one_line(f'in suite "{turn.suite}" on {now.target.gpu}, device {now.device}:')
        self.add(_TOPICS.get(turn.change, Topic.OTHER_CHANGES), [[test, f" {where} ", *_what(turn, run)]])

    def sections(self) -> tuple[Section, ...]:
        return tuple(
            Section.of(_TITLES[topic], rows, topic, more=self._more[topic])
            for topic, rows in self._rows.items()
            if rows
        )


def headline(run: Run, compared: Run | None, previous: Run | None, *, has_changes: bool) -> Section:
    row: Row = (
        ["compared with ", *_named(compared)] if compared else ["no earlier run has results to compare with"]
    )
    if previous and previous.status is not run.status:
        row = [
            *row,
            "; the status of ",
            Phrase(text=f"run {previous.id}", run=previous.id),
            f" was {previous.status}",
        ]
    elif compared and not has_changes:
        row = [*row, ": nothing changed"]
    return Section.of(f"Schedule {run.schedule}", [row], Topic.NIGHT)


def _named(run: Run) -> Row:
    commit = Phrase(text=(run.commit or "")[:10], commit=run.commit)
    return commit, " (", Phrase(text=f"run {run.id}", run=run.id), ")"


def _what(turn: Turn, run: Run) -> Row:
    if turn.change is Change.FLAKED:
        return ["it flaked"]
    if turn.before is None:
        return ["no earlier pass, first bad ", *_named(run)]
    if turn.change is not Change.BROKE:
        return [_BEFORE_THE_LAST_TIME[turn.change], *_named(turn.before)]
    if turn.before.commit == run.commit:
        return ["it passed at this same commit, ", *_named(turn.before)]
    return ["last good ", *_named(turn.before), ", first bad ", *_named(run)]


def lost(lost_coverage: Iterable[LostCoverage]) -> Iterator[Row]:
    """A row for each suite, place and fate."""
    counts: Counter[tuple[str, SuiteTarget, NightState]] = Counter()
    named: dict[tuple[str, SuiteTarget, NightState], list[Phrase | str]] = {}
    for suite, place, test, fate, last in lost_coverage:
        counts[key := (suite, place, fate)] += 1
        if counts[key] <= _MOST_LOST_NAMED:
            link = Phrase(text=one_line(test), run=last.night.id, result=last.id)
            named.setdefault(key, []).extend([", ", link, f" ({fate.name.lower().replace('_', ' ')})"])
    has_platforms = len({place.platform for _, place, _ in counts}) > 1
    for (suite, place, fate), count in counts.items():
        where = " ".join(filter(None, [place.platform if has_platforms else "", place.name]))
        lead = one_line(f'suite "{suite}"{where and f" on {where}"} lost {plural(count, "test")}:')
        yield [f"{lead} ", *named[suite, place, fate][1:], *([", …"] if count > _MOST_LOST_NAMED else [])]


def step(found: Step) -> Row:
    suspect, result, run = found.suspect, found.result, found.night
    test = Phrase(text=one_line(result.test), run=run.id, result=result.id)
    where = one_line(f'in suite "{result.suite}" on {result.gpu} ({result.driver}): {suspect.metric}')
    unit = run.submission.job.suites[result.suite].metric_units.get(suspect.metric, "")
    lead: Row = [
        test,
        f" {where} went from {number(suspect.usual)} to {number(suspect.value)} {unit}".rstrip(),
    ]
    if not found.is_timed:
        return [*lead, ", which is unconfirmed, since it could not be timed beside ", *_named(found.since)]
    if found.change is None:
        cause = " now gives that too, so the cause is the device, its software or the inputs"
        return [*lead, ", but ", *_named(found.since), cause]
    words = ("last good", "first bad") if found.change.finding == "worse" else ("old at", "new at")
    span: Row = [f"; {words[0]} ", *_named(found.since), f", {words[1]} ", *_named(run)]
    return [*lead, f"; by turns: {wording.finding(found.change)}", *span]


def too_slow(rows: Iterable[Row], limit: float) -> str:
    lines = Section.of("", rows).lines
    return "\n".join([f"worse than on earlier nights by more than speed.fail_above, {limit:g}", *lines])
