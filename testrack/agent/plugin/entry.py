"""What every pytest loads wherever Testrack is installed, so it imports nothing until an option asks."""

import argparse
import gc
from collections.abc import Generator

import pytest

_MARKERS = (
    "needs_features(*names): with --testrack, run on a device that has these Vulkan features or extensions",
    "needs_shaders(*paths): with --testrack, run on a device that supports these SPIR-V modules",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("testrack", "tests on devices")
    group.addoption("--testrack", action="store_true", help="Offer the attached devices as `device`.")
    group.addoption(
        "--testrack-virtual",
        metavar="DRIVERS",
        help="Offer virtual devices instead, such as swiftshader=2,lavapipe=1.",
    )
    group.addoption("--testrack-job", help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """A wrapper, to have the devices before xdist counts its workers and until they have all ended."""
    option = config.option
    if not (option.testrack or option.testrack_job or option.testrack_virtual is not None):
        return (yield)
    if option.testrack_job:
        was_collecting = gc.isenabled()
        gc.disable()  # Modules live to the end, so searching them for garbage only slows the start.
        from testrack.agent.plugin.job import serving as session

        gc.freeze()
        if was_collecting:
            gc.enable()
    else:
        from testrack.agent.plugin.standalone import holding_devices as session
    with session(config):
        return (yield)
