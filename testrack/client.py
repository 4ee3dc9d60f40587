"""The API, as the command line calls it."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from pydantic import TypeAdapter

from testrack.core.record import Record
from testrack.core.wire.cache import BlobCache
from testrack.core.wire.client import ServerConnection
from testrack.messages.devices import Drain, FarmDevice
from testrack.messages.results import Result, ResultPage
from testrack.messages.runs import RunPage, RunReport, RunSummary
from testrack.messages.submission import Submission

_RESULTS_PER_PAGE = 2000

R = TypeVar("R", bound=Record)


class Client:
    """Calls that follow a run wait out a restart of the server; the others fail at once."""

    def __init__(self, connection: ServerConnection, home: Path, *, is_farm: bool = False) -> None:
        """A farm's address outlasts the command, so reports can link to it."""
        self.connection, self._is_farm = connection, is_farm
        self.blobs = BlobCache(home / "blobs", connection)

    def page(self, run_id: int) -> str | None:
        """The address of the run's page, without the password that a proxy may have needed."""
        url = urlsplit(f"{self.connection.url}/runs/{run_id}")
        return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl() if self._is_farm else None

    def submit(self, submission: Submission) -> RunSummary:
        return self._ask(RunSummary, "POST", "/runs", body=submission)

    def runs(self, **filters: Any) -> RunPage:
        given = {key: value for key, value in filters.items() if value}
        return self._ask(RunPage, "GET", "/runs", params=given)

    def report(self, run_id: int, wait_s: float = 0) -> RunReport:
        ask = partial(self._ask, RunReport, "GET", f"/runs/{run_id}", params={"wait": wait_s})
        return self.connection.persist(ask) if wait_s else ask()

    def results(self, run_id: int, *, failing: bool = False, after: int = 0) -> Iterator[Result]:
        cursor: int | None = after
        while cursor is not None:
            params = {"failing": failing, "after": cursor, "limit": _RESULTS_PER_PAGE}
            ask = partial(self._ask, ResultPage, "GET", f"/runs/{run_id}/results", params=params)
            page = self.connection.persist(ask)
            yield from page.results
            cursor = page.next

    def save_log(self, run_id: int, path: Path) -> None:
        def download() -> None:
            # From the last byte that is here, since a range may not be empty.
            start = max(path.stat().st_size - 1, 0)
            headers = {"range": f"bytes={start}-"} if start else {}
            with (
                self.connection.stream("GET", f"/runs/{run_id}/log", headers=headers) as response,
                path.open("r+b") as file,
            ):
                file.seek(start if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0)
                file.writelines(response.iter_bytes())

        path.write_bytes(b"")
        self.connection.persist(download, lambda: (path.stat().st_size,))

    def output(self, run_id: int, offset: int) -> bytes:
        ask = partial(self.connection.send, "GET", f"/runs/{run_id}/output", params={"offset": offset})
        return self.connection.persist(ask)

    def blob(self, digest: str) -> Path:
        self.blobs.fetch([digest])
        return self.blobs.path(digest)

    def cancel(self, run_id: int) -> RunSummary:
        return self._ask(RunSummary, "POST", f"/runs/{run_id}/cancel")

    def rerun(self, run_id: int) -> RunSummary:
        return self._ask(RunSummary, "POST", f"/runs/{run_id}/rerun")

    def devices(self) -> list[FarmDevice]:
        return TypeAdapter(list[FarmDevice]).validate_json(self.connection.send("GET", "/devices"))

    def drain(self, device: str, reason: str) -> None:
        self.connection.send("POST", f"/devices/{quote(device, safe='')}/drain", Drain(reason=reason))

    def release(self, device: str) -> None:
        self.connection.send("POST", f"/devices/{quote(device, safe='')}/release")

    def _ask(self, answer: type[R], method: str, path: str, **options: Any) -> R:
        return answer.model_validate_json(self.connection.send(method, path, **options))
