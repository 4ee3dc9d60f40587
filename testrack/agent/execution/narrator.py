"""For the echo, a framework's markup as the text that goes into the logs."""

from collections.abc import Callable, Iterable, Iterator

from testrack.core.frameworks.framework import CaseSelection, Ended, Event, Parser, Started


class Narrator:
    """A parser that also tells what it reads."""

    def __init__(self, parser: Parser, selection: CaseSelection, echo: Callable[[bytes], object]) -> None:
        self._parser, self._echo, self._is_live = parser, echo, selection.is_live
        self._is_in_a_line = False
        if not self._is_live:  # Its start is read only from the report, when all is over.
            self._say("running", selection.cases[0].name)

    def feed(self, data: bytes) -> Iterator[Event]:
        return self._told(self._parser.feed(data))

    def finish(self, report: bytes, status: int | None) -> Iterator[Event]:
        yield from self._told(self._parser.finish(report, status))
        self._echo(b"")

    def _told(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, bytes) and event:
                self._echo(event)
                self._is_in_a_line = not event.endswith(b"\n")
            elif isinstance(event, Started) and self._is_live:
                self._say("running", event.name)
            elif isinstance(event, Ended):
                self._say(event.outcome, event.name)
            yield event

    def _say(self, what: str, test: str) -> None:
        if self._is_in_a_line:
            self._echo(b"")
        self._echo(f"[{what}] {test}\n".encode())
        self._is_in_a_line = False
