"""What the records of one program, and of all that it starts, say of each step of its run."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from testrack.agent.tracer.records import Sieve
from testrack.agent.tracer.trace import Module, Trace

ALL_STEPS = range(sys.maxsize)

_DOUBTS = {
    "driver": "the driver {} was loaded without the tracer; make instances through the Vulkan loader, "
    "and leave it its implicit layers and XDG_CONFIG_DIRS",
    "escaped": "{} was started without the tracer's variables; pass the environment on to it",
    "foreign": "the tracer cannot follow into {}; link it dynamically, for the host's architecture "
    "and C library",
    "unknown": "a Vulkan device was made without the tracer; load libvulkan.so by that name alone",
    "exhausted": "the tracer ran out of memory",
    "doubt": "{}",
}
_CALLS = ("use", "submit", "more", "load", "invalid", "lost", "unvalidated", "executions")
_OF_CHILDREN = ("escaped", "foreign")
_NO_EVIDENCE = "no evidence"
_OLD_PREAMBLE = re.compile(r"^.*?\| MessageID = \w+ \| ")
_ERROR_CHARS = 600
_NUMBER = attrgetter("number")


def doubt(kind: str, subject: str = "") -> str:
    return _DOUBTS[kind].format(subject)


class _Doubt(NamedTuple):
    reason: str
    is_lasting: bool
    """It holds for the steps after this one too."""


@dataclass(slots=True)
class _Step:
    number: int
    is_test: bool
    trace: Trace = field(default_factory=Trace)
    doubts: dict[str, _Doubt] = field(default_factory=dict)
    """By the process whose next instance would lift it, or else by its kind."""

    def followed_by(self, number: int, is_test: bool) -> "_Step":
        trace = Trace(has_instance=self.trace.has_instance)
        trace.take_set_up(self.trace, is_all_shared=not self.is_test)
        return _Step(
            number, is_test, trace, {key: each for key, each in self.doubts.items() if each.is_lasting}
        )


class Watch:
    """A step is a test, or a stretch outside the tests. The reader of the output says which has begun."""

    def __init__(self, unobserved: str) -> None:
        """`unobserved` holds until the witness or the stand-in says that it is there."""
        self.sieve = Sieve()
        self.has_lost_a_device = False
        self.listener: Callable[[bytes], object] = len
        """Gets each record of a Vulkan call."""
        self._steps = [_Step(-1, is_test=True, doubts={_NO_EVIDENCE: _Doubt(unobserved, is_lasting=True)})]
        """Only those with records."""
        self._number, self._is_test = 0, True
        self._first_process = ""
        self._own_launches = 0

    def turn_to(self, number: int, *, is_test: bool) -> None:
        self._number, self._is_test = number, is_test

    def sift(self, data: bytes) -> Iterator[bytes]:
        """The program's own output. A record is taken only after the caller has had what came before."""
        for piece in self.sieve.feed(data):
            if isinstance(piece, bytes):
                yield piece
            else:
                self.take(piece)

    def take(self, records: Iterable[bytes]) -> None:
        if self._steps[-1].number != self._number:
            self._steps.append(self._steps[-1].followed_by(self._number, self._is_test))
        previous = b""
        for record in records:
            if record == previous and record.startswith(b"use"):
                continue
            previous = record
            kind, *fields = record.decode(errors="replace").split("\t")
            try:
                if kind in _CALLS:
                    _take_call(self._steps[-1].trace, kind, fields)
                    self.has_lost_a_device |= kind == "lost"
                    self.listener(record)
                else:
                    self._take_evidence(self._steps[-1], kind, *fields[:2])
            except (ValueError, LookupError, TypeError):
                self._steps[-1].doubts[kind] = _Doubt("a record of the tracer was damaged", is_lasting=False)

    def trace(self, steps: range = ALL_STEPS, *, is_last: bool = False) -> Trace:
        """Of the test that took these steps. The last test of a process also gets what was used after it."""
        start = bisect_left(self._steps, steps.start, key=_NUMBER)
        end = bisect_right(self._steps, steps[-1], key=_NUMBER)
        own = self._steps[start:end] or [self._steps[end - 1].followed_by(steps.start, is_test=True)]
        trace = _summed(own)
        source = (
            self._steps[-1].followed_by(0, is_test=True) if is_last and len(self._steps) > end else own[0]
        )
        trace.take_set_up(source.trace)
        return trace

    def outside(self, tests: Iterable[range] = ()) -> Trace:
        """What happened in no test. `tests` are those that turned out to span several steps."""
        spans = list(tests)
        return _summed(
            [each for each in self._steps if not (each.is_test or any(each.number in span for span in spans))]
        )

    def conclusions(self) -> list[bytes]:
        """The records that, after those of the calls, give another watch all that this one knows."""
        trace = self.trace()
        records = ["instance\t0"] if trace.has_instance else []
        records += [f"doubt\t0\t{trace.unobserved}"] if trace.unobserved else []
        return [record.encode() for record in records]

    def forget_children(self) -> None:
        """Those that were started so far serve no test."""
        for kind in _OF_CHILDREN:
            self._steps[-1].doubts.pop(kind, None)

    def _take_evidence(self, step: _Step, kind: str, process: str, subject: str = "") -> None:
        if kind in ("witness", "stand-in"):
            self._first_process = self._first_process or process
            step.doubts.pop(_NO_EVIDENCE, None)
        elif kind == "instance":
            step.trace.has_instance = True
            step.doubts.pop(process, None)
        elif kind == "shared":
            step.trace.take_set_up(step.trace, is_all_shared=True)
        elif kind == "own":
            self._own_launches += int(process)
        elif not (self._own_launches and kind in _OF_CHILDREN):
            # A child that a test starts is taken to end with it. One that a set-up starts may serve them all.
            is_own_driver = kind == "driver" and process == self._first_process
            key = process if kind == "driver" else kind
            step.doubts.setdefault(key, _Doubt(doubt(kind, subject), is_own_driver or not step.is_test))


