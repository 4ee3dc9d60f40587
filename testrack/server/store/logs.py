"""All the logs of a run in one file, which results point into. A file per test would be far slower."""

import os
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from testrack.messages.results import LogRange

_OUTPUT_BYTES = 1 << 20


class RunLogs:
    def __init__(self, root: Path) -> None:
        self._root = root
        root.mkdir(parents=True, exist_ok=True)

    def path(self, run_id: int) -> Path:
        return self._root / f"{run_id}.log"

    def append(self, run_id: int, logs: Sequence[bytes]) -> list[LogRange]:
        """Call inside a write transaction, whose lock keeps two writers apart."""
        if not any(logs):  # So a run can be ended when its file cannot be written.
            return [LogRange(0, 0)] * len(logs)
        self._root.mkdir(exist_ok=True)
        with self.path(run_id).open("ab") as file:
            offsets = accumulate(map(len, logs), initial=file.seek(0, os.SEEK_END))
            file.writelines(logs)
        return [LogRange(offset, len(log)) for offset, log in zip(offsets, logs, strict=False)]

    def output_path(self, run_id: int) -> Path:
        """What its tests printed, as it came: all of it in a verbose run, and else some of the slow ones'."""
        return self._root / f"{run_id}.output"

    def add_output(self, run_id: int, lines: bytes) -> None:
        with self.output_path(run_id).open("ab") as file:
            file.write(lines)

    def read_output(self, run_id: int, offset: int) -> bytes:
        """Whole lines from there on, and not too many."""
        if not (path := self.output_path(run_id)).exists():
            return b""
        with path.open("rb") as file:
            file.seek(offset)
            return b"".join(line for line in file.readlines(_OUTPUT_BYTES) if line.endswith(b"\n"))

    def last_output(self, run_id: int) -> bytes:
        """Whole lines, about as many as `read_output` gives."""
        path = self.output_path(run_id)
        offset = max(0, path.stat().st_size - _OUTPUT_BYTES) if path.exists() else 0
        lines = self.read_output(run_id, offset)
        return lines.partition(b"\n")[2] if offset else lines

    def read(self, run_id: int, where: LogRange) -> bytes:
        with self.path(run_id).open("rb") as file:
            file.seek(where.offset)
            return file.read(where.size)
