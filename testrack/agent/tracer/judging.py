"""What a trace means for its test."""

from collections import Counter
from collections.abc import Iterable

from testrack.agent.tracer.naming import ModuleNames
from testrack.agent.tracer.trace import Module, Trace
from testrack.core.causes import is_device_lost
from testrack.core.harnesses.output import with_problems
from testrack.core.job_file.patterns import matches
from testrack.core.outcomes import Cause, Outcome
from testrack.core.vulkan.profile import Profile
from testrack.core.vulkan.support import Support, check
from testrack.core.vulkan.use import GpuUse, Seen
from testrack.core.wire.events import Attempt

_MOST_VALIDATION_ERRORS = 3
_MOST_ONLY_LOADED = 32
"""An engine that loads all its shaders would name hundreds in each result."""
_WITHOUT_WORK = {
    Seen.DEVICE: "it used a Vulkan device and submitted nothing",
    Seen.NOTHING: "it used no Vulkan device",
}


def with_trace(attempt: Attempt, trace: Trace, names: ModuleNames, profile: Profile | None) -> Attempt:
    """Record the trace. It fails a test for work on a GPU that its result does not name, or invalid use."""
    is_cut_short = trace.is_device_lost or attempt.outcome in (Outcome.CRASHED, Outcome.TIMEOUT)
    use = _use(trace, names, profile, is_cut_short=is_cut_short)
    attempt = attempt.model_copy(update={"gpu_use": use})
    if trace.is_device_lost and attempt.outcome.is_failure:
        attempt = attempt.model_copy(update={"cause": Cause.DEVICE_LOST})
    attempt = _failed(attempt, Cause.OTHER_GPU, _work_elsewhere(trace, profile))
    return _failed(attempt, Cause.VALIDATION, _invalid_uses(trace))


def has_lost_device(trace: Trace, log: bytes) -> bool:
    """The log is evidence only where the calls may have been missed."""
    return trace.is_device_lost or bool(trace.unobserved and is_device_lost(log))


def offences(trace: Trace, profile: Profile | None) -> list[str]:
    return [*_work_elsewhere(trace, profile), *_invalid_uses(trace)]


def with_unvalidated(attempt: Attempt) -> Attempt:
    """Apply `validation` to a test that the layer cannot vouch for."""
    use = attempt.gpu_use
    if attempt.outcome is not Outcome.PASSED or not use or use.seen is not Seen.UNOBSERVED:
        return attempt
    return _failed(attempt, Cause.VALIDATION, [f"`validation` could not be applied: {use.reason}."])


def requiring_work(attempt: Attempt, patterns: Iterable[str]) -> Attempt:
    """Apply `uses_gpu`. A command answers for its cases."""
    use = attempt.gpu_use or GpuUse(seen=Seen.UNOBSERVED, reason="it was not traced")
    if attempt.outcome is not Outcome.PASSED or attempt.case_of or use.seen is Seen.WORK:
        return attempt
    if not any(matches(attempt.test, pattern) for pattern in patterns):
        return attempt
    why = _WITHOUT_WORK.get(use.seen, f"it could not be watched: {use.reason}")
    return _failed(attempt, Cause.NO_GPU_WORK, [f"`uses_gpu` asks for GPU work, but {why}."])


def _work_elsewhere(trace: Trace, profile: Profile | None) -> list[str]:
    if not (profile and (others := sorted(trace.submissions.keys() - {profile.gpu}))):
        return []
    return [f"It submitted work to {' and '.join(others)}, and this device's GPU is {profile.gpu}."]


def _invalid_uses(trace: Trace) -> list[str]:
    """Every VUID is named, since an expectation may be about any of them."""
    errors = [*dict.fromkeys(trace.validation_errors)]
    lines = [f"Validation error {error}" for error in errors[:_MOST_VALIDATION_ERRORS]]
    more = dict.fromkeys(error.partition(": ")[0] for error in errors[_MOST_VALIDATION_ERRORS:])
    return [*lines, f"More validation errors: {', '.join(more)}."] if more else lines


def _failed(attempt: Attempt, cause: Cause, problems: list[str]) -> Attempt:
    if not problems:
        return attempt
    own = None if attempt.cause is Cause.FAILED_CASES else attempt.cause
    return with_problems(attempt, problems).model_copy(update={"cause": own or cause, "sums_up": False})


def _use(trace: Trace, names: ModuleNames, profile: Profile | None, *, is_cut_short: bool) -> GpuUse:
    def named(modules: Iterable[Module]) -> tuple[str, ...]:
        return tuple(name for module in modules for name in names.of(module).names)

    counts: Counter[str] = Counter()
    unsupported = {}
    for module, count in trace.modules.items():
        known = names.of(module)
        counts.update(dict.fromkeys(known.names, count))
        if known.needs and (finding := check(known.needs, profile)).support is Support.UNSUPPORTED:
            unsupported[known.names[0]] = finding.reason
    idle = (trace.loaded | trace.set_up_loaded) - trace.modules.keys()
    return GpuUse(
        seen=_seen(trace),
        reason=trace.unobserved,
        has_instance=trace.has_instance,
        gpus=tuple(sorted(trace.submissions or trace.called)),
        submissions=trace.submissions.total(),
        dispatches=trace.dispatches,
        draws=trace.draws,
        shaders=tuple(sorted(counts)),
        shader_counts=dict(sorted(counts.items())),
        set_up_shaders=tuple(sorted(named(trace.set_up_modules))),
        is_device_lost=trace.is_device_lost,
        only_loaded=tuple(sorted(named(idle))) if len(idle) <= _MOST_ONLY_LOADED else None,
        last_submitted=named(trace.last_submitted) if is_cut_short else (),
        unsupported=unsupported,
        peak_memory_bytes=trace.peak_memory_bytes,
    )


def _seen(trace: Trace) -> Seen:
    """Work that was seen stands, whatever else was missed."""
    if trace.submissions:
        return Seen.WORK
    if trace.unobserved:
        return Seen.UNOBSERVED
    return Seen.DEVICE if trace.called else Seen.NOTHING
