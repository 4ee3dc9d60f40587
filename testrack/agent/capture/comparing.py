"""One pass: the suspect's recording against the reference's."""

from bisect import bisect_right
from collections.abc import Sequence

from testrack.agent.capture import narrowing
from testrack.agent.capture.inputs import input_elements, with_inputs
from testrack.agent.capture.matching import matched
from testrack.agent.capture.pairs import DispatchPair
from testrack.agent.capture.recording import Dispatch, Recording
from testrack.agent.capture.saving import files_of
from testrack.core.storage.blobs import BlobStore
from testrack.core.vulkan.capture import (
    MOST_PASSES,
    RANGE_BYTES,
    Capture,
    CaptureComparison,
    CaptureFindings,
    Deviation,
    Difference,
    Focus,
    Parting,
)

_GROWTH = 8
"""Of an output that turned out longer than what was kept of it."""


def compare(
    suspect: Recording, reference: Recording, capture: Capture, blobs: BlobStore
) -> tuple[CaptureComparison, list[str]]:
    """With its gaps."""
    ours, theirs = suspect.dispatches, reference.dispatches
    places = matched(*([each.shader.sha256 for each in side] for side in (ours, theirs)))
    search = _Pass(
        capture,
        blobs,
        [DispatchPair(ours[one], theirs[other], (suspect, reference)) for one, other in places],
    )
    search.part(_parting(ours, theirs))
    spans = capture.focus.dispatches
    for place, (index, _) in enumerate(places):
        nearest = bisect_right(spans, index + 1, key=lambda span: span.start)
        if nearest and index + 1 < spans[nearest - 1].stop:
            search.take(place, spans[nearest - 1].length_bytes)
    following = search.following()
    comparison = CaptureComparison(
        deviations=tuple(search.deviations),
        difference=search.findings.difference,
        parting=search.findings.parting,
        next=following and following.model_copy(update={"findings": search.findings}),
    )
    return comparison, search.gaps


class _Pass:
    def __init__(self, capture: Capture, blobs: BlobStore, pairs: Sequence[DispatchPair]) -> None:
        self._focus, self._tolerance, self._blobs, self._pairs = (
            capture.focus,
            capture.tolerance,
            blobs,
            pairs,
        )
        self.findings: CaptureFindings = capture.focus.findings
        self.deviations: list[Deviation] = []
        self.gaps: list[str] = []
        self._left: list[tuple[DispatchPair, int]] = []
        """Those that need another pass, with how much of their outputs at least."""
        self._has_progressed = False
        halves = (
            pair.suspect for pair in pairs if (blocks := pair.suspect.shader.blocks) and blocks.has_halves
        )
        self._first_half = next((each.number for each in halves), None)

    def part(self, parting: Parting | None) -> None:
        if parting and not (self.findings.parting and self.findings.parting.dispatch <= parting.dispatch):
            self._note(parting=parting)

    def take(self, place: int, least_bytes: int) -> None:
        pair = self._pairs[place]
        number, shader = pair.suspect.number, pair.suspect.shader
        if not pair.has_content:
            if shader.blocks and not any(side.is_unfinished for side in pair.sides):
                self._left.append((pair, least_bytes))
            return
        self._has_progressed = True
        outputs = pair.outputs(self._tolerance, inherits_rounding=self._inherits_rounding(number))
        self.part(outputs.parting)
        if outputs.error and not 0 < self.findings.first_inexact < number:
            self._note(first_inexact=number)
        known = self.findings.difference
        if known and known.dispatch == number and not outputs.difference:
            self._note(has_inputs=True)
            self.gaps.insert(
                0, f"Dispatch {number:,} differed in one pass, and not when it was captured again."
            )
        elif outputs.is_whole or outputs.difference:
            self.deviations.append(Deviation(dispatch=number, shader=shader.name, error=outputs.error))
        elif 0 < outputs.short_bytes < RANGE_BYTES and least_bytes <= outputs.short_bytes:
            self._left.append((pair, min(_GROWTH * outputs.short_bytes, RANGE_BYTES)))
            return
        self.gaps += outputs.gaps
        if outputs.difference and not (known and known.dispatch < number):
            self._adopt(outputs.difference, place)

    def following(self) -> Focus | None:
        focus, found = self._focus, self.findings.difference
        left = [each for each in self._left if not found or each[0].suspect.number < found.dispatch]
        lacks_inputs = found is not None and not self.findings.has_inputs
        if left and focus.number + lacks_inputs < MOST_PASSES and (self._has_progressed or focus.number == 1):
            least = {pair.suspect.number: length for pair, length in left}
            return narrowing.on_the_rest(focus, [pair for pair, _ in left], least, self._pairs)
        if left:
            self.gaps.insert(
                0,
                f"From dispatch {left[0][0].suspect.number:,} on, {len(left):,} did not fit the budget of "
                f"{MOST_PASSES} passes of {focus.budget_bytes / (1 << 20):g} MiB, or the device's memory.",
            )
        if not (found and lacks_inputs):
            return None
        numbers = [pair.suspect.number for pair in self._pairs]
        was_asked = focus.wants_inputs and focus.dispatches[0][:2] == (found.dispatch, found.dispatch + 1)
        if was_asked or focus.number >= MOST_PASSES or found.dispatch not in numbers:
            self.gaps.insert(0, f"Dispatch {found.dispatch:,} could not be captured again, with its inputs.")
            return None
        return narrowing.on_the_inputs(
            focus, numbers.index(found.dispatch), self._pairs, self.findings.kept_bytes
        )

    def _inherits_rounding(self, number: int) -> bool:
        has_halves = self._first_half is not None and self._first_half <= number
        return has_halves and 0 < self.findings.first_inexact < number

    def _note(self, **found: object) -> None:
        self.findings = self.findings.model_copy(update=found)

    def _adopt(self, difference: Difference, place: int) -> None:
        pair, earlier = self._pairs[place], self._pairs[:place]
        if self._focus.wants_inputs:
            inherits = self._inherits_rounding(difference.dispatch)
            difference, sentences = with_inputs(
                difference, pair, earlier, self._tolerance, inherits_rounding=inherits
            )
            self.gaps[:0] = sentences
        files = {
            name: self._blobs.put([content])
            for name, content in files_of(pair, input_elements(pair, earlier))
        }
        self._blobs.publish(files.values())
        self._note(
            difference=difference.model_copy(update={"files": files}),
            has_inputs=self._focus.wants_inputs,
            kept_bytes=max(
                each.kept_bytes for both in pair.resources.values() for each in both if each.is_written
            ),
        )


def _parting(ours: Sequence[Dispatch], theirs: Sequence[Dispatch]) -> Parting | None:
    for place in range(max(len(ours), len(theirs))):
        one, other = (side[place].shader if place < len(side) else None for side in (ours, theirs))
        if not (one and other and one.sha256 == other.sha256):
            suspect, reference = (each.name if each else "" for each in (one, other))
            if suspect == reference:
                reference = f"another module named {reference}"
            return Parting(dispatch=place + 1, suspect=suspect, reference=reference)
    return None
