"""Lays a run's spans out in lanes. Positions are percentages of the run's time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

from testrack.server.store.schema.runs import Run
from testrack.server.store.views.browsing import LaneSpan

_THINNEST_PERCENT = 0.5


@dataclass
class Bar:
    activity: str
    label: str
    x: float
    width: float
    seconds: float
    link: str


@dataclass
class Lane:
    bars: list[Bar] = field(default_factory=list)
    totals_s: dict[str, float] = field(default_factory=dict)
    """By activity."""

    def add(self, bar: Bar) -> None:
        """Slivers are joined, which bounds the size of the page."""
        self.totals_s[bar.activity] = self.totals_s.get(bar.activity, 0) + bar.seconds
        last = self.bars[-1] if self.bars else None
        if last and last.activity == bar.activity != "fault" and bar.x - last.x < _THINNEST_PERCENT:
            last.width, last.seconds = bar.x + bar.width - last.x, last.seconds + bar.seconds
        else:
            self.bars.append(bar)


@dataclass(frozen=True)
class Timeline:
    total_s: float
    lanes: dict[str, Lane]


def draw(run: Run, stretches: Sequence[LaneSpan], until: float) -> Timeline:
    """`stretches` are in the order of their starts."""
    created_at = run.created_at
    total_s = max(until, created_at + 0.001, *(stretch.ended for stretch in stretches)) - created_at
    lanes: dict[str, Lane] = {}
    queued = LaneSpan("Queue", "queue", "before any work", created_at, run.started_at or until, run.id)
    for each in (queued, *stretches):
        x, seconds = 100 * max(0, each.started - created_at) / total_s, max(0, each.ended - each.started)
        bar = Bar(each.activity, each.label, x, 100 * seconds / total_s, seconds, _link(run, each))
        lanes.setdefault(each.lane, Lane()).add(bar)
    return Timeline(total_s, lanes)


def _link(run: Run, stretch: LaneSpan) -> str:
    """To what came of it: results, a log, or else the page of its run."""
    page = f"/runs/{stretch.run_id}"
    if stretch.activity in ("deploy", "list", "test"):
        device = {"device": stretch.lane} if stretch.activity == "test" else {}
        return f"{page}?{urlencode({'show': 'all', 'suite': stretch.label} | device)}#tests"
    logs = (build.log_range for build in run.builds if build.name == stretch.label)
    if stretch.activity in ("checkout", "build") and (log := next(logs, None)):
        return f"{page}/log?offset={log.offset}&size={log.size}"
    return page
