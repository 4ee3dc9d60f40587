"""What a command leaves undone, because a short one spends most of its time loading libraries."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_LOADED_OBJECTS = 1_000_000
_NEW_OBJECTS = 50_000
_OPTIONAL = ("httpx._main", "pydantic.v1")
"""Imported only if they can be: httpx's own command line, and FastAPI's check for old models."""


@contextmanager
def without_teardown() -> Iterator[None]:
    """After an exit from the block, threads end and exit handlers run, but no module is taken apart."""
    statuses: list[int] = []

    @atexit.register
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for status in statuses:
            os._exit(status)

    try:
        yield
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise


def lighten() -> None:
    gc.set_threshold(_LOADED_OBJECTS)
    gc.callbacks.append(_settle)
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
