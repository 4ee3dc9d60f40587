"""What every suite has: the files that it needs, where it runs, and how often."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from testrack.core.job_file.checks import MetricOrPattern, OutputRules
from testrack.core.job_file.device_selector import Selector
from testrack.core.job_file.mapping import Location, YamlMapping, refuse
from testrack.core.job_file.values import (
    AnyCase,
    Arguments,
    Duration,
    Identifier,
    Many,
    Name,
    RelativePath,
    Text,
    Word,
)

Paths = Many[RelativePath]
Better = Literal["lower", "higher"]

_NeededShaders = Annotated[
    dict[Word, Paths],
    BeforeValidator(
        lambda value: value if isinstance(value, dict) else {"*": value},
        json_schema_input_type=dict[Word, Paths] | Paths,
    ),
]


def _as_patterns(value: object) -> object:
    """A job file's `true` arrives as text."""
    if isinstance(value, list | tuple):
        return value
    try:
        return ["*"] if TypeAdapter(bool).validate_python(value) else []
    except ValidationError:
        return [value]


_GpuTests = Annotated[
    tuple[Word, ...],
    BeforeValidator(
        _as_patterns,
        json_schema_input_type=bool | Many[Word],
    ),
]


class Suite(YamlMapping):
    """Each kind adds the key that names it, and keys of its own."""

    kind: ClassVar[str]

    build: Many[Name] = Field(default=(), description="Each device takes the build for its platform.")
    args: Arguments = Field(default=(), description="Further arguments for the program.")
    env: dict[Identifier, Text] = Field(default={}, description="Environment variables for the program.")
    filter: Word = Field(default="*", description="Which tests run, in gtest's form: A.*:B.*-*.slow")
    files: Paths = Field(default=(), description="Files, folders and globs to push.")
    shaders: Paths = Field(default=(), description="SPIR-V to push, and to check against each device.")
    needs_shaders: _NeededShaders = Field(
        default={}, description="Modules that the device must support: a list, or lists by test pattern."
    )
    devices: Selector = Field(default_factory=Selector, description="Which devices qualify.")
    timeout: Duration = Field(default=300.0, description="The limit for each test.")
    retries: int = Field(default=1, ge=0, le=100, description="Reruns that explain a failure.")
    repeat: int = Field(default=1, ge=1, le=10_000, description="Executions of each test. All must pass.")
    require: Many[Word] = Field(default=(), description="Tests that must run and pass.")
    min_tests: int = Field(default=1, ge=0, description="The least number of tests that must run.")
    trace: bool | None = Field(default=None, description="Watch GPU use. By default, only on Linux devices.")
    uses_gpu: _GpuTests = Field(default=(), description="Tests that must submit GPU work; true for all.")
    validation: bool = Field(default=False, description="An error of the validation layer fails its test.")
    each: Annotated[Literal["driver", "gpu", "device"], AnyCase] | None = Field(
        default=None, description="Run the whole suite once for each of these; by default, once."
    )

    @property
    def reference_driver(self) -> str | None:
        """The driver whose outputs the others' are compared with."""
        return None

    @property
    def once_per(self) -> str | None:
        """Outputs can be compared between drivers only if each driver makes its own."""
        return self.each or ("driver" if self.reference_driver else None)

    @property
    def asks_for_tracing(self) -> bool:
        """Only then is a phone traced."""
        return bool(self.trace or self.uses_gpu or self.validation)

    @property
    def shader_paths(self) -> tuple[str, ...]:
        """What it adds to the shader table."""
        return (*self.shaders, *(path for paths in self.needs_shaders.values() for path in paths))

    @property
    def reports_cases(self) -> bool:
        """Its tests report results that no listing shows."""
        return False

    @property
    def declared_metrics(self) -> Mapping[str, Better]:
        return {}

    @property
    def metric_units(self) -> Mapping[str, str]:
        return {}

    def on_one_device(self) -> Self:
        """For a single pass, whose outputs are compared with no other driver's."""
        return self.model_copy(update={"each": None} | ({"compare": ()} if self.reference_driver else {}))

    def programs(self) -> tuple[str, ...]:
        """The suite's own executables among its files. Each can be a glob."""
        return ()

    def paths(self) -> tuple[str, ...]:
        """Every file, folder or glob that the suite names."""
        return tuple(dict.fromkeys(path for _, path in self.located_paths()))

    def located_paths(self) -> Iterator[tuple[Location, str]]:
        """The same, each with the place that names it."""
        yield from (((self.kind,), program) for program in self.programs())
        lists: dict[Location, tuple[str, ...]] = {("files",): self.files, ("shaders",): self.shaders}
        lists |= {("needs_shaders", pattern): paths for pattern, paths in self.needs_shaders.items()}
        for location, paths in lists.items():
            yield from (((*location, index), path) for index, path in enumerate(paths))

    @model_validator(mode="after")
    def _is_traced_if_need_be(self) -> Self:
        if self.trace is False and self.asks_for_tracing:
            refuse("cannot be off, since `uses_gpu` and `validation` need the tracer", "trace")
        return self


class DeviceSuite(Suite):
    """Its tests are programs on the device, whose output and files can be checked."""

    output: OutputRules = Field(default_factory=OutputRules, description="What must and must not be printed.")
    metrics: dict[Word, MetricOrPattern] = Field(default={}, description="Numbers to record, by name.")
    pull: Paths = Field(default=(), description="Files, folders or patterns to fetch after a test.")
    identical: bool = Field(default=False, description="Every repeat must write the same output files.")

    @property
    def declared_metrics(self) -> Mapping[str, Better]:
        return {name: metric.better for name, metric in self.metrics.items()}

    @property
    def fetches_files(self) -> bool:
        return bool(self.pull)

    @model_validator(mode="after")
    def _has_files_to_compare(self) -> Self:
        if self.identical and not (self.repeat > 1 and self.fetches_files):
            refuse("has nothing to compare; set `repeat` above 1 and name the files in `pull`", "identical")
        return self
