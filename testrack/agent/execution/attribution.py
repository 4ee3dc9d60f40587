"""Which of the tracer's records belong to which test of a framework's process."""

from testrack.agent.tracer.trace import Trace
from testrack.agent.tracer.watch import ALL_STEPS, Watch
from testrack.core.harnesses.transcript import Stretch, Transcript
from testrack.core.outcomes import Outcome

_BLURRED = (
    "a test of its process redirected stdout or imitated the framework's output, so their calls cannot be "
    "told apart; mend that test, or set `uses_gpu`, which then runs each alone"
)


def trace_of(stretch: Stretch, transcript: Transcript, watch: Watch) -> Trace | None:
    """None for a test that the framework passed over."""
    if is_blurred(stretch, transcript):
        whole = watch.trace()
        if len(transcript.tests) == 1 or not whole.called:
            return whole
        return Trace(unobserved=_BLURRED, has_instance=whole.has_instance)
    if stretch.steps is None:
        return None
    return watch.trace(stretch.steps, is_last=stretch is transcript.last)


def outside_of(transcript: Transcript, watch: Watch) -> Trace:
    """What no test answers for."""
    stretches = transcript.stretches
    spans = [each.steps or ALL_STEPS for each in stretches if each.steps or is_blurred(each, transcript)]
    if len(transcript.tests) == 1:
        return watch.outside(spans)
    return watch.trace() if any(is_blurred(each, transcript) for each in stretches) else watch.outside()


def is_blurred(stretch: Stretch, transcript: Transcript) -> bool:
    """The output does not show for certain when the test began and ended."""
    if len(transcript.tests) == 1:
        return _ran_unseen(stretch)
    if transcript.was_muddled or _ran_unseen(stretch):
        return True
    return (
        transcript.went_silent and stretch is transcript.last and any(map(_ran_unseen, transcript.stretches))
    )


def _ran_unseen(stretch: Stretch) -> bool:
    return stretch.steps is None and not (stretch.result and stretch.result.outcome is Outcome.SKIPPED)