def _take_call(trace: Trace, kind: str, fields: list[str]) -> None:
    if kind in ("use", "submit"):
        trace.called.add(fields[0])
        trace.peak_memory_bytes = max(trace.peak_memory_bytes, int(fields[1]))
    if kind == "submit":
        trace.submissions[fields[0]] += 1
        trace.dispatches += int(fields[2])
        trace.draws += int(fields[3])
        trace.last_submitted = _count_modules(trace, fields[4:]) or trace.last_submitted
    elif kind == "more":
        trace.last_submitted = tuple(dict.fromkeys((*trace.last_submitted, *_count_modules(trace, fields))))
    elif kind == "executions":
        trace.executions += range(int(fields[0]), int(fields[0]) + int(fields[1]))
    elif kind == "load":
        trace.loaded.add(Module(fields[0], *map(int, fields[1:4])))
    elif kind == "invalid":
        _note_error(trace, *fields)
    trace.is_device_lost |= kind == "lost"
    trace.lacks_validation |= kind == "unvalidated"


def _count_modules(trace: Trace, fields: list[str]) -> tuple[Module, ...]:
    modules = []
    for start in range(0, len(fields), 5):
        sha256, size, id_bound, body_hash, count = fields[start : start + 5]
        modules.append(module := Module(sha256, int(size), int(id_bound), int(body_hash)))
        trace.modules[module] += int(count)
    return tuple(modules)


def _note_error(trace: Trace, vuid: str, text: str) -> None:
    """The first of its kind stands for the rest."""
    if not any(error.startswith(f"{vuid}: ") for error in trace.validation_errors):
        trace.validation_errors.append(f"{vuid}: {_OLD_PREAMBLE.sub('', text)[:_ERROR_CHARS].strip()}")


def _summed(steps: Sequence[_Step]) -> Trace:
    total = Trace()
    for step in steps:
        trace = step.trace
        total.has_instance = trace.has_instance
        total.called |= trace.called
        total.submissions.update(trace.submissions)
        total.dispatches += trace.dispatches
        total.executions += trace.executions
        total.draws += trace.draws
        total.modules.update(trace.modules)
        total.loaded |= trace.loaded
        total.last_submitted = trace.last_submitted or total.last_submitted
        total.peak_memory_bytes = max(total.peak_memory_bytes, trace.peak_memory_bytes)
        total.is_device_lost |= trace.is_device_lost
        total.lacks_validation |= trace.lacks_validation
        total.validation_errors += trace.validation_errors
        reasons = (each.reason for each in step.doubts.values() if step is steps[-1] or not each.is_lasting)
        total.unobserved = total.unobserved or next(reasons, "")
    return total
