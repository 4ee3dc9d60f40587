"""What a command leaves undone, because a short one spends most of its time loading libraries."""

import atexit
import gc
import sys
from types import ModuleType

_LOADED_OBJECTS = 1_000_000
_NEW_OBJECTS = 50_000
_OPTIONAL = ("httpx._main", "pydantic.v1")
"""Imported only if they can be: httpx's own command line, and FastAPI's check for old models."""


def lighten() -> None:
    gc.set_threshold(_LOADED_OBJECTS)
    gc.callbacks.append(_settle)
    atexit.register(gc.freeze)
    for name in _OPTIONAL:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    sys.modules.setdefault("adbutils._device", _Unused("adbutils._device"))

    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True  # FastAPI has forty models that only describe an API.


def _settle(*_: object) -> None:
    """The libraries' objects live to the end, so they are never searched for garbage."""
    gc.callbacks.remove(_settle)
    gc.freeze()
    gc.set_threshold(_NEW_OBJECTS)


class _Unused(ModuleType):
    """Testrack uses adbutils' connection. Its device class would bring in requests and Pillow."""

    def __getattr__(self, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return object
