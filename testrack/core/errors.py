"""Exceptions are for a bad job, a failed tool or a lost connection. A failed test is a value."""


class TestrackError(Exception):
    """Something a user can read and act on; the command line prints it without a traceback."""

    __test__ = False
    exit_status = 3


class InputError(TestrackError):
    """A bad job file, settings file or command line."""

    exit_status = 2


class ToolError(TestrackError):
    """A program that Testrack needs is missing or failed."""


class StoppedError(TestrackError):
    """The order to stop came in the middle of the work: the run was cancelled, or the lease is lost."""
