"""From `--suite` and `--test` to the parts of a job that are to run."""

from testrack.core.errors import InputError
from testrack.core.job_file.job import CommandSuite
from testrack.core.job_file.loading import LoadedJob
from testrack.core.job_file.mapping import suggestion
from testrack.messages.submission import Selection


def selections_of(loaded: LoadedJob, suites: list[str], tests: list[str]) -> tuple[Selection, ...]:
    known = loaded.job.suites
    for name in suites:
        if name not in known:
            remedy = suggestion(name, known, f"it has {', '.join(known)}")
            raise InputError(f'the job has no suite "{name}"; {remedy}')
    if not tests:
        return tuple(Selection(suite=name) for name in suites)
    # A command's tests are named after its suite, so no other suite need be built to look for them.
    chosen = suites or list(known)
    commands = {
        name: (name, f"{name}[*]")
        for name in chosen
        if name in tests and isinstance(known[name], CommandSuite)
    }
    others = [test for test in tests if test not in commands]
    selections = (Selection(suite=name, tests=(*others, *commands.get(name, ()))) for name in chosen)
    return tuple(selection for selection in selections if selection.tests)
