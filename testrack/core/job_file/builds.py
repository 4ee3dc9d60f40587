"""Where a job's source is, and how it is built."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from testrack.core.job_file.mapping import YamlMapping, folded, refuse
from testrack.core.job_file.values import (
    Arguments,
    Command,
    Duration,
    Identifier,
    LowerWord,
    Many,
    NotEmpty,
    RelativePath,
    Text,
    Word,
    shaped,
)

_NotAnOption = Annotated[Word, shaped(r"[^-].*", "write one line that does not start with -")]
_ToolName = Annotated[
    LowerWord, shaped(r"\w[\w.+-]*", "write the program's name here, and its path after it")
]


class GitRemote(YamlMapping):
    """A repository, checked out with its submodules."""

    git: _NotAnOption = Field(description="The repository's URL.")
    ref: _NotAnOption = Field(default="HEAD", description="A branch, tag or commit.")


class CMakeStage(YamlMapping):
    """Configures and builds one CMake project."""

    preset: _NotAnOption | None = Field(
        default=None, description="A configure or build preset. Without one, it builds in `build`."
    )
    directory: RelativePath = Field(default=".", description="The folder that holds CMakeLists.txt.")
    defines: dict[Word, Text] = Field(default={}, description="Cache variables, passed with -D.")
    targets: Many[_NotAnOption] = Field(default=(), description="What to build; by default, everything.")


class ShaderLibrary(YamlMapping):
    """GLSL, compiled to SPIR-V by glslc."""

    sources: Annotated[Many[RelativePath], NotEmpty] = Field(description="Files, folders or globs.")
    out: RelativePath = Field(description="The folder for the modules. It is an output of the build.")
    include: Many[RelativePath] = Field(default=(), description="Folders searched by #include.")
    defines: dict[Identifier, Text] = Field(default={}, description="Macros, passed with -D.")
    flags: Arguments = Field(default=(), description="Further arguments for glslc.")


class Build(YamlMapping):
    """Recipes run in this order: shaders, cmake, command. At least one is given."""

    platform: LowerWord | None = Field(
        default=None, description="Where the outputs run, such as linux-x86_64; by default, on any device."
    )
    shaders: ShaderLibrary | None = Field(default=None, description="A shader library to compile.")
    cmake: Many[CMakeStage] = Field(default=(), description="One CMake stage, or several in order.")
    command: Command = Field(default=(), description="A program and its arguments, run in the source.")
    env: dict[Identifier, Text] = Field(default={}, description="Environment variables for every recipe.")
    tools: dict[_ToolName, Word] = Field(
        default={}, description="Paths on the builder, by tool name, such as glslc or cmake."
    )
    outputs: Many[RelativePath] = Field(
        default=(), validate_default=True, description="What suites get; by default, what they name."
    )
    required: bool = Field(
        default=False, description="Fail, and do not skip, where the toolchain or the devices are absent."
    )
    timeout: Duration = Field(default=7200.0, description="The limit for the whole build.")

    @model_validator(mode="before")
    @classmethod
    def _bare_cmake(cls, given: Any) -> Any:
        """Beside another recipe, `cmake:` without a value is absent, as any such key is."""
        if not isinstance(given, dict):
            return given
        values = {folded(str(key)): value for key, value in given.items()}
        if any(values.get(recipe) is not None for recipe in ("shaders", "cmake", "command")):
            return given
        return {key: {} if folded(str(key)) == "cmake" else value for key, value in given.items()}

    @property
    def lists_its_outputs(self) -> bool:
        """If not, suites take from its folder whatever they name."""
        listed = set(self.outputs) - {self.shaders and self.shaders.out}
        return bool(listed) or not (self.cmake or self.command)

    @field_validator("outputs")
    @classmethod
    def _with_shader_library(cls, outputs: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        library = info.data.get("shaders")
        return (*outputs, library.out) if library and library.out not in outputs else outputs

    @model_validator(mode="after")
    def _has_a_recipe(self) -> Self:
        if not (self.shaders or self.cmake or self.command):
            refuse("has no recipe; give shaders, cmake or command (prebuilt files need no build)")
        return self
