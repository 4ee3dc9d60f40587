"""What suites want of a build, or of prebuilt files, beyond a list of outputs."""

import posixpath
from collections.abc import Collection, Iterable
from typing import Self

from testrack.core.job_file.job import CTestSuite, Suite
from testrack.core.paths import leaves_root, within
from testrack.core.record import Record
from testrack.core.storage.bundle import LISTING_SUFFIX


class CTestQuery(Record):
    folder: str
    args: tuple[str, ...] = ()

    @classmethod
    def of(cls, suite: CTestSuite) -> Self:
        return cls(folder=suite.ctest, args=suite.args)

    @property
    def listing(self) -> str:
        """The name of the answer among a suite's files."""
        return f".testrack/{self.digest()[:12]}{LISTING_SUFFIX}"


class Wants(Record):
    paths: tuple[str, ...] = ()
    """Files, folders and globs, to be taken where they exist."""
    ctest: tuple[CTestQuery, ...] = ()
    library_path: tuple[str, ...] = ()
    stand_in: bool = False
    """The tracer's libvulkan.so, if the programs are for Android."""

    @classmethod
    def of(cls, suites: Iterable[Suite]) -> Self:
        suites = list(suites)
        folders = (folder for suite in suites for folder in suite.env.get("LD_LIBRARY_PATH", "").split(":"))
        return cls(
            paths=tuple(sorted({path for suite in suites for path in suite.paths()})),
            ctest=tuple(
                dict.fromkeys(CTestQuery.of(suite) for suite in suites if isinstance(suite, CTestSuite))
            ),
            library_path=tuple(
                dict.fromkeys(posixpath.normpath(each) for each in folders if not leaves_root(each))
            ),
            stand_in=any(suite.asks_for_tracing for suite in suites),
        )

    def outside_of(self, folders: Collection[str]) -> Self:
        paths = tuple(path for path in self.paths if not within(path, folders))
        queries = tuple(query for query in self.ctest if not within(query.folder, folders))
        return self.model_copy(update={"paths": paths, "ctest": queries})
