"""The parts of a report that go beyond its results, in a form that every medium can show."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Self
from urllib.parse import quote

from testrack.core.record import Record


class Topic(StrEnum):
    """What a section is about. Its title is only for people."""

    OTHER = "other"
    NIGHT = "night"
    NEW_FAILURES = "new_failures"
    FIXED = "fixed"
    NOT_RETESTED = "not_retested"
    OTHER_CHANGES = "other_changes"
    LOST_COVERAGE = "lost_coverage"
    SPEED = "speed"
    UPDATES = "updates"
    IDLE_DEVICES = "idle_devices"
    BISECTION = "bisection"
    SHADERS = "shaders"


class Phrase(Record):
    """Text that may stand for a run, one of its results, or a commit. A medium with links makes it one."""

    text: str
    run: int | None = None
    result: int | None = None
    """With `run`."""
    commit: str | None = None
    state: str | None = None
    """A status or a category, such as `passed` or `failed`, whose colour it takes."""

    @property
    def page(self) -> str | None:
        """The path of the dashboard's page that it stands for."""
        if self.run is not None:
            return f"/runs/{self.run}" + (f"/results/{self.result}" if self.result is not None else "")
        return f"/?commit={quote(self.commit, safe='')}" if self.commit else None


Row = Sequence[Phrase | str]


class Section(Record):
    """A finding, such as a comparison with the base or with the night before."""

    title: str
    lines: tuple[str, ...]
    """The rows as plain text, and then a line that counts `more`."""
    topic: Topic = Topic.OTHER
    columns: tuple[str, ...] = ()
    """With these, the rows are a table's. Without, each row's phrases make up a sentence."""
    rows: tuple[tuple[Phrase, ...], ...] = ()
    more: int = 0
    """How many rows were left out."""
    run: int | None = None
    """The child run whose answer it gives."""

    @classmethod
    def of(
        cls,
        title: str,
        rows: Iterable[Row | str],
        topic: Topic = Topic.OTHER,
        *,
        columns: Sequence[str] = (),
        more: int = 0,
        run: int | None = None,
    ) -> Self:
        kept = tuple(_phrases([row] if isinstance(row, str) else row) for row in rows)
        lines = [(", " if columns else "").join(each.text for each in row) for row in kept]
        lines += [f"and {more:,} more"] if more else []
        return cls(
            title=title,
            lines=tuple(lines),
            topic=topic,
            columns=tuple(columns),
            rows=kept,
            more=more,
            run=run,
        )

    def first(self, most: int | None) -> Self:
        """With no more rows than this. One from an older release, which has only lines, gains its rows."""
        rows: Sequence[Row | str] = self.rows if self.rows or self.more else self.lines
        more = self.more + len(rows) - len(rows[:most])
        return self.of(self.title, rows[:most], self.topic, columns=self.columns, more=more, run=self.run)


def _phrases(row: Row) -> tuple[Phrase, ...]:
    return tuple(Phrase(text=each) if isinstance(each, str) else each for each in row)
