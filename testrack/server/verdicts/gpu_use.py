"""What a pass over a suite did on the GPU, and what is worth saying about that."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Self

from testrack.core.job_file.job import Suite
from testrack.core.job_file.patterns import matches
from testrack.core.outcomes import Outcome
from testrack.core.record import Record
from testrack.core.vulkan.coverage import some_of
from testrack.core.vulkan.use import UNNAMED, GpuUse, Seen
from testrack.messages.results import Judgement
from testrack.server.verdicts.judging import NOT_EXECUTED

_MOST_UNSUPPORTED = 10


class GpuTotals(Record):
    """Grows as a group's attempts arrive, so that no report has to read its results."""

    seen: dict[int, dict[str, int]] = {}
    """By kind of device, its executed tests by what they were seen to do."""
    shaders: frozenset[str] = frozenset()
    has_instance: bool = False
    reason: str = ""
    """The first for which a test was not watched."""
    unsupported: dict[str, str] = {}
    """By shader, a sentence about the first test that used it on a device which lacks something for it."""
    ignored_loss: str = ""
    """A sentence about the first test that lost its device, and did not fail."""

    @property
    def counts(self) -> Counter[str]:
        return sum(map(Counter, self.seen.values()), Counter[str]())

    def with_uses(self, uses: Sequence[tuple[str, Outcome, str, GpuUse]]) -> Self:
        """Each has its test, that one's outcome, and the name of its GPU."""
        unsupported, ignored_loss = dict(self.unsupported), self.ignored_loss
        for test, outcome, gpu, use in uses:
            if use.is_device_lost and not (outcome.is_failure or ignored_loss):
                last = ", ".join(some_of(use.last_submitted[::-1])) or "no shader"
                ignored_loss = f"{test} lost its Vulkan device and did not fail; it last submitted {last}"
            for shader, lack in use.unsupported.items():
                if len(unsupported) < _MOST_UNSUPPORTED:
                    unsupported.setdefault(shader, f"{test} used {shader}, which {gpu} cannot run: {lack}")
        unwatched = (use.reason for *_, use in uses if use.reason)
        update = {
            "shaders": self.shaders.union(*(use.shaders + use.set_up_shaders for *_, use in uses)),
            "has_instance": self.has_instance or any(use.has_instance for *_, use in uses),
            "reason": self.reason or next(unwatched, ""),
            "unsupported": unsupported,
            "ignored_loss": ignored_loss,
        }
        return self.model_copy(update=update)


def seen_in(judgement: Judgement) -> Seen | None:
    """None for a result that is not counted here. A command counts in place of its cases."""
    return judgement.gpu_use.seen if judgement.gpu_use and judgement.outcome not in NOT_EXECUTED else None


def idleness(suite: Suite, totals: GpuTotals, *, names_vulkan: bool) -> str | None:
    """For a suite that is plainly about GPUs, and was seen to give them no work."""
    counts = totals.counts
    if not counts or counts[Seen.WORK] or counts[Seen.UNOBSERVED]:
        return None
    names_gpus = suite.each in ("gpu", "driver") or suite.devices.gpu or suite.devices.driver
    if not (names_vulkan or names_gpus or totals.has_instance or counts[Seen.DEVICE]):
        return None
    what = "used a Vulkan device, but submitted no work" if counts[Seen.DEVICE] else "used no Vulkan device"
    remedy = "" if suite.uses_gpu else "; `uses_gpu: true` makes that a failure"
    return f"nothing ran on the GPU: its tests {what}{remedy}"


def unnamed(suite: Suite, totals: GpuTotals) -> Iterator[str]:
    if suite.shader_paths and (count := sum(name.startswith(UNNAMED) for name in totals.shaders)):
        yield (
            f"no file of the suite holds {count:,} of the modules that its tests ran; "
            "a shader that the program rewrites as it loads it counts as one that no test ran"
        )


def unmatched(suite: Suite, tests: Sequence[str]) -> Iterator[str]:
    """A pattern for no test would be a check that cannot fail."""
    for pattern in suite.uses_gpu:
        if pattern != "*" and not any(matches(test, pattern) for test in tests):
            yield f"no test matches {pattern}, which `uses_gpu` names"


def unused(passes: Sequence[tuple[Collection[str], GpuTotals]]) -> list[str]:
    """Each pass comes with its shaders. A test that was not watched may have used any of its suite's."""
    watched = set[str]().union(*(names for names, _ in passes))
    doubtful = (names for names, totals in passes if totals.reason or totals.counts[Seen.UNOBSERVED])
    return sorted(watched.difference(*doubtful, *(totals.shaders for _, totals in passes)))
