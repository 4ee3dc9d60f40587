"""The formats of images and texel buffers that are known. native/capture/resources.c has their sizes."""

from typing import NamedTuple

import numpy as np

from testrack.agent.capture.values import Element

_KINDS = {
    "unorm": "u",
    "snorm": "i",
    "uscaled": "u",
    "sscaled": "i",
    "ui": "u",
    "i": "i",
    "srgb": "u",
    "f": "f",
}
_OF_8_BITS = ("unorm", "snorm", "uscaled", "sscaled", "ui", "i", "srgb")
_OF_16_BITS = (*_OF_8_BITS[:-1], "f")
_WIDE = ("ui", "i", "f")
_FAMILIES = (
    (9, "r", 8, _OF_8_BITS),
    (16, "rg", 8, _OF_8_BITS),
    (37, "rgba", 8, _OF_8_BITS),
    (44, "bgra", 8, _OF_8_BITS),
    (51, "rgba", 8, _OF_8_BITS),
    (70, "r", 16, _OF_16_BITS),
    (77, "rg", 16, _OF_16_BITS),
    (91, "rgba", 16, _OF_16_BITS),
    (98, "r", 32, _WIDE),
    (101, "rg", 32, _WIDE),
    (107, "rgba", 32, _WIDE),
    (110, "r", 64, _WIDE),
)


class Format(NamedTuple):
    element: Element
    channels: int


def _format(channels: str, bits: int, kind: str) -> Format:
    """It is named as in GLSL."""
    suffix = "" if kind == "unorm" else kind if kind in _WIDE else f"_{kind}"
    scalar = np.dtype(f"<{_KINDS[kind]}{bits // 8}")
    is_rounded = kind in ("unorm", "snorm", "srgb")
    return Format(Element(f"{channels}{bits}{suffix}", scalar, is_rounded=is_rounded), len(channels))


FORMATS = {
    first + index: _format(channels, bits, kind)
    for first, channels, bits, kinds in _FAMILIES
    for index, kind in enumerate(kinds)
}
