"""adb's file protocol. adbutils' own push opens a connection per file, which costs 90 ms each."""

import os
import stat
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO

from testrack.agent.adb.connection import AdbSocket
from testrack.agent.errors import FileTooLargeError, MissingFileError, TransferError
from testrack.agent.transport import Upload

_HEADER = struct.Struct("<4sI")
_STATUS = struct.Struct("<4sIII")
_SIZE_MODULUS = 1 << 32
_TRIES = 3
_MAX_DATA_BYTES = 1 << 16
_SEND_BYTES = 1 << 18
# adbd stops reading once its answers have filled the buffers on the way back.
_MAX_UNANSWERED_FILES = 128


def push(connection: AdbSocket, uploads: Sequence[Upload]) -> None:
    """An OKAY does not show that all of a file arrived, so its size is asked for too."""
    with connection.conn.makefile("rb") as answers:
        for _ in range(_TRIES):
            if not (uploads := _push_once(connection, answers, uploads)):
                return
    raise TransferError(f"cannot push {uploads[0].path}: it arrived short {_TRIES} times")


def pull(connection: AdbSocket, path: str, limit_bytes: int) -> Iterator[bytes]:
    connection.conn.sendall(_message(b"STAT", os.fsencode(path)) + _message(b"RECV", os.fsencode(path)))
    size = 0
    with connection.conn.makefile("rb") as answers:
        mode, promised = _status(answers)
        while (answer := _answer(answers))[0] == b"DATA":
            size += len(answer[1])
            if size > limit_bytes:
                raise FileTooLargeError(f"{path} is larger than the limit of {limit_bytes} bytes")
            yield answer[1]
    if answer[0] != b"DONE":
        raise MissingFileError(f"cannot pull {path}: {answer[1].decode(errors='replace')}")
    # A file of the kernel's has the size of a page, whatever is in it.
    if stat.S_ISREG(mode) and size < promised and not path.startswith("/sys/"):
        raise EOFError(f"only {size} of the {promised} bytes of {path} arrived")


def _push_once(connection: AdbSocket, answers: BinaryIO, uploads: Sequence[Upload]) -> list[Upload]:
    """Gives those that arrived short."""
    unsent = bytearray()
    sent: list[int] = []
    arrived: list[int] = []
    # adbd hangs up after a failure; its reason is then among the answers.
    with suppress(ConnectionError):
        for upload in uploads:
            sent.append(_send(connection, upload, unsent) % _SIZE_MODULUS)
            if len(sent) - len(arrived) > _MAX_UNANSWERED_FILES:
                _flush(connection, unsent)
                while len(sent) - len(arrived) > _MAX_UNANSWERED_FILES // 2:
                    arrived.append(_confirm(answers, uploads[len(arrived)]))
        _flush(connection, unsent)
    arrived += [_confirm(answers, upload) for upload in uploads[len(arrived) :]]
    return [upload for upload, size, found in zip(uploads, sent, arrived, strict=True) if size != found]


def _send(connection: AdbSocket, upload: Upload, unsent: bytearray) -> int:
    """Gives the file's size."""
    mode = stat.S_IFREG | (0o755 if upload.executable else 0o644)
    unsent += _message(b"SEND", os.fsencode(f"{upload.path},{mode}"))
    size = 0
    for chunk in _chunks(upload):
        size += len(chunk)
        for start in range(0, len(chunk), _MAX_DATA_BYTES):
            data = memoryview(chunk)[start : start + _MAX_DATA_BYTES]
            unsent += _HEADER.pack(b"DATA", len(data))
            unsent += data
            if len(unsent) >= _SEND_BYTES:
                _flush(connection, unsent)
    unsent += _HEADER.pack(b"DONE", upload.mtime) + _message(b"STAT", os.fsencode(upload.path))
    return size


def _chunks(upload: Upload) -> Iterator[bytes]:
    try:
        yield from [upload.content] if isinstance(upload.content, bytes) else upload.content()
    except OSError as error:  # Left alone, it would pass for a lost device.
        raise TransferError(f"cannot push {upload.path}: {error}") from error


def _message(kind: bytes, data: bytes) -> bytes:
    return _HEADER.pack(kind, len(data)) + data


def _flush(connection: AdbSocket, unsent: bytearray) -> None:
    connection.conn.sendall(unsent)
    unsent.clear()


def _read(answers: BinaryIO, size: int) -> bytes:
    if len(data := answers.read(size)) < size:
        raise EOFError("the connection closed in the middle of a transfer")
    return data


def _answer(answers: BinaryIO) -> tuple[bytes, bytes]:
    kind, length = _HEADER.unpack(_read(answers, _HEADER.size))
    return kind, _read(answers, length)


def _status(answers: BinaryIO) -> tuple[int, int]:
    """A file's mode and size; both are 0 if there is none."""
    _, mode, size, _ = _STATUS.unpack(_read(answers, _STATUS.size))
    return mode, size


def _confirm(answers: BinaryIO, upload: Upload) -> int:
    """Gives the size that the file has on the device."""
    kind, reason = _answer(answers)
    if kind != b"OKAY":
        raise TransferError(f"cannot push {upload.path}: {reason.decode(errors='replace')}")
    return _status(answers)[1]
