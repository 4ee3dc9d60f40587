"""How many syncs one server on PostgreSQL answers, for one agent and for 50 that never pause."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.farms import postgres_farm
from benchmarks.figures import Figure, seconds
from testrack.core.wire.client import ServerConnection
from testrack.core.wire.sync import Sync
from tests.end_to_end.farm import Farm

SYNCS = 1000


def measure(scratch: Path) -> Iterator[Figure]:
    with postgres_farm(scratch) as farm:
        farm.start()
        yield Figure("empty syncs, one at a time", _rate(farm, agents=1), "a second")
        yield Figure("empty syncs, 50 at a time", _rate(farm, agents=50), "a second")


def _rate(farm: Farm, agents: int) -> float:
    def keep_syncing(number: int) -> None:
        sync = Sync(role="agent", name=f"simulated-{number}", clock=0, slots=1)
        with closing(ServerConnection(farm.url, farm.tokens["worker"])) as connection:
            for _ in range(SYNCS // agents):
                connection.send("POST", "/workers/sync", sync)

    with ThreadPoolExecutor(agents) as pool:
        return SYNCS / seconds(lambda: list(pool.map(keep_syncing, range(agents))))
