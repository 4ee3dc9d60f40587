"""Running one test under capture: the plan goes to the device, and the recording comes back."""

import posixpath
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import chain
from shlex import quote
from tempfile import TemporaryFile
from typing import IO

from testrack.agent.capture import gaps
from testrack.agent.capture.comparing import compare
from testrack.agent.capture.entries import LISTING_BYTES, plan
from testrack.agent.capture.recording import CaptureError, Recording
from testrack.agent.errors import DisconnectedError, TransferError
from testrack.agent.execution.runner import Events
from testrack.agent.tracer.trace import Trace
from testrack.agent.tracer.tracer import Tracer
from testrack.agent.transport import Upload
from testrack.core.storage.blobs import CHUNK_BYTES
from testrack.core.vulkan.capture import Capture, Captured
from testrack.core.wire.events import Attempt, Trouble

_LAST_ENTRIES_BYTES = 16 << 20
"""The file is closed only once it is too long."""


def captured(tracer: Tracer, capture: Capture, run: Callable[[], Events]) -> Events:
    """The events wait until the test's processes have ended, since only then is the file whole."""
    link, path = tracer.link, tracer.kit.capture
    held: list[Attempt | Trouble] = []
    tracer.traces.clear()
    try:
        failure = _prepare(tracer, capture)
        with closing(run()) as events:
            for event in events:
                held.append(event)  # An error must leave those that came before it.
        for place, event in enumerate(held):
            if isinstance(event, Attempt) and not event.case_of:
                found = Captured(failure=failure) if failure else _of_test(tracer, capture, event.test)
                held[place] = event.model_copy(update={"captured": found})
    except DisconnectedError as error:
        lost = {"captured": Captured(failure=f"the device was lost, and the capture with it ({error})")}
        yield from (each.model_copy(update=lost) if isinstance(each, Attempt) else each for each in held)
        raise
    finally:
        with suppress(DisconnectedError):
            link.run(f"rm -f {quote(path)}")
    yield from held


def _prepare(tracer: Tracer, capture: Capture) -> str:
    """Says why it cannot."""
    focus, path = capture.focus, tracer.kit.capture
    if not path:
        return f"the test could not be watched: {tracer.kit.unobserved}"
    try:
        tracer.link.run(f"mkdir -p {quote(posixpath.dirname(path))}")
        tracer.link.push([Upload(path, plan(focus, focus.suspect if capture.against else focus.reference))])
    except TransferError as error:
        return f"the capture could not be prepared ({error})"
    return ""


def _of_test(tracer: Tracer, capture: Capture, test: str) -> Captured:
    if not (trace := tracer.traces.get(test)):
        return Captured(failure="the test did not run, or its work could not be told from that around it")
    try:
        _require_watched(trace)
        with TemporaryFile(dir=tracer.blobs.root) as file:
            limit_bytes = capture.focus.budget_bytes + LISTING_BYTES + _LAST_ENTRIES_BYTES
            file.writelines(tracer.link.pull(tracer.kit.capture, limit_bytes))
            file.flush()
            return _judged(tracer, capture, trace, file)
    except CaptureError as error:
        return Captured(dispatches=trace.dispatches, failure=str(error))
    except TransferError as error:
        return Captured(dispatches=trace.dispatches, failure=f"the capture could not be pulled ({error})")


def _require_watched(trace: Trace) -> None:
    if trace.unobserved and not trace.dispatches:
        raise CaptureError(f"the test could not be watched: {trace.unobserved}")
    if missed := trace.dispatches - len(trace.executions):
        raise CaptureError(
            f"{missed:,} of its {trace.dispatches:,} dispatches came from a process that capture "
            "does not reach, such as pytest's own, or one that lacks TESTRACK_CAPTURE"
        )


def _judged(tracer: Tracer, capture: Capture, trace: Trace, file: IO[bytes]) -> Captured:
    blobs, size = tracer.blobs, file.tell()
    recording = Recording(file, size, trace.executions, tracer.name_of)
    found = [f"Some work may have been missed: {trace.unobserved}."] if trace.unobserved else []
    found += [f"Draws are not captured; the test made {trace.draws:,}."] if trace.draws else []
    found += gaps.of_side(recording.dispatches, "suspect" if capture.against else "reference")
    digest = comparison = None
    if capture.against:
        blobs.fetch([capture.against])
        with blobs.path(capture.against).open("rb") as other:
            comparison, more = compare(recording, Recording.with_notes(other), capture, blobs)
        found[:0] = more
    else:
        file.seek(0)
        digest = blobs.put(chain(iter(lambda: file.read(CHUNK_BYTES), b""), [recording.notes.encoded()]))
        blobs.publish([digest])
    return Captured(
        dispatches=trace.dispatches,
        gaps=gaps.shortened(found),
        transferred_bytes=size,
        recording=digest,
        comparison=comparison,
    )
