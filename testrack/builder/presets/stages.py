"""The stages of a CMake recipe, with what CMake says of their presets before anything is built."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from testrack.builder.diagnosis import explain
from testrack.builder.errors import CONDITION_IS_FALSE, BuildError, LackingError
from testrack.builder.presets.files import Json, edited, parse, presets_of
from testrack.builder.presets.probe import Probe
from testrack.core.job_file.job import CMakeStage

_ENV = r"\$p?env\{([^{}]+)\}"
_DEFAULT_BINARY_DIR = "build"
_TWIN = "build preset "


@dataclass(frozen=True)
class Stage:
    directory: Path
    binary_dir: Path
    targets: tuple[str, ...]
    defines: dict[str, str]
    variables: dict[str, str]
    """The cache variables that the preset and the defines give together."""
    environment: dict[str, str] = field(default_factory=dict)
    """What the configure preset sets."""
    configure_preset: str | None = None
    build_preset: str | None = None
    configuration: str | None = None
    """The one that the build preset names."""
    to_redirect: dict[str, bytes] = field(default_factory=dict)
    """The preset files, if the build preset would lead to another folder than `binary_dir`."""

    def redirect(self, document: Json) -> None:
        """`cmake --build --preset` takes its folder from the presets alone."""
        for preset in presets_of(document, "configurePresets"):
            if preset.get("name") == self.configure_preset:
                preset["binaryDir"] = f"${{sourceDir}}/{_DEFAULT_BINARY_DIR}"


def expand(text: str, root: Path, env: Mapping[str, str]) -> str:
    """The two macros of a job's `defines` and `env`."""
    return re.sub(
        rf"{_ENV}|\$\{{sourceDir\}}", lambda use: env.get(use[1], "") if use[1] else str(root), text
    )


def names_read(text: str) -> set[str]:
    return set(re.findall(_ENV, text))


def plain_stage(spec: CMakeStage, root: Path, env: Mapping[str, str]) -> Stage:
    """The stage as it is without a preset. `root` is where the source will lie."""
    defines = {name: expand(text, root, env) for name, text in spec.defines.items()}
    return Stage(
        directory=root / spec.directory,
        binary_dir=root / spec.directory / _DEFAULT_BINARY_DIR,
        targets=spec.targets,
        defines=defines,
        variables={name.partition(":")[0]: text for name, text in defines.items()},
    )


def with_preset(stage: Stage, name: str, probe: Probe, tools: Mapping[str, str | None]) -> Stage:
    """`name` is that of a configure preset, or failing that of a build preset."""
    build = _build_preset(name, probe)
    candidates = list(dict.fromkeys([name, build.get("configurePreset") or name]))
    for candidate in candidates:
        if answer := probe.ask(candidate):
            break
    else:
        complaint = probe.complaint
        with edited(probe.root, probe.files, _drop_conditions):
            # The generator of another host's preset is unknown here.
            if any(probe.ask(each, "-GUnix Makefiles") for each in candidates):
                raise LackingError(f"{CONDITION_IS_FALSE}: {candidate}")
        raise BuildError(explain(complaint, tools))
    stage = replace(
        stage,
        configure_preset=candidate,
        variables=answer.variables | stage.variables,
        environment=answer.environment,
    )
    asked_dir = probe.binary_dir(candidate)
    if asked_dir and asked_dir.is_relative_to(probe.real_work):
        stage = replace(stage, binary_dir=asked_dir)

    is_offered = probe.offers_build_preset(name)
    if is_offered and not build.get("configurePreset"):
        raise BuildError(_outside("build", name))
    if build.get("configurePreset") != candidate:
        return stage
    if not is_offered:
        raise LackingError(f"{CONDITION_IS_FALSE}: {name}")
    stage = replace(stage, build_preset=name, configuration=build.get("configuration"))
    if asked_dir == stage.binary_dir:
        return stage
    with edited(probe.root, probe.files, stage.redirect):
        if probe.binary_dir(candidate) != stage.binary_dir:
            raise BuildError(_outside("configure", candidate))
    return replace(stage, to_redirect=dict(probe.files))


def _outside(kind: str, name: str) -> str:
    return (
        f'the {kind} preset "{name}" comes from a file outside the source, so the build cannot be kept '
        "in its own folder; define that preset in the source"
    )


def _drop_conditions(document: Json) -> None:
    for preset in presets_of(document, "configurePresets"):
        preset.pop("condition", None)


def _build_preset(name: str, probe: Probe) -> dict[str, str]:
    """Its `configurePreset` and `configuration`; nothing if the source has no such preset.

    CMake shows only configure presets. So each build preset gets one as a twin, with those two fields as
    variables, and CMake follows the includes and the inheritance.
    """
    documents = map(parse, probe.files.values())
    known = {str(preset.get("name")) for each in documents for preset in presets_of(each, "buildPresets")}
    if name not in known:
        return {}

    def add_twins(document: Json) -> None:
        if twins := [_twin(preset, known) for preset in presets_of(document, "buildPresets")]:
            document["configurePresets"] = [*presets_of(document, "configurePresets"), *twins]

    with edited(probe.root, probe.files, add_twins):
        answer = probe.ask(_TWIN + name)
    return answer.variables if answer else {}


def _twin(preset: Json, known: set[str]) -> Json:
    inherits = preset.get("inherits", [])
    parents = [str(each) for each in (inherits if isinstance(inherits, list) else [inherits])]
    unsure = {} if known.issuperset(parents) else {"configurePreset": ""}  # A parent is outside the source.
    fields = {key: preset[key] for key in ("configurePreset", "configuration") if preset.get(key)}
    return {
        "name": f"{_TWIN}{preset.get('name')}",
        "hidden": preset.get("hidden", False),
        "inherits": [_TWIN + parent for parent in parents if parent in known],
        "generator": "Unix Makefiles",  # Version 2 demands this and the next.
        "binaryDir": ".",
        "cacheVariables": unsure | fields,
    }
