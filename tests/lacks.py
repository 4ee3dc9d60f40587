"""A pytest plugin that skips, with the reason, the tests that need what this host cannot have.

On Debian with user namespaces, `scripts/setup --tests` leaves nothing lacking, and this does nothing.
"""

import re
import shutil
from functools import cache

import pytest

from testrack.agent.programs import obstacles, providing
from testrack.agent.programs.catalog import FOR_THE_SANDBOX
from testrack.agent.virtual.sandbox import require_sandbox
from testrack.core.errors import ToolError

# These start Testrack on SwiftShader over adb, in processes of its own, whose errors a test may never see.
_FIXTURES_WITH_DEVICES = {"desk", "past", "swiftshader"}
_FILES_WITH_DEVICES = {"test_rack.py", "test_standalone.py"}
_DEBIANS_TOOLS = ("aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc", "chromium-headless-shell", "vulkaninfo")
_NO_NAMESPACES = "No sandbox can be made|unshare: |bwrap: "


@cache
def device_lacks():
    """Each reason, by the pattern of the errors that it causes."""
    lacks = {
        rf"\b{name}\b[\w, ]* (is|are) missing": obstacles.explain([name]).partition("\n")[0]
        for name in providing.missing("swiftshader", *FOR_THE_SANDBOX)
        if obstacles.stands_in_the_way(name)
    }
    if not providing.missing("bwrap"):
        try:
            require_sandbox()
        except ToolError as error:
            lacks[_NO_NAMESPACES] = str(error)
    return lacks


@cache
def all_lacks():
    tools = {
        f"'{name}'|need {name}": f"no {name} is on PATH" for name in _DEBIANS_TOOLS if not shutil.which(name)
    }
    return device_lacks() | tools


def pytest_collection_finish():
    all_lacks()  # Before any test changes the environment.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if _FIXTURES_WITH_DEVICES.intersection(item.fixturenames) or item.path.name in _FILES_WITH_DEVICES:
        for reason in device_lacks().values():
            pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo:
        for pattern, reason in all_lacks().items():
            if re.search(pattern, f"{call.excinfo.value} {report.capstderr}"):
                report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] + 1, reason)
    return report
