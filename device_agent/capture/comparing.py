"""One pass: the suspect's recording against the reference's."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from device_agent.capture import narrowing
from device_agent.capture.inputs import with_inputs
from device_agent.capture.matching import matched
from device_agent.capture.pairs import Pair
from device_agent.capture.recording import Dispatch, Recording
from jobs.blobs import BlobStore
from jobs.vulkan.capture import MOST_PASSES, Capture, Comparison, Deviation, Difference, Focus, Parting


def compare(
    suspect: Recording, reference: Recording, capture: Capture, blobs: BlobStore
) -> tuple[Comparison, list[str]]:
    """With its gaps."""
    ours, theirs = suspect.dispatches, reference.dispatches
    places = matched(*([each.shader.sha256 for each in side] for side in (ours, theirs)))
    pairs = [Pair(ours[one], theirs[other], (suspect, reference)) for one, other in places]
    focus = capture.focus
    search = _Pass(capture, blobs, pairs, focus.difference, focus.has_inputs)
    search.partings += filter(None, [_parting(ours, theirs), focus.parting])
    edges = [edge for span in focus.dispatches for edge in span]
    for place, pair in enumerate(pairs):
        if bisect_right(edges, pair.suspect.number) % 2:
            search.take(place)
    parting = min(search.partings, key=lambda each: each.dispatch, default=None)
    following = search.following()
    carried = {"difference": search.difference, "has_inputs": search.has_inputs, "parting": parting}
    comparison = Comparison(
        deviations=tuple(search.deviations),
        difference=search.difference,
        parting=parting,
        next=following and following.model_copy(update=carried),
    )
    return comparison, search.gaps


@dataclass
class _Pass:
    capture: Capture
    blobs: BlobStore
    pairs: Sequence[Pair]
    difference: Difference | None
    """The earliest of all passes so far."""
    has_inputs: bool
    """Another pass would tell no more about its inputs."""
    has_progressed: bool = False
    left: list[Pair] = field(default_factory=list)
    """Those for which a side had no room."""
    deviations: list[Deviation] = field(default_factory=list)
    partings: list[Parting] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def take(self, place: int) -> None:
        pair = self.pairs[place]
        number, shader = pair.suspect.number, pair.suspect.shader
        if not pair.has_content:
            if shader.blocks and not any(side.is_unfinished for side in pair.sides):
                self.left.append(pair)
            return
        self.has_progressed = True
        outputs = pair.outputs(self.capture.tolerance)
        self.gaps += outputs.gaps
        self.partings += filter(None, [outputs.parting])
        known = self.difference
        if known and known.dispatch == number and not outputs.difference:
            self.has_inputs = True
            self.gaps.insert(
                0, f"Dispatch {number:,} differed in one pass, and not when it was captured again."
            )
        elif outputs.is_whole or outputs.difference:
            self.deviations.append(Deviation(dispatch=number, shader=shader.name, error=outputs.error))
        if outputs.difference and not (known and known.dispatch < number):
            self._adopt(outputs.difference, place)

    def _adopt(self, difference: Difference, place: int) -> None:
        pair = self.pairs[place]
        self.has_inputs = self.capture.focus.wants_inputs
        if self.has_inputs:
            difference, sentences = with_inputs(difference, pair, self.pairs[:place], self.capture.tolerance)
            self.gaps[:0] = sentences
        files = {name: self.blobs.put([content]) for name, content in pair.files()}
        self.blobs.publish(files.values())
        self.difference = difference.model_copy(update={"files": files})

    def following(self) -> Focus | None:
        focus, found = self.capture.focus, self.difference
        left = [pair for pair in self.left if not found or pair.suspect.number < found.dispatch]
        is_last = focus.number >= MOST_PASSES or (focus.number > 1 and not self.has_progressed)
        needs_last_pass = found and not self.has_inputs and focus.number == MOST_PASSES - 1
        if left and not (is_last or needs_last_pass):
            return narrowing.on_the_rest(focus, left)
        if left:
            self.gaps.insert(
                0,
                f"From dispatch {left[0].suspect.number:,} on, {len(left):,} did not fit the budget of "
                f"{MOST_PASSES} passes of {focus.budget_bytes / (1 << 20):g} MiB, or the device's memory.",
            )
        if not found or self.has_inputs:
            return None
        numbers = [pair.suspect.number for pair in self.pairs]
        was_asked = focus.dispatches == narrowing.spans([found.dispatch]) and focus.wants_inputs
        if was_asked or focus.number >= MOST_PASSES or found.dispatch not in numbers:
            self.gaps.insert(0, f"Dispatch {found.dispatch:,} could not be captured again, with its inputs.")
            return None
        place = numbers.index(found.dispatch)
        return narrowing.on_the_inputs(focus, self.pairs[place], self.pairs[:place])


def _parting(ours: Sequence[Dispatch], theirs: Sequence[Dispatch]) -> Parting | None:
    for place in range(max(len(ours), len(theirs))):
        one, other = (side[place].shader if place < len(side) else None for side in (ours, theirs))
        if not (one and other and one.sha256 == other.sha256):
            suspect, reference = (each.name if each else "" for each in (one, other))
            if suspect == reference:
                reference = f"another module named {reference}"
            return Parting(dispatch=place + 1, suspect=suspect, reference=reference)
    return None
