"""Everything that Testrack can get for a host, and the packages that hold it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Packages:
    debian: str
    conda: str | None = None
    """On conda-forge, and so for any host."""


PROGRAMS = {
    "redis-server": Packages(debian="redis-server", conda="redis-server"),
    # Either brings the Vulkan loader. 1.4.341 asks for display planes, and crashes on a headless NVIDIA GPU.
    "vulkaninfo": Packages(debian="vulkan-tools", conda="vulkan-tools<1.4"),
    "adb": Packages(debian="adb"),
    "adbd": Packages(debian="adbd"),
    "bwrap": Packages(debian="bubblewrap", conda="bubblewrap"),
    "mksh": Packages(debian="mksh"),
    "socat": Packages(debian="socat", conda="socat"),
    "toybox": Packages(debian="toybox"),
}
DRIVERS = {
    "swiftshader": Packages(debian="chromium-common"),
    "lavapipe": Packages(debian="mesa-vulkan-drivers", conda="mesa-lavapipe"),
}
VALIDATION = "validation"
LAYERS = {VALIDATION: Packages(debian="vulkan-validationlayers", conda="vulkan-validation-layers")}
CATALOG = PROGRAMS | DRIVERS | LAYERS

FOR_EVERY_RUN = ("redis-server", "vulkaninfo")
"""With one driver, these are enough for a run on virtual devices."""
FOR_THE_SANDBOX = ("adb", "adbd", "bwrap", "mksh", "socat", "toybox")

SWIFTSHADER_VARIABLE = "TESTRACK_SWIFTSHADER"
