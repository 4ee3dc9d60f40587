"""What CTest lists in a build folder, with its paths taken off this host."""

import re

from testrack.core.ctest.expressions import finds
from testrack.core.record import Record

ROOT = "\0root"
"""In a test's command, environment and expressions, stands for the suite's working directory."""
UNDISCOVERED = "Testrack.undiscovered_"
"""Starts the name of a test that stands for all of a gtest program which only a device can run.

The rest is the filter for their discovery, in hexadecimal.
"""


class CTest(Record):
    """One test and its properties."""

    name: str
    command: tuple[str, ...] = ()
    folder: str = "."
    obstacle: str = ""
    """Why it cannot run on a device."""
    is_wrapped: bool = False
    """In `cmake -E env` or `chdir`, which exits with 1 when a signal ends the program."""
    disabled: bool = False
    will_fail: bool = False
    skip_status: int | None = None
    timeout_s: float | None = None
    pass_expressions: tuple[str, ...] = ()
    fail_expressions: tuple[str, ...] = ()
    skip_expressions: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()
    modifications: tuple[str, ...] = ()
    required_files: tuple[str, ...] = ()
    depends: tuple[str, ...] = ()
    """Tests, by name. The next three name fixtures."""
    sets_up: tuple[str, ...] = ()
    cleans_up: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()

    @property
    def program(self) -> str | None:
        """Its path among the suite's files, unless it is the device's."""
        first = self.command[0] if self.command else ""
        return first.removeprefix(f"{ROOT}/") if first.startswith(ROOT) else None


class Listing(Record):
    tests: tuple[CTest, ...] = ()
    empty_folders: tuple[str, ...] = ()
    host_folders: tuple[str, ...] = ()
    """Where the project was, which a program may have been compiled to know."""
    include: str = ""
    exclude: str = ""
    """ctest's -R and -E, where they are left to the device, since only it can tell all names."""
    notices: tuple[str, ...] = ()
    """What could not be honoured."""

    def chooses(self, name: str) -> bool:
        is_excluded = self.exclude and finds(self.exclude, name.encode())
        return finds(self.include, name.encode()) and not is_excluded

    def programs(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (test.program for test in self.tests))))

    def library_path(self) -> list[str]:
        """The folders of the working directory that tests put on LD_LIBRARY_PATH."""
        entries = dict.fromkeys(each for test in self.tests for each in test.environment + test.modifications)
        paths = (entry for entry in entries if entry.startswith("LD_LIBRARY_PATH="))
        return [folder for path in paths for folder in re.findall(f"{ROOT}/([^:]+)", path)]
