"""Options that change a job's suites for one command."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from testrack.core.errors import InputError
from testrack.core.job_file.job import CommandSuite, DeviceSuite, Job, Suite
from testrack.core.job_file.mapping import quoted
from testrack.core.job_file.values import Duration, Identifier
from testrack.messages.submission import Selection


@dataclass(frozen=True, kw_only=True)
class Experiment:
    env: Sequence[str] = ()
    """Each as NAME=VALUE."""
    repeat: int | None = None
    timeout: str | None = None
    args: Sequence[str] = ()

    def applied(self, job: Job, selections: Sequence[Selection] = ()) -> Job:
        """Only to the suites that are to run, since one's arguments may be wrong for another."""
        selected = {selection.suite for selection in selections} or job.suites.keys()
        changed = {name: self._changed(name, suite) for name, suite in job.suites.items() if name in selected}
        return job.model_copy(update={"suites": job.suites | changed})

    def flags(self) -> list[str]:
        given = [
            *(("--env", each) for each in self.env),
            ("--repeat", self.repeat),
            ("--timeout", self.timeout),
        ]
        words = [word for flag, value in given if value for word in (flag, str(value))]
        return [*words, "--", *self.args] if self.args else words

    def _changed(self, name: str, suite: Suite) -> Suite:
        change: dict[str, Any] = {}
        if self.env:
            change["env"] = suite.env | dict(map(_variable, self.env))
        if self.args:
            change["args"] = (*suite.args, *self.args)
        if self.timeout is not None:
            change["timeout"] = _checked(Duration, "--timeout", self.timeout)
        if self.repeat:
            change["repeat"] = self.repeat
        if self.repeat == 1 and isinstance(suite, DeviceSuite):
            change["identical"] = False
        if not change:
            return suite
        try:
            return suite.model_validate_json(suite.model_copy(update=change).model_dump_json())
        except ValidationError as error:
            remedy = "Change the options, or choose other suites with --suite."
            raise InputError(f'suite "{name}": {_complaint(error)}\n{remedy}') from None


def with_reference(job: Job, reference: str | None) -> Job:
    """For `diverge`: outputs are compared with its reference, or with none unless that is surely a driver."""
    from testrack.agent.programs.drivers import SOFTWARE

    driver, suites = (reference or "").lower(), dict(job.suites)
    for name, suite in job.suites.items():
        if isinstance(suite, CommandSuite) and suite.reference_driver not in (None, driver):
            checks = tuple(
                check if check.golden else check.model_copy(update={"reference": driver})
                for check in suite.compare
                if check.golden or driver in SOFTWARE
            )
            suites[name] = suite.model_copy(update={"compare": checks})
    return job.model_copy(update={"suites": suites})


def after_dashes(words: Sequence[str] | None) -> tuple[str, ...]:
    """A stray word must not reach a program unnoticed."""
    if words and sys.argv[-len(words) - 1] != "--":
        raise InputError(f"{quoted(words[0])} is unexpected; put a program's arguments last, after --")
    return tuple(words or ())


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--env takes NAME=VALUE, and got {quoted(text)}")
    return _checked(Identifier, "--env", name), value


def _checked(kind: Any, option: str, text: str) -> Any:
    try:
        return TypeAdapter(kind).validate_python(text)
    except ValidationError as error:
        raise InputError(f"{option}: {_complaint(error)}") from None


def _complaint(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")
