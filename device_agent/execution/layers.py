"""Vulkan's loader passes over a layer that it cannot load, and a test then passes unvalidated."""

import re
from collections.abc import Mapping
from functools import lru_cache
from shlex import quote

from device_agent.adb.link import Link
from device_agent.execution.process import exports
from device_agent.execution.runner import Target, UnfitError
from jobs.spec.patterns import matches

_INSERTED = re.compile(r'Insert instance layer "?([\w.-]+)')


def require_layers(target: Target, env: Mapping[str, str]) -> None:
    """Raises unless the device's loader takes every layer that `env` asks for."""
    asked = f"{env.get('VK_INSTANCE_LAYERS', '')}:{env.get('VK_LOADER_LAYERS_ENABLE', '')}"
    if not (wanted := re.findall(r"[^:,;\s~]+", asked.replace("~all~", ""))):
        return
    loaded = _loaded(target.link, f"cd {quote(target.folder)} && {exports(target, '', env)}")
    if lacking := [layer for layer in wanted if not any(matches(name, layer.lower()) for name in loaded)]:
        remedy = "push it with `files`, and name its folder in VK_LAYER_PATH"
        if target.facts.api is not None:
            remedy = "Android's loader ignores these variables, so the program must ask for it"
        raise UnfitError(f"its Vulkan loader does not load the layer {', '.join(lacking)}; {remedy}")


@lru_cache(maxsize=256)
def _loaded(link: Link, setting_up: str) -> list[str]:
    probe = f"{setting_up} && VK_LOADER_DEBUG=layer vulkaninfo --summary 2>&1 | grep 'Insert instance layer'"
    return [name.lower() for name in _INSERTED.findall(link.run(probe).text)]
