"""Workflow commands that show a run's failures in GitHub Actions. The action runs it with JOB and OUT."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from testrack.core.job_file.loading import load_job
from testrack.core.outcomes import Verdict
from testrack.reports import wording
from testrack.reports.findings import Findings
from testrack.reports.results_file import ResultsFile

_LEVELS = {Verdict.NEW: "error", Verdict.FLAKY: "warning", Verdict.INFRA: "warning"}
_MOST_OF_A_KIND = 10
"""GitHub shows no more for one step."""
_SPECIAL = "%\r\n"
_SPECIAL_IN_PROPERTIES = f"{_SPECIAL}:,"
_PLACE = re.compile(r"^([^:\n]{1,200}):([0-9]{1,9})\b", re.MULTILINE)


def commands(results_json: bytes, root: Path | None) -> Iterator[str]:
    """`root` is the job's source folder, and the working directory is the repository's."""
    report = ResultsFile.model_validate_json(results_json)
    findings = Findings(report.results)
    for error in report.errors[:_MOST_OF_A_KIND]:
        yield _command("error", error, title=report.job)
    for verdict, level in _LEVELS.items():
        for cluster in findings.clusters(verdict)[:_MOST_OF_A_KIND]:
            first = cluster.first
            others = f", and {cluster.count - 1:,} more" if cluster.count > 1 else ""
            title = wording.one_line(f"{first.test} {wording.happened(first)}{others}", 250)
            place = _place(first.message, root) if root else {}
            yield _command(level, first.message or title, title=title, **place)


def _place(message: str, root: Path) -> dict[str, str]:
    """A message names a file as the build's folder had it, so its last parts are looked for."""
    for name, line in _PLACE.findall(wording.excerpt(message)):
        parts = Path(name.lstrip("/")).parts
        for path in (root.joinpath(*parts[start:]) for start in range(len(parts))):
            is_inside = ".." not in path.parts and path.is_relative_to(Path.cwd())
            if is_inside and os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on too long a name)
                return {"file": str(path.relative_to(Path.cwd())), "line": line}
    return {}


def _command(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{key}={_escaped(value, _SPECIAL_IN_PROPERTIES)}" for key, value in properties.items())
    return f"::{level} {listed}::{_escaped(wording.excerpt(message), _SPECIAL)}"


def _escaped(text: str, special: str) -> str:
    return text.translate({ord(each): f"%{ord(each):02X}" for each in special})


if __name__ == "__main__":
    job, out = map(Path, sys.argv[1:])
    print(*commands((out / "results.json").read_bytes(), load_job(job).root), sep="\n")
