"""The results folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from testrack.core.errors import InputError, TestrackError
from testrack.core.home import OUTPUT_MARKER
from testrack.messages.answers import DivergenceAnswer
from testrack.messages.results import LogRange, Result
from testrack.messages.runs import RunReport
from testrack.reports import divergence, html, layout, markdown
from testrack.reports.findings import Findings
from testrack.reports.grid import Cell, Column, Grid
from testrack.reports.junit import JUnit

_REPORTS = ("results.json", "junit.xml", "summary.md", "report.html")
_SUBFOLDERS = ("logs", "files")


def check_folder(out: Path) -> None:
    """Refuse a place where results cannot go, or would replace something of the user's. Changes nothing."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"results cannot go to {out}: {nearest} is not a folder; choose another --out")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"results cannot go to {out}: {nearest} is not writable; choose another --out")
    for name in (*_REPORTS, *_SUBFOLDERS):
        owner = out / (name if name in _SUBFOLDERS else "logs")
        if os.path.lexists(out / name) and not (_is_marked(out) or _is_marked(owner)):
            raise InputError(
                f"results would replace {out / name}, which Testrack did not write; "
                "move it, or choose another --out"
            )


def clear_folder(out: Path) -> None:
    """Remove an earlier run's results, so that they are never taken for this run's."""
    check_folder(out)
    for name in _REPORTS:
        (out / name).unlink(missing_ok=True)
    for name in _SUBFOLDERS:
        if (out / name).exists():
            shutil.rmtree(out / name)


def write_folder(
    out: Path,
    report: RunReport,
    results: Iterable[Result],
    run_log: Path,
    blob: Callable[[str], Path],
    link: str | None = None,
) -> Findings:
    """`results` is read once. `blob` gives the file that has a digest. `link` is the run's page."""
    check_folder(out)
    try:
        with _claimed(out), (run_log if run_log.exists() else Path(os.devnull)).open("rb") as log:
            return _write(out, report, results, _Evidence(out, log, blob), link)
    except OSError as error:
        raise TestrackError(
            f"the results of run {report.id} could not be written to {out}: {error}"
        ) from error


def _is_marked(folder: Path) -> bool:
    return (folder / OUTPUT_MARKER).exists()


def _mark(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / OUTPUT_MARKER).touch()


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Two runs that end together take turns."""
    out.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(out, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        clear_folder(out)
        # The marker hides a folder from snapshots, so one that has the user's files too must go without.
        if not any(out.iterdir()):
            _mark(out)
        _mark(out / "logs")
        try:
            yield
        except BaseException:  # Half a report could pass for a whole one.
            clear_folder(out)
            raise
    finally:
        os.close(descriptor)


class _Evidence:
    """Copies logs and pulled files into the folder."""

    def __init__(self, out: Path, run_log: IO[bytes], blob: Callable[[str], Path]) -> None:
        self._out, self._run_log, self._blob = out, run_log, blob
        self._folders: set[str] = set()

    def read(self, where: LogRange) -> bytes:
        self._run_log.seek(where.offset)
        return self._run_log.read(where.size)

    def save_run(self, report: RunReport) -> None:
        for build in report.builds:
            if build.log_range:
                self._save_log(layout.build_log(build), build.log_range)
        for index, problem in enumerate(report.problems):
            if problem.log_range:
                self._save_log(layout.problem_log(index), problem.log_range)
        if isinstance(report.answer, DivergenceAnswer) and report.answer.difference:
            for name, digest in report.answer.difference.files.items():
                self._save_file(f"{divergence.FOLDER}/{name}", digest)

    def save_result(self, result: Result) -> None:
        for attempt in result.attempts:
            if attempt.log:
                self._save_log(attempt.log, attempt.log_range)
            for name, digest in attempt.files.items():
                self._save_file(layout.pulled_file(attempt, name), digest)

    def _save_file(self, name: str, digest: str) -> None:
        _mark(self._out / "files")
        shutil.copyfile(self._blob(digest), self._place(name))

    def _save_log(self, name: str, where: LogRange | None) -> None:
        with open(self._place(name), "wb", buffering=0) as file:  # noqa: PTH123 (pathlib would double the time)
            if where:
                file.write(self.read(where))

    def _place(self, name: str) -> str:
        folder = name.rpartition("/")[0]
        if folder not in self._folders:
            if folder.partition("/")[0] not in _SUBFOLDERS or ".." in folder.split("/"):
                raise TestrackError(f"the server named {name!r}, which is outside the results folder")
            (self._out / folder).mkdir(parents=True, exist_ok=True)
            self._folders.add(folder)
        return f"{self._out}/{name}"


def _write(
    out: Path, report: RunReport, results: Iterable[Result], evidence: _Evidence, link: str | None
) -> Findings:
    findings, grid = Findings(), Grid()
    evidence.save_run(report)
    with (
        tempfile.TemporaryFile(dir=out) as spool,
        (out / "results.json").open("w", encoding="utf-8") as json_file,
    ):
        junit = JUnit(report, spool)
        json_file.write(report.model_dump_json().removesuffix("}") + ',"results":[')
        for index, result in enumerate(results):
            json_file.write((",\n" if index else "\n") + result.model_dump_json())
            evidence.save_result(result)
            junit.add(result)
            findings.add(result)
            grid.add(result.suite, result.test, Column.of(result), _cell(result))
        json_file.write("\n]}\n")
        with (out / "junit.xml").open("wb") as junit_file:
            junit.finish(junit_file)
    (out / "summary.md").write_text(markdown.render(report, findings, link=link), encoding="utf-8")
    with (out / "report.html").open("w", encoding="utf-8") as html_file:
        html_file.writelines(html.standalone(report, findings, grid, evidence.read))
    return findings


def _cell(result: Result) -> Cell:
    attempt = layout.telling_attempt(result)
    return Cell(result.category, attempt.log if attempt and attempt.log_range else None)
