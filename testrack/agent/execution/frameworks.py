"""Suites whose programs list their own tests: one program, or all that a glob finds."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from testrack.agent.execution.catalog import Catalog, fetch_catalog
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.loop import Loop
from testrack.agent.execution.runner import Events, Target, of_program
from testrack.core.frameworks import FRAMEWORKS
from testrack.core.frameworks.framework import Case
from testrack.core.harnesses.cases import numbered
from testrack.core.job_file.patterns import passes_filter
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt, Listed, Trouble
from testrack.core.wire.programs import FrameworkPrograms
from testrack.core.wire.work import SuiteWork


class FrameworkRunner:
    def __init__(self, target: Target, work: SuiteWork, programs: FrameworkPrograms) -> None:
        self._target, self._work = target, work
        self._loops = {
            path: Loop(
                FRAMEWORKS[programs.framework],
                Launcher(target, f"./{path}", programs.invocation, target.tracer(work)),
            )
            for path in programs.paths
        }

    def list_tests(self) -> Listed | Trouble:
        started = time.monotonic()
        found: list[tuple[str, Case]] = []
        for path, loop in self._loops.items():
            if isinstance(cases := loop.list(), Trouble):
                return cases
            found += [(path, case) for case in cases if passes_filter(case.name, self._work.filter)]
        startup_s = (time.monotonic() - started) / len(self._loops)
        programs_with = Counter(name for _, name in {(path, case.name) for path, case in found})
        names = numbered(
            case.name + (f" ({path})" if programs_with[case.name] > 1 else "") for path, case in found
        )
        entries = {
            name: entry for name, entry in zip(names, found, strict=True) if entry != self._plain(name)
        }
        catalog = Catalog.model_construct(entries=entries).publish(self._target.blobs)
        return Listed(tests=tuple(names), startup_s=startup_s, catalog=catalog)

    def run(self, tests: Sequence[str]) -> Events:
        entries = fetch_catalog(self._target.blobs, self._work.catalog).entries
        wanted = {test: entries.get(test) or self._plain(test) for test in tests}
        for path, group in groupby(wanted, key=lambda test: wanted[test][0]):
            cases = {test: wanted[test][1] for test in group}
            for test in [test for test, case in cases.items() if case.skip]:
                yield Attempt(test=test, outcome=Outcome.SKIPPED, message=cases.pop(test).skip)
            events = self._loops[path].run(cases)
            yield from of_program(self._target, path, events) if len(self._loops) > 1 else events

    def _plain(self, test: str) -> tuple[str, Case]:
        return next(iter(self._loops)), Case(test)
