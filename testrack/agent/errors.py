"""What can go wrong between Testrack and a device."""

from testrack.core.errors import TestrackError


class DisconnectedError(TestrackError):
    """The device went away or stopped answering, or (`server_down`) the adb server did."""

    def __init__(self, message: str, *, server_down: bool = False) -> None:
        super().__init__(message)
        self.server_down = server_down


class CommandError(TestrackError):
    """One of Testrack's own scripts is too long for adb, failed, or printed too much."""


class TransferError(TestrackError):
    """The device is there, but a file could not be written or read."""


class MissingFileError(TransferError):
    """There is no readable file at the path."""


class FileTooLargeError(TransferError):
    """The file is larger than the caller would take."""
