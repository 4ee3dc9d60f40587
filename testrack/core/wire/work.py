"""What the server asks of the holder of a lease. A change here needs a new number for the protocol."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from testrack.core.job_file.job import Build
from testrack.core.record import Record, stored_as
from testrack.core.sources import GitSource
from testrack.core.storage.bundle import Digest
from testrack.core.vulkan.capture import Capture
from testrack.core.wire.programs import Programs
from testrack.core.wire.wants import Wants

TRUSTED = "trusted"


class Order(StrEnum):
    CONTINUE = "continue"
    YIELD = "yield"
    """Stop when the running test ends."""
    STOP = "stop"
    """Stop now: the run was cancelled or the lease is lost."""


class CheckoutWork(Record):
    kind: Literal["checkout"] = "checkout"
    source: GitSource


class BuildWork(Record):
    kind: Literal["build"] = "build"
    folder_key: Annotated[str, stored_as("slot")]
    """Builds of one key and trust share a folder, and so are incremental."""
    trust: str = TRUSTED
    """Or one pull request's name. Code of one trust never touches what another uses."""
    source: Digest
    source_name: str = "source"
    """The name of the source's folder, on which some projects insist."""
    build: Build
    wants: Wants = Wants()


class Payload(Record):
    """The files that a suite needs on its device."""

    workdir: Annotated[str, stored_as("slot")]
    """Names the folder on the device. The suites of one build of one job share it."""
    bundle: Digest
    """All that may be in the folder; anything else there is stale."""
    paths: tuple[str, ...]
    """The part of the bundle that this suite needs."""


class Tracing(Record):
    is_on: bool | None = None
    """None traces on Linux devices, and not on phones."""
    uses_gpu: tuple[str, ...] = ()
    validation: bool = False
    shaders: tuple[str, ...] = ()
    """The paths that make up the job's shader table."""
    capture: Capture | None = None
    """For a batch of one test, which is run once."""


class SuiteWork(Record):
    kind: Literal["suite"] = "suite"
    name: str
    programs: Programs
    payload: Payload
    companions: tuple[Payload, ...] = ()
    """Small payloads of the run's suites that this device could also be given."""
    tests: tuple[str, ...] | None = None
    """The batch to run, each test `repeat` times. None asks for the list of tests."""
    filter: str = "*"
    """Which tests a listing is to give."""
    catalog: Digest | None = None
    """What the listing gave as such."""
    tracing: Tracing = Tracing()
    verbose: bool = False
    fail_fast: bool = False
    """End the batch at its first failure. The server decides about the rest."""
    identical: bool = False
    retries: int = 0
    repeat: int = 1
    """The suite's, less the repeats that an earlier lease got through."""
    reruns: int = 0
    """How many of this batch's failures may be explained by reruns."""
    references: dict[str, dict[str, Digest]] | None = None
    """By test, the files that the reference driver wrote. None on the reference driver itself."""


Work = Annotated[CheckoutWork | BuildWork | SuiteWork, Field(discriminator="kind")]
