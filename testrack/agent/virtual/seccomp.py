"""The system call filter that keeps adbd off vsock, which a network namespace need not confine."""

import errno
import platform
import socket
import struct

from testrack.core.errors import ToolError

# The audit architecture, and the number of socket(2).
_ABIS = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP = 425
_FIRST_X32_CALL = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL_OFFSET, _ARCHITECTURE_OFFSET, _FIRST_ARGUMENT_OFFSET = 0, 4, 16
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM


def deny_vsock() -> bytes:
    """A classic BPF program. It also denies the other ways to a socket: io_uring, and 32-bit calls."""
    if platform.machine() not in _ABIS:
        raise ToolError(f"Virtual devices need one of {', '.join(_ABIS)}, not {platform.machine()}.")
    architecture, socket_call = _ABIS[platform.machine()]
    # Operation, instructions to skip if true, to skip if false, operand.
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_IF_EQUAL, 0, 7, architecture),
        (_LOAD, 0, 0, _CALL_OFFSET),
        (_IF_AT_LEAST, 5, 0, _FIRST_X32_CALL),
        (_IF_EQUAL, 4, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 0, 2, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT_OFFSET),
        (_IF_EQUAL, 1, 0, socket.AF_VSOCK),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _DENY),
    ]
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)
