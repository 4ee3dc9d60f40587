"""The test-by-GPU grid."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from testrack.core.devices import Facts
from testrack.messages.results import Result
from testrack.messages.runs import Tally
from testrack.reports.wording import CATEGORIES

ROWS_PER_PAGE = 100
_GRAVITY = {category: -place for place, category in enumerate(CATEGORIES)}


class Column(NamedTuple):
    driver: str
    gpu: str
    driver_version: str

    @classmethod
    def of(cls, where: Result | Tally | Facts) -> Self:
        return cls(where.driver, where.gpu, where.driver_version)


class Cell(NamedTuple):
    category: str
    link: str | None


class Grid:
    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], dict[Column, Cell]] = {}
        """By suite and test."""

    def add(self, suite: str, test: str, column: Column, cell: Cell) -> None:
        """Where like devices each ran the test, the gravest result shows."""
        row = self.rows.setdefault((suite, test), {})
        if column not in row or _GRAVITY[cell.category] > _GRAVITY[row[column].category]:
            row[column] = cell


def columns(plan: Iterable[Tally]) -> list[Column]:
    return sorted(set(map(Column.of, plan)))
