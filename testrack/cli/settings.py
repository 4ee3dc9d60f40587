"""Reading a farm's settings file."""

import os
from dataclasses import replace
from pathlib import Path

from testrack.agent.farm_devices import AgentSettings
from testrack.core.errors import InputError
from testrack.core.job_file.documents import read_file, validated
from testrack.core.job_file.mapping import folded
from testrack.core.job_file.nodes import Node, YamlParser
from testrack.farm.json_log import masked
from testrack.farm.settings import OVERRIDES, Settings


class SettingsFile(Settings):
    agent: AgentSettings = AgentSettings()


def load_settings(path: Path | None) -> SettingsFile:
    """The overrides leave the environment, so that no child process inherits a secret."""
    try:
        root = YamlParser().parse(str(path), read_file(path) if path else b"")
        for variable, key in OVERRIDES.items():
            if value := os.environ.pop(variable, "").strip():
                root = _overridden(root, key.split("."), Node(value, variable, 0))
        return validated(root, SettingsFile)
    except InputError as error:
        raise InputError(masked(str(error))) from None


def _overridden(section: Node, keys: list[str], value: Node) -> Node:
    if not keys:
        return value
    if not isinstance(section.value, dict | None):
        return section
    children = {folded(key): child for key, child in (section.value or {}).items()}
    inner = children.get(keys[0], replace(section, value=None))
    return replace(section, value=children | {keys[0]: _overridden(inner, keys[1:], value)})
