"""What one execution of a test did on the GPU."""

from enum import StrEnum

from testrack.core.record import Record

UNNAMED = "sha256:"
"""Starts the name of a module that none of the suite's files holds."""


class Seen(StrEnum):
    WORK = "work"
    """It submitted commands."""
    DEVICE = "device"
    """It used a Vulkan device, and submitted nothing."""
    NOTHING = "nothing"
    UNOBSERVED = "unobserved"


class GpuUse(Record):
    """Counts and shaders are of submitted commands only."""

    seen: Seen
    reason: str = ""
    """Why the tracer could not watch."""
    has_instance: bool = False
    """Its process had started Vulkan."""
    gpus: tuple[str, ...] = ()
    """Those that got its work, or with `device` its calls."""
    submissions: int = 0
    dispatches: int = 0
    draws: int = 0
    shaders: tuple[str, ...] = ()
    shader_counts: dict[str, int] = {}
    """How many dispatches and draws used each of `shaders`."""
    set_up_shaders: tuple[str, ...] = ()
    """Those that its process used between tests, in a shared set-up or tear-down."""
    is_device_lost: bool = False
    """One of its calls said so."""
    only_loaded: tuple[str, ...] | None = None
    """Those that it or a set-up gave to the driver, and it did not run. None if unknown, or too many."""
    last_submitted: tuple[str, ...] = ()
    """Only for a test that crashed, hung or lost its device."""
    unsupported: dict[str, str] = {}
    """By shader that it used, what the device lacks for it."""
    peak_memory_bytes: int = 0
