"""Vulkan's loader passes over a layer that it cannot load, and a test then passes unvalidated."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from testrack.agent.execution.process import start
from testrack.agent.execution.runner import Target, UnfitError
from testrack.agent.tracer.kit import Kit
from testrack.agent.transport import Transport
from testrack.core.job_file.patterns import matches

_PROBE_TIMEOUT_S = 60
_INSERTED = re.compile(r'Insert instance layer "?([\w.-]+)')


@dataclass(frozen=True)
class _Setting:
    """What the loader's answer depends on."""

    link: Transport
    folder: str
    env: tuple[tuple[str, str], ...]
    layers: tuple[str, ...]
    target: Target = field(compare=False)
    kit: Kit = field(compare=False)


def require_layers(target: Target, env: Mapping[str, str], kit: Kit) -> None:
    """Raises unless the device's loader takes every layer that `env` asks for."""
    asked = f"{env.get('VK_INSTANCE_LAYERS', '')}:{env.get('VK_LOADER_LAYERS_ENABLE', '')}"
    if not (wanted := re.findall(r"[^:,;\s~]+", asked.replace("~all~", ""))):
        return
    loaded = _loaded(_Setting(target.link, target.folder, tuple(env.items()), kit.layers, target, kit))
    if lacking := [layer for layer in wanted if not any(matches(name, layer.lower()) for name in loaded)]:
        remedy = "push it with `files`, and name its folder in VK_LAYER_PATH"
        if target.facts.api is not None:
            remedy = "Android's loader ignores these variables, so the program must ask for it"
        raise UnfitError(f"its Vulkan loader does not load the layer {', '.join(lacking)}; {remedy}")


@lru_cache(maxsize=256)
def _loaded(setting: _Setting) -> list[str]:
    env = {**dict(setting.env), "VK_LOADER_DEBUG": "layer"}
    with start(
        setting.target, ["vulkaninfo", "--summary"], env, timeout_s=_PROBE_TIMEOUT_S, kit=setting.kit
    ) as process:
        output = b"".join(process.output(is_echoed=False)).decode(errors="replace")
    return [name.lower() for name in _INSERTED.findall(output)]
