"""steps.cpp under capture, and the passes that the server would ask for."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from testrack.agent.batch import execute
from testrack.agent.execution.runner import Target
from testrack.core.vulkan.capture import MOST_PASSES, Capture, Focus
from testrack.core.wire.events import Attempt
from testrack.core.wire.work import Payload
from tests.agent.work import suite_work
from tests.core.vulkan.shaders import tool

STEPS = Path(__file__).with_name("steps.cpp")


@cache
def shaders():
    source = STEPS.with_name("step.comp")
    names = ("step", "image", "texels", "array", "model", "address")
    return {
        f"{name}.spv": tool(
            "glslc",
            f"-D{name.upper()}",
            "--target-env=vulkan1.2" if name == "address" else "-g",
            "-o",
            "-",
            source,
        )
        for name in names
    }


@dataclass
class Side:
    target: Target
    keys: dict
    test: str = "t"

    def attempt(self, capture):
        blobs = self.target.blobs
        work = suite_work((self.test,), name="t", retries=0, **self.keys)
        update = {
            "payload": Payload(workdir="t", bundle=blobs.put_bundle(self.target.bundle), paths=(".",)),
            "tracing": work.tracing.model_copy(update={"capture": capture, "is_on": True}),
        }
        (attempt,) = execute(self.target, work.model_copy(update=update))
        assert isinstance(attempt, Attempt), attempt
        return attempt


def playing(target, words, **keys):
    return Side(target, {"command": ["./steps", *words.split()], **keys})


@dataclass
class Search:
    passes: list
    """The reference's attempt and the suspect's."""

    @property
    def last(self):
        return self.passes[-1][1].captured.comparison

    @property
    def errors(self):
        found = (each for _, suspect in self.passes for each in suspect.captured.comparison.deviations)
        return {each.dispatch: each.error for each in found}

    @property
    def gaps(self):
        return [*dict.fromkeys(gap for sides in self.passes for side in sides for gap in side.captured.gaps)]

    @property
    def outcomes(self):
        return {side.outcome for sides in self.passes for side in sides}


def search(reference, *suspects, **focus):
    """Each pass takes the next of `suspects`, and the last one stays."""
    passes, focus = [], Focus(**focus)
    while focus:
        assert len(passes) < MOST_PASSES
        recorded = reference.attempt(Capture(focus=focus))
        assert not recorded.captured.failure, recorded
        suspect = suspects[min(len(passes), len(suspects) - 1)]
        compared = suspect.attempt(Capture(focus=focus, against=recorded.captured.recording))
        assert not compared.captured.failure, compared
        passes.append((recorded, compared))
        focus = compared.captured.comparison.next
    return Search(passes)
