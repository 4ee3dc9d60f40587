"""Reads the XML reporter of Catch2 and doctest.

For a process with several tests, the reporter opens the program's stdout again, so its tags stay in order
with the tests' output. What a test prints could look like a tag, and another thread can tear one of Catch2 3,
which writes them in pieces. So if anything is out of place, each test runs alone, with the report in a file.
"""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from testrack.core.frameworks.framework import (
    REPORT,
    STDOUT,
    Account,
    Case,
    CaseSelection,
    Ended,
    Entered,
    Event,
    Muddled,
    Started,
)
from testrack.core.log import MESSAGE_LIMIT_BYTES
from testrack.core.outcomes import Outcome

_ROOTS = ("Catch", "Catch2TestRun", "doctest")
_REMARKS = ("Expression", "Exception", "Failure", "FatalErrorCondition", "Skip", "Message", "Warning")
_TEXTS = ("Original", "Expanded", "Info", "Text", "StdOut", "StdErr")
_SECTIONS = ("Section", "SubCase")
_OTHERS = ("TestCase", "TestSuite", "Group", "Options", "Randomness", r"OverallResult\w*")
_TAG = re.compile(
    rb'(?:<\?xml [^>\n]*\?>|<(/?)(%b)((?: [\w-]+="[^"]*")*)(/?)>)(?:\r?\n)?'
    % "|".join((*_ROOTS, *_REMARKS, *_TEXTS, *_SECTIONS, *_OTHERS)).encode()
)
_ATTRIBUTE = re.compile(rb'([\w-]+)="([^"]*)"')
_RESULT_VALUE = re.compile(r"true|false|\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_SCRAP = re.compile(rb"TestCase|Catch2TestRun")
_HOLD_BYTES = 64 << 10
_SILENT_TAG = b"<?xml ?>"
"""It means nothing, and takes the line end after it as any tag does."""


class Tag(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    opens: bool
    closes: bool


def destination(cases: Sequence[Case]) -> str:
    return STDOUT if len(cases) > 1 else REPORT


def split(data: bytes) -> Iterator[Tag | bytes]:
    """The reporter's tags, and all else."""
    done = 0
    for found in _TAG.finditer(data):
        if text := data[done : found.start()].rstrip(b" "):
            yield text
        if found[2]:
            attributes = {key.decode(): unescaped(value) for key, value in _ATTRIBUTE.findall(found[3])}
            yield Tag(found[2].decode(), attributes, opens=not found[1], closes=bool(found[1] or found[4]))
        done = found.end()
    if done < len(data):
        yield data[done:]


def unescaped(text: bytes) -> str:
    return html.unescape(text.decode(errors="replace"))


def folded(name: str) -> bytes:
    """As both frameworks compare names: byte by byte, and whatever the case of ASCII letters."""
    return name.encode().lower()


class XmlParser(ABC):
    def __init__(self, selection: CaseSelection) -> None:
        self.selection = selection
        self.results: list[Ended] = []
        self.totals: dict[str, Mapping[str, str]] = {}
        """The attributes of the tags that sum up the run."""
        self._held = b""
        self._names = {case.name for case in selection.cases}
        self._mentioned: set[str] = set()
        self._is_complete = self._has_scraps = False
        self._remarks_before_crash: str | None = None
        """None unless the framework's signal handler is at work."""
        self._test: Tag | None = None
        self._result: Tag | None = None
        self._sections: list[str] = []
        self._inside: list[Tag] = []
        """The open remarks and texts."""
        self._remarks = ""

    @abstractmethod
    def ended(self, test: Tag, result: Tag, remarks: str) -> Ended: ...

    @abstractmethod
    def statuses(self) -> Collection[int]: ...

    def passed_over(self, case: Case) -> Ended | None:
        """For a test that was asked for, and that the report mentions without running it."""
        return None

    def feed(self, data: bytes) -> Iterator[Event]:
        if not self.selection.is_live:
            yield data
            return
        data = self._held + data
        # A long line is let go in whole blocks, so the tag that it may start with stays in one piece.
        hold = max(data.rfind(b"\n") + 1, (len(data) // _HOLD_BYTES - 1) * _HOLD_BYTES)
        self._held = data[hold:]
        if data.endswith(b"</TestCase>"):  # Catch2 ends the line only when it has more to say.
            hold, self._held = len(data), _SILENT_TAG
        yield from self._read(data[:hold])

    def finish(self, report: bytes, status: int | None) -> Iterator[Event]:
        yield from self._read(self._held + report)
        if self._is_complete:
            unrun = self._mentioned - {result.name for result in self.results}
            skips = filter(
                None, (self.passed_over(case) for case in self.selection.cases if case.name in unrun)
            )
            yield Account([*self.results, *skips], self.statuses(), is_from_output=self.selection.is_live)
        elif self._has_scraps:  # Its end may have been torn, too.
            yield Muddled()

    def _read(self, data: bytes) -> Iterator[Event]:
        for item in split(data):
            if isinstance(item, bytes):
                self._has_scraps = self._has_scraps or bool(not self._inside and _SCRAP.search(item))
                yield self._remark(unescaped(item)) if self._inside else item
            elif self._remarks_before_crash is not None and not self._inside:
                # The handler ends the report as if nothing had happened. If more follows, it was a child's.
                if item.name in _ROOTS:
                    self._remarks, self._remarks_before_crash = self._remarks_before_crash, None
            elif item.name == "TestCase":
                yield from self._take_test(item)
            elif item.name in _ROOTS:
                if self._is_complete or self._test:
                    yield Muddled()
                self._is_complete = item.closes
                yield Entered("at exit") if item.closes else Entered("before its first test", guards="")
            elif item.name.startswith("OverallResult"):
                yield from self._take_totals(item)
            elif self._test and item.name not in _OTHERS:
                yield self._take_detail(item)

    def _take_test(self, tag: Tag) -> Iterator[Event]:
        test, result = self._test, self._result
        if tag.opens == (test is not None) or (not tag.opens and result is None):
            yield Muddled()
        if tag.opens and tag.closes:
            self._mentioned.add(tag.attributes.get("name", ""))
            return
        self._test, self._result, self._sections, self._inside = tag if tag.opens else None, None, [], []
        if tag.opens:
            self._remarks, name = "", tag.attributes.get("name", "")
            if self.selection.is_live and name not in self._names:
                yield Muddled()
            yield Started(name)
        elif test and result:
            self.results.append(self.ended(test, result, self._remarks.strip()))
            yield from (self.results[-1], Entered("between tests"))

    def _take_totals(self, tag: Tag) -> Iterator[Event]:
        if not tag.opens or self._sections:
            return
        is_of_a_test = tag.name == "OverallResult" or "test_case_success" in tag.attributes
        is_torn = not all(map(_RESULT_VALUE.fullmatch, tag.attributes.values()))
        if self._result or (is_of_a_test and (is_torn or not self._test)):
            yield Muddled()
        if self._test:
            self._result = tag
        else:
            self.totals[tag.name] = tag.attributes

    def _take_detail(self, tag: Tag) -> bytes:
        """What it adds to the test's log."""
        if tag.name in _SECTIONS:
            if tag.opens:
                self._sections.append(tag.attributes.get("name", ""))
            if tag.closes:
                del self._sections[-1:]
            return b""
        if not tag.opens:
            del self._inside[-1:]
            return b""
        if tag.name == "FatalErrorCondition" or tag.attributes.get("crash") == "true":
            self._remarks_before_crash = self._remarks
        self._inside.append(tag)
        heading = self._remark(self._heading(tag))
        if tag.closes:
            self._inside.pop()
        return heading

    def _heading(self, tag: Tag) -> str:
        if tag.name == "Expanded":
            return "with expansion:"
        if tag.name not in _REMARKS:
            return ""
        what = tag.attributes.get("type", tag.name)
        if tag.name == "Expression":
            what += " passed" if tag.attributes.get("success") == "true" else " failed"
        where = ":".join(tag.attributes[key] for key in ("filename", "line") if key in tag.attributes)
        section = f" in {' / '.join(self._sections)}" if self._sections else ""
        return f"{where}: {what}{section}:".removeprefix(": ")

    def _remark(self, text: str) -> bytes:
        line = f"{text.strip()}\n" if text.strip() else ""
        around = self._inside[0]
        is_news = around.name not in ("StdOut", "StdErr") and around.attributes.get("success") != "true"
        if is_news and len(self._remarks) < MESSAGE_LIMIT_BYTES:
            self._remarks = (self._remarks + line)[:MESSAGE_LIMIT_BYTES]
        return line.encode()


def judged(name: str, *, success: bool, may_fail: bool, remarks: str, seconds: str | None) -> Ended:
    """A test that is marked to fail passes by failing."""
    duration_s = float(seconds) if seconds and re.fullmatch(r"\d+(\.\d+)?(e-?\d+)?", seconds) else None
    if success:
        message = f"It failed, as it is marked to:\n{remarks}" if may_fail and remarks else ""
        return Ended(name, Outcome.PASSED, message, duration_s)
    unexplained = (
        "It is marked to fail, and did not." if may_fail else "It failed without a failed assertion."
    )
    return Ended(name, Outcome.FAILED, remarks or unexplained, duration_s)
