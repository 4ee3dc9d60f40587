"""A request for a run."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, StringConstraints

from testrack.core.job_file.job import Job
from testrack.core.record import Record, RequestBody, stored_as
from testrack.core.sources import Snapshot, Source
from testrack.core.storage.bundle import Digest
from testrack.core.vulkan.capture import Capture
from testrack.core.wire.work import TRUSTED
from testrack.messages.questions import AgainstBase, Proof, Question
from testrack.messages.results import Result
from testrack.messages.runs import Invocation

LABEL_CHARS = 300
LARGEST_FILE_BYTES = 16 << 30
"""Unless the server's settings say otherwise."""
Label = Annotated[str, StringConstraints(min_length=1, max_length=LABEL_CHARS, pattern=r"^[^\x00]*$")]
PullNumber = Annotated[int, Field(ge=1, lt=2**31)]


class Place(Record):
    """Where tests ran before, and so where they are to run again."""

    group: str
    device: str
    """Preferred; one like it serves when it is gone."""
    platform: str
    driver: str
    gpu: str


class Selection(Record):
    """A part of a job."""

    suite: str
    tests: tuple[str, ...] = ()
    """Names or globs; none means all."""
    place: Place | None = None
    peers: tuple[Place, ...] = ()
    """With a `place`: no device is preferred, and those like any of these share the tests."""
    platform: str | None = None
    """Only with the suite's build for this."""
    as_in_job: bool = False
    """The suite's required builds must have devices, as in a run of the whole job."""
    unlisted: bool = False
    """In a child run: only the tests that its parent lacks."""
    capture: Capture | None = None
    """In a child run, with a `place`."""

    @property
    def is_bound(self) -> bool:
        """It says where its tests are to run."""
        return bool(self.place or self.platform)


def selections_for(results: Iterable[Result]) -> tuple[Selection, ...]:
    """These results' tests again, each on the device that gave it, with its polluters."""
    tests: dict[tuple[str, Place], list[str]] = {}
    for result in results:
        place = Place(**{name: getattr(result, name) for name in Place.model_fields})
        tests.setdefault((result.suite, place), []).extend(result.tests_to_rerun)
    return tuple(
        Selection(suite=suite, tests=tuple(dict.fromkeys(names)), place=place)
        for (suite, place), names in tests.items()
    )


Job.model_rebuild()  # Or its schema, the largest, is built twice: inside a submission's, and alone.


class Submission(RequestBody):
    job: Job
    source: Annotated[Source, Field(discriminator="kind")]
    source_name: Label | None = None
    """The name of the source's folder. A git source has its own."""
    selections: Annotated[tuple[Selection, ...], stored_as("picks")] = ()
    """None means the whole job."""
    device: Label | None = None
    """Only devices whose name, driver or GPU matches this."""
    question: Annotated[Question | None, stored_as("inquiry")] = None
    """A proof, a bisection or a divergence is about the tests in `selections`."""
    inputs: Digest | None = None
    """A bundle of what lies outside the source: the job's `inputs`, libraries, and CTest's listings."""
    borrowed: Digest | None = None
    """A bundle of inputs that no commit holds, such as a large model. Suites get those that a tree lacks."""
    key: Label | None = None
    """Submitting twice with one key makes one run."""
    branch: Label | None = None
    pr: PullNumber | None = None
    schedule: Label | None = None
    """The farm's schedule that started it."""
    expected_devices: tuple[Label, ...] = ()
    """A scheduled run reports those that run nothing."""
    command: tuple[str, ...] = ()
    """The command line that runs this job, to which `--suite` and `--test` can be added before any `--`."""
    invocation: Invocation = Invocation()
    experiment: bool = False
    """Options have changed the job's suites, so its results do not speak for the job."""
    fail_fast: bool = False
    verbose: bool = False
    """Keep the tests' output as it comes."""
    list_only: bool = False

    @property
    def trust(self) -> str:
        return f"pr-{self.pr}" if self.pr else TRUSTED

    @property
    def bundles(self) -> list[str]:
        """The stored trees that it names. The server must have them first."""
        base = self.question.base if isinstance(self.question, AgainstBase | Proof) else None
        trees = [source.bundle for source in (self.source, base) if isinstance(source, Snapshot)]
        return [*trees, *filter(None, (self.inputs, self.borrowed))]

    @property
    def suites(self) -> list[str]:
        selected = {selection.suite for selection in self.selections}
        return [name for name in self.job.suites if name in selected or not selected]
