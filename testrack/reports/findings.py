"""What one pass over a run's results gathers: failures by cause, skips by reason, shaders and metrics."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from testrack.core.outcomes import Outcome, Verdict
from testrack.messages.results import Result
from testrack.reports.metrics import Metrics
from testrack.reports.shader_users import ShaderUsers
from testrack.reports.wording import one_line

_MOST_CLUSTERS = 50
"""Of one verdict."""
MOST_EXAMPLES = 10
_MOST_SKIP_REASONS = 1000


@dataclass
class Cluster:
    """Failures with one signature."""

    count: int = 0
    examples: list[Result] = field(default_factory=list)

    @property
    def first(self) -> Result:
        return self.examples[0]


class Findings:
    def __init__(self, results: Iterable[Result] = ()) -> None:
        self.shader_users = ShaderUsers()
        self.metrics = Metrics()
        self._skips: Counter[str] = Counter()
        self._clusters: dict[Verdict, dict[str | None, Cluster]] = {verdict: {} for verdict in Verdict}
        for result in results:
            self.add(result)

    def add(self, result: Result) -> None:
        self.shader_users.add(result)
        self.metrics.add(result)
        if not result.is_counted:
            return
        if result.verdict:
            clusters = self._clusters[result.verdict]
            if result.signature in clusters or len(clusters) < _MOST_CLUSTERS:
                cluster = clusters.setdefault(result.signature, Cluster())
                cluster.count += 1
                if len(cluster.examples) < MOST_EXAMPLES:
                    cluster.examples.append(result)
        elif result.outcome is Outcome.SKIPPED:
            reason = one_line(result.message, 300) or "no reason given"
            has_room = reason in self._skips or len(self._skips) < _MOST_SKIP_REASONS
            self._skips[reason if has_room else "other reasons"] += 1

    def add_cluster(self, verdict: Verdict, cluster: Cluster) -> None:
        """One that a query has counted."""
        self._clusters[verdict][cluster.first.signature] = cluster

    def skip_lines(self) -> list[str]:
        """The commonest reason first."""
        return [f"{count:,} x {reason}" for reason, count in self._skips.most_common()]

    def clusters(self, verdict: Verdict) -> list[Cluster]:
        """The largest first. The run's counts tell how many failures these leave out."""
        return sorted(self._clusters[verdict].values(), key=lambda cluster: -cluster.count)
