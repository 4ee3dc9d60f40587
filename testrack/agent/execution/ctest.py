"""Suites of kind `ctest`: the tests of CTest's listing, in its order and by its rules."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from shlex import quote

from testrack.agent.execution.catalog import Catalog, fetch_catalog
from testrack.agent.execution.ctest_command import CTestCommands
from testrack.agent.execution.ctest_gtest import gtest_case, list_cases, run_cases, without_filter
from testrack.agent.execution.launcher import Launcher
from testrack.agent.execution.runner import Events, Target, of_program
from testrack.core.ctest.listing import UNDISCOVERED, CTest, Listing
from testrack.core.ctest.order import Dependencies
from testrack.core.frameworks.framework import Case
from testrack.core.harnesses.cases import numbered
from testrack.core.job_file.patterns import passes_filter
from testrack.core.outcomes import Outcome
from testrack.core.storage.blobs import BlobStore
from testrack.core.wire.events import Attempt, Listed, Trouble
from testrack.core.wire.programs import CTestPrograms
from testrack.core.wire.work import SuiteWork

_STAND_IN = re.compile(re.escape(UNDISCOVERED) + "((?:[0-9a-f]{2})*)")
_FINE = (Outcome.PASSED, Outcome.SKIPPED)


class CTestRunner:
    def __init__(self, target: Target, work: SuiteWork, programs: CTestPrograms) -> None:
        self._target, self._filter = target, work.filter
        self._listing, self._listed = _read(target.blobs, target.bundle.files[programs.listing].sha256)
        self._commands = CTestCommands(target, programs.invocation, self._listing, target.tracer(work))
        self._adopt(fetch_catalog(target.blobs, work.catalog))

    def _adopt(self, catalog: Catalog) -> None:
        """The catalog has the cases that a stand-in of the listing stands for."""
        self._cases = {name: case for name, (_, case) in catalog.entries.items()}
        found: dict[str, list[str]] = {}
        for name, (stand_in, _) in catalog.entries.items():
            found.setdefault(stand_in, []).append(name)
        self._tests = {
            name: test for listed, test in self._listed.items() for name in found.get(listed, [listed])
        }
        self._dependencies = Dependencies(self._tests)

    def list_tests(self) -> Listed | Trouble:
        entries: list[tuple[str, tuple[str, Case]]] = []
        for name, test in self._listed.items():
            if (stand_in := _STAND_IN.search(name)) and not (test.disabled or test.obstacle):
                cases = list_cases(self._gtest(test), bytes.fromhex(stand_in[1]).decode())
                if isinstance(cases, Trouble):
                    return cases
                entries += [(name.replace(stand_in[0], case.name), (name, case)) for case in cases]
        names = numbered(name for name, _ in entries)
        catalog = Catalog(entries={name: entry for name, (_, entry) in zip(names, entries, strict=True)})
        self._adopt(catalog)
        chosen = self._dependencies.with_fixtures(filter(self._is_chosen, self._tests))
        tests = self._dependencies.in_order(chosen)
        fixtures = {
            name: self._dependencies.with_fixtures([name]) - {name}
            for name in tests
            if self._tests[name].requires
        }
        return Listed(
            tests=tuple(tests),
            fixtures={name: tuple(sorted(others)) for name, others in fixtures.items()},
            together=tuple(self._dependencies.together(tests)),
            catalog=catalog.publish(self._target.blobs),
            notices=self._listing.notices,
        )

    def _is_chosen(self, name: str) -> bool:
        is_empty_program = UNDISCOVERED in name and not self._tests[name].obstacle
        return not is_empty_program and self._listing.chooses(name) and passes_filter(name, self._filter)

    def run(self, tests: Sequence[str]) -> Events:
        """What the tests need runs too, and is reported only if it goes wrong."""
        self._make_empty_folders()
        asked, failed = set(tests), dict[str, str]()
        needed = self._dependencies.in_order(self._dependencies.with_prerequisites(tests, self._is_chosen))
        for _, group in groupby(needed, key=self._process_key):
            if not self._target.may_continue():
                return
            names = list(group)
            program = self._tests[names[0]].program
            for event in of_program(self._target, program, self._run_group(names, failed)):
                if isinstance(event, Attempt) and event.outcome not in _FINE:
                    failed[event.test] = event.message
                if isinstance(event, Trouble) or event.test in asked:
                    yield event
                elif event.outcome.is_failure and self._tests[event.test].cleans_up:
                    message = f"The clean-up {event.test} failed: {event.message}"
                    yield Trouble(blame="suite", message=message, log=event.log)

    def _process_key(self, name: str) -> object:
        """Equal for tests that can share a process."""
        test = self._tests[name]
        return without_filter(test).model_copy(update={"name": ""}) if self._case(name) else name

    def _case(self, name: str) -> Case | None:
        return self._cases.get(name) or gtest_case(self._tests[name])

    def _run_group(self, names: Sequence[str], failed: dict[str, str]) -> Events:
        test = self._tests[names[0]]
        if test.disabled:
            yield from _without_running(names, Outcome.SKIPPED, "It is DISABLED.")
        elif set_up := next((each for each in self._dependencies.set_ups(names[0]) if each in failed), None):
            reason = f"Its fixture's set-up, {set_up}, failed:\n{failed[set_up]}"
            yield from _without_running(names, Outcome.NOT_RUN, reason)
        elif obstacle := test.obstacle or self._commands.obstacle(test):
            yield from _without_running(names, Outcome.NOT_RUN, obstacle)
        elif cases := {name: case for name in names if (case := self._case(name))}:
            for event in run_cases(self._gtest(test), cases):
                yield self._commands.with_hint(event) if isinstance(event, Attempt) else event
        else:
            yield from self._commands.run(names[0], test)

    def _gtest(self, test: CTest) -> Launcher:
        return self._commands.launcher(without_filter(test))

    def _make_empty_folders(self) -> None:
        if folders := self._listing.empty_folders:
            names = "\0".join(f"./{folder}" for folder in folders).encode()
            self._target.link.run(f"cd {quote(self._target.folder)} && xargs -0 mkdir -p", stdin=names)


def _without_running(names: Sequence[str], outcome: Outcome, message: str) -> Iterator[Attempt]:
    return (Attempt(test=name, outcome=outcome, message=message) for name in names)


@lru_cache(maxsize=16)
def _read(blobs: BlobStore, digest: str) -> tuple[Listing, dict[str, CTest]]:
    listing = Listing.model_validate_json(blobs.read(digest))
    return listing, dict(zip(numbered(test.name for test in listing.tests), listing.tests, strict=True))
