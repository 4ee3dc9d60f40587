"""Which known failures, flakes and skips concern a test on a device."""

from collections.abc import Iterable

from testrack.core.job_file.job import Expectation
from testrack.core.job_file.patterns import matches, names_gpu


def applicable(
    expectations: Iterable[Expectation], *, suite: str, test: str, gpu: str, driver: str
) -> list[Expectation]:
    """In the job's order. Expired entries are included, so that they can be reported."""
    return [
        entry
        for entry in expectations
        if matches(test, entry.test)
        and matches(suite, entry.suite)
        and matches(driver, entry.driver)
        and names_gpu(gpu, entry.gpu)
    ]
