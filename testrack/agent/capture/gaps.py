"""Sentences on what was not captured. One gap gets the same words on both sides and in every pass."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from testrack.agent.capture.entries import Gap, Resource
from testrack.agent.capture.recording import Dispatch
from testrack.agent.capture.values import Element

if TYPE_CHECKING:
    from testrack.agent.capture.pairs import DispatchPair

_MOST = 40
_REASONS: dict[int, str] = {
    Gap.UNBOUND: "it is in no descriptor set, as with descriptor buffers",
    Gap.TYPE: "it is an inline block, or another descriptor that is no plain buffer or image",
    Gap.LATE: "its descriptor may be updated after it is bound",
    Gap.FORMAT: "its format, VkFormat {format}, is not known",
    Gap.UNCOPYABLE: "it cannot be copied, as with several samples or levels, or a swapchain's image",
}


def of_side(dispatches: Sequence[Dispatch], side: str) -> Iterator[str]:
    for dispatch in {each.site: each for each in dispatches}.values():
        shader = dispatch.shader
        if not shader.blocks:
            yield "Rays, dispatches by address or tile, and shaders without SPIR-V are not captured."
        elif shader.blocks.uses_addresses:
            yield f"What {shader.name} reaches by buffer device addresses is not captured."
        yield from (_of_resource(dispatch, each) for each in dispatch.resources.values() if each.gap)
    if first := next((each for each in dispatches if each.is_unfinished), None):
        dispatch_name = f"dispatch {first.number:,}, {first.shader.name}"
        yield f"On the {side}, {dispatch_name}, is the first that was not seen to finish."


def of_content(pair: "DispatchPair", name: str, element: Element | None) -> str | None:
    """Why not all of a resource can be compared."""
    resources, kept = pair.resources[name], pair.kept_bytes(name)
    if resources[0].gap:
        return _of_resource(pair.suspect, resources[0])
    subject = _subject(pair.suspect, resources[0])
    if any(each.kept_bytes < each.size for each in resources):
        return f"{subject} is over the budget, so {'only its start is' if kept else 'it is not'} compared."
    return None if element else f"{subject} is not compared: the type of its values is not known."


def shortened(gaps: Iterable[str]) -> tuple[str, ...]:
    distinct = [*dict.fromkeys(gaps)]
    return (*distinct[:_MOST], *(["There are more gaps than these."] if distinct[_MOST:] else []))


def _of_resource(dispatch: Dispatch, resource: Resource) -> str:
    reason = _REASONS[resource.gap].format(format=resource.format)
    return f"{_subject(dispatch, resource)} is not captured: {reason}."


def _subject(dispatch: Dispatch, resource: Resource) -> str:
    return f"In {dispatch.shader.name}, {resource.name}"
