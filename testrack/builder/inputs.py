"""What a run takes from its submitter, beyond the source: `inputs`, libraries, CTest's listings."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from testrack.builder.ctest.asking import Tools
from testrack.builder.deadline import Deadline
from testrack.builder.gathering import Gathered, gather
from testrack.builder.origins import Origins
from testrack.builder.shell import Shell
from testrack.builder.storing import name_for
from testrack.core.errors import InputError
from testrack.core.job_file.job import Job, Suite
from testrack.core.storage.blobs import BlobStore
from testrack.core.wire.wants import Wants

_LISTING_TIMEOUT_S = 600


def gather_inputs(origins: Origins, suites: Iterable[Suite], own: Mapping[str, Path]) -> Gathered:
    """`own` are the files of the source that the suites name."""
    suites = list(suites)
    wants = Wants.of(suites)
    prebuilt = Wants.of(suite for suite in suites if not suite.build).ctest if "." in origins.roots else ()
    # In the source, a folder that a build makes is the builder's to list.
    queries = [query for query in wants.ctest if query in prebuilt or origins.root_of(query.folder) != "."]
    named = origins.files(path for path in wants.paths if origins.root_of(path) != ".")
    env = {name: value for name, value in os.environ.items() if not name.startswith("TESTRACK_")}
    tools = Tools(Shell(Deadline("listing CTest's tests", _LISTING_TIMEOUT_S), None, env))
    return gather({**own, **named}, origins, wants.model_copy(update={"ctest": tuple(queries)}), tools)


def store_inputs(gathered: Gathered, origins: Origins, blobs: BlobStore, home: Path) -> str:
    memory = home / "hashes" / name_for("inputs", *map(str, origins.roots.values()))
    return blobs.put_bundle(gathered.stored(blobs, memory))


def store_allowed_inputs(job: Job, allowed: Iterable[Path], blobs: BlobStore, home: Path) -> str | None:
    """For a job that nobody submits. It may name only what lies in the `allowed` folders of this host."""
    if not job.inputs:
        return None
    allowed = list(allowed)

    def is_allowed(real: Path) -> bool:
        return any(map(real.is_relative_to, allowed))

    roots = {name: Path(os.path.realpath(path)) for name, path in job.inputs.items()}
    for name, path in job.inputs.items():
        if not (path.startswith("/") and is_allowed(roots[name])):
            remedy = "give an absolute path, in a folder that the farm's settings list under `inputs`"
            raise InputError(f"inputs.{name}: the farm does not offer {path}; {remedy}")
        if not roots[name].exists():
            raise InputError(f"inputs.{name}: the farm's server has no {path}")
    origins = Origins(roots, is_allowed)
    return store_inputs(gather_inputs(origins, job.suites.values(), {}), origins, blobs, home)
