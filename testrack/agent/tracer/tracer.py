"""The tracer for one suite on one device."""

import os
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from testrack.agent.tracer.android import stand_in_kit
from testrack.agent.tracer.building import WITNESS_FILE, TracerError, built_for_host
from testrack.agent.tracer.installing import install, with_capturing
from testrack.agent.tracer.judging import offences, with_trace, with_unvalidated
from testrack.agent.tracer.kit import Kit
from testrack.agent.tracer.naming import ModuleNames
from testrack.agent.tracer.trace import Module, Trace
from testrack.agent.tracer.validating import RUNTIME, validation_folder, with_validation
from testrack.agent.transport import Transport
from testrack.core.devices import Facts
from testrack.core.errors import ToolError
from testrack.core.outcomes import Outcome
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.events import Attempt, Trouble
from testrack.core.wire.work import SuiteWork


@dataclass(kw_only=True)
class Tracer:
    link: Transport
    facts: Facts
    folder: str
    bundle: Bundle
    blobs: BlobStore
    work: SuiteWork
    traces: dict[str, Trace] = field(default_factory=dict)
    """By test, and only under capture."""

    @cached_property
    def kit(self) -> Kit:
        """Raises only if the suite's verdicts need the tracer, whose lack is no test's fault."""
        try:
            kit = self._installed()
        except (TracerError, ToolError) as error:
            if self.decides_outcomes:
                key = "validation" if self.work.tracing.validation else "uses_gpu"
                raise TracerError(f"the suite asks for `{key}`, but {error}") from error
            return Kit(unobserved=str(error))
        path = f"{self.link.root}/run/capture"
        return kit.model_copy(update={"capture": path}) if self.work.tracing.capture else kit

    @cached_property
    def host_kit(self) -> Kit:
        """For a process on this host that drives the device's tests."""
        if not self.kit.is_on:
            return self.kit
        try:
            layers = [_plain_path(built_for_host())]
        except TracerError as error:
            return Kit(unobserved=str(error))
        libraries = ""
        if self.work.tracing.validation:
            layers.append(_plain_path(validation_folder()))
            libraries = self.kit.libraries and f"{layers[1]}/{RUNTIME}"
        return Kit(layers=tuple(layers), witness=f"{layers[0]}/{WITNESS_FILE}", libraries=libraries)

    @property
    def decides_outcomes(self) -> bool:
        return bool(self.work.tracing.uses_gpu or self.work.tracing.validation)

    def judged(self, attempt: Attempt, trace: Trace) -> Attempt:
        if attempt.outcome is Outcome.NOT_RUN:
            return attempt
        _require_validated(trace)
        if self.work.tracing.capture:
            self.traces[attempt.test] = trace
        has_modules = trace.modules or trace.set_up_modules or trace.loaded or trace.set_up_loaded
        names = self._names if has_modules else self._no_names
        attempt = with_trace(attempt, trace, names, self.facts.profile)
        return with_unvalidated(attempt) if self.work.tracing.validation else attempt

    def name_of(self, module: Module) -> str:
        return self._names.of(module).names[0]

    def troubles(self, outside: Trace) -> list[Trouble]:
        """What would have failed a test, and happened in none."""
        _require_validated(outside)
        if not (problems := offences(outside, self.facts.profile)):
            return []
        heading = "The program went wrong outside its tests, in a set-up, a tear-down or at exit:"
        return [Trouble(blame="suite", message="\n".join([heading, *problems]))]

    def _installed(self) -> Kit:
        tracing = self.work.tracing
        if tracing.is_on is False:
            raise TracerError("tracing is off; remove `trace: false` from the suite")
        if not self.facts.platform.startswith("android"):
            kit = install(self.link, self.facts)
            kit = with_capturing(kit, self.link) if tracing.capture else kit
            return with_validation(kit, self.link) if tracing.validation else kit
        if tracing.validation:
            raise TracerError("phones have no validation layer; keep the suite off them with `devices`")
        if not tracing.is_on:
            raise TracerError("phones are traced only on request; set `trace: true` in the suite")
        return stand_in_kit(
            self.link, self.facts, self.folder, self.bundle, self.blobs, captures=bool(tracing.capture)
        )

    @cached_property
    def _names(self) -> ModuleNames:
        shared = self.blobs.bundle(self.work.payload.bundle)
        return ModuleNames(self.bundle, shared, self.work.tracing.shaders, self.blobs)

    @cached_property
    def _no_names(self) -> ModuleNames:
        """Spares a suite without shaders the reading of its folder's bundle."""
        return ModuleNames(Bundle(), Bundle(), (), self.blobs)


def _require_validated(trace: Trace) -> None:
    if trace.lacks_validation:
        remedy = "see whether the program brings an older C++ runtime, or turns layers off"
        raise TracerError(f"the Vulkan loader left the validation layer out; {remedy}")


@cache
def _plain_path(folder: Path) -> str:
    """The variables are split at these characters."""
    if not {" ", ":", ";"} & {*str(folder)}:
        return str(folder)
    return f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_PATH)}"
