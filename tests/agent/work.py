"""Work as the server would send it."""

from testrack.core.job_file.kinds import read_suite
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.work import Payload, SuiteWork
from testrack.server.runs.planning.programs import programs_of, tracing_of


def suite_work(tests=None, *, name="suite", reruns=0, references=None, catalog=None, found=(), **keys):
    """Work for a target that already has its files. Other keywords are the suite's keys."""
    suite = read_suite(keys)
    return SuiteWork(
        name=name,
        programs=programs_of(name, suite, found),
        payload=Payload(workdir=name, bundle=Bundle().digest(), paths=()),
        tests=tests,
        filter=suite.filter,
        catalog=catalog,
        tracing=tracing_of(suite, [suite]),
        identical=keys.get("identical", False),
        retries=suite.retries,
        repeat=suite.repeat,
        reruns=reruns,
        references=references,
    )
